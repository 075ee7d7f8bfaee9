"""Errors as data, located in the user's text, and their rendering."""

import difflib
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Literal

SHOWN_WIDTH = 110
TAB_WIDTH = 4
MOST_SHOWN = 30


class InputError(ValueError):
    """Something that the user gave is wrong. The message names the cause and stands alone."""


@dataclass(frozen=True)
class Source:
    name: str
    text: str = field(repr=False)


@dataclass(frozen=True)
class Span:
    """Characters `start` up to `stop` of a source."""

    source: Source
    start: int
    stop: int

    @property
    def text(self) -> str:
        return self.source.text[self.start : self.stop]

    @property
    def line(self) -> int:
        return self.source.text.count("\n", 0, self.start) + 1

    @property
    def column(self) -> int:
        return self.start - self.source.text.rfind("\n", 0, self.start)

    def __str__(self) -> str:
        return f"{self.source.name}:{self.line}:{self.column}"


@dataclass(frozen=True)
class Label:
    span: Span
    text: str = ""


@dataclass(frozen=True)
class Diagnostic:
    """One finding. The first label is the place that it is reported at."""

    code: str
    message: str
    labels: tuple[Label, ...]
    help: str = ""
    severity: Literal["error", "warning", "note"] = "error"

    @property
    def span(self) -> Span:
        return self.labels[0].span

    def through(self, call: Span, rule: Span) -> "Diagnostic":
        """Adds the call that led to it, where it arose in a rule of another file."""
        if call.source == rule.source or self.labels[-1].span.source != rule.source:
            return self
        return replace(self, labels=(*self.labels, Label(call, "called here")))

    def render(self) -> str:
        gutter = " " * max(len(str(label.span.line)) for label in self.labels)
        lines = [f"{self.severity}[{self.code}]: {_printable(self.message)}"]
        shown = None
        for index, label in enumerate(self.labels):
            span = label.span
            if shown is None or shown.source != span.source:
                lines += [f"{gutter}--> {span}", f"{gutter} |"]
            text, indent, width = _excerpt(span)
            if shown is None or (shown.source, shown.line) != (span.source, span.line):
                lines.append(f"{span.line:>{len(gutter)}} | {text}".rstrip())
            underline = ("-" if index else "^") * width
            lines.append(f"{gutter} | {' ' * indent}{underline} {_printable(label.text)}".rstrip())
            shown = span
        if self.help:
            lines.append(f"{gutter} = help: {_printable(self.help)}")
        return "\n".join(lines)

    def to_json(self) -> dict[str, object]:
        return {
            "severity": self.severity,
            "code": self.code,
            "message": self.message,
            "file": self.span.source.name,
            "line": self.span.line,
            "column": self.span.column,
            "help": self.help,
        }


class GrammarError(InputError):
    """One or more diagnostics, at least one of them an error."""

    def __init__(self, *diagnostics: Diagnostic) -> None:
        super().__init__(*diagnostics)
        self.diagnostics = diagnostics

    def __str__(self) -> str:
        return "\n\n".join(diagnostic.render() for diagnostic in self.diagnostics)


def error(code: str, message: str, span: Span, help: str = "", label: str = "") -> Diagnostic:
    return Diagnostic(code, message, (Label(span, label),), help)


def warning(code: str, message: str, span: Span, help: str = "") -> Diagnostic:
    return Diagnostic(code, message, (Label(span),), help, "warning")


def in_order(diagnostics: Iterable[Diagnostic]) -> list[Diagnostic]:
    """Each once, by file as first met and then by place. Past `MOST_SHOWN`, a note counts them."""
    unique = list(dict.fromkeys(diagnostics))
    files = list(dict.fromkeys(each.span.source.name for each in unique))
    unique.sort(key=lambda each: (files.index(each.span.source.name), each.span.start))
    if len(unique) > MOST_SHOWN + 1:
        message = f"{len(unique) - MOST_SHOWN:,} more from here on are not shown"
        first = unique[MOST_SHOWN].labels[:1]
        unique[MOST_SHOWN:] = [Diagnostic("more", message, first, severity="note")]
    return unique


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(names: Iterable[object], most: int = 8) -> str:
    quoted = [f"`{name}`" for name in names]
    more = f" and {len(quoted) - most:,} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + more


def suggest(name: str, known: Iterable[str]) -> str:
    """A question that offers the known names nearest to `name`, or nothing."""
    spellings = {candidate.lower(): candidate for candidate in sorted(known)}
    near = difflib.get_close_matches(name.lower(), spellings, n=2, cutoff=0.7)
    near = near[:1] if name.lower() in spellings else near
    return f"did you mean {' or '.join(f'`{spellings[n]}`' for n in near)}?" if near else ""


def _excerpt(span: Span) -> tuple[str, int, int]:
    """The span's first line, cut to fit a terminal, with its underline's indent and width."""
    from rich.cells import cell_len

    text = span.source.text
    line_start = span.start - span.column + 1
    line_stop = found if (found := text.find("\n", span.start)) >= 0 else len(text)
    first = max(line_start, span.start - SHOWN_WIDTH * 2 // 3)
    last = min(line_stop, first + SHOWN_WIDTH)
    before = ("..." if first > line_start else "") + _printable(text[first : span.start])
    marked = _printable(text[span.start : min(span.stop, last)])
    after = _printable(text[span.stop : last]) + ("..." if last < line_stop else "")
    return before + marked + after, cell_len(before), max(1, cell_len(marked))


def _printable(text: str) -> str:
    return "".join(c if c.isprintable() else "?" for c in text.replace("\t", " " * TAB_WIDTH))
