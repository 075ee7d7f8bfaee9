"""A grammar as it stands in an editor, with the files that it uses."""

from collections.abc import Mapping
from functools import cached_property
from pathlib import Path

from ntc.diagnostics import Diagnostic, Source, Span
from ntc.editor.outline import Statement, statements_of
from ntc.grammar.digraph import reached
from ntc.grammar.resolve.scopes import with_used_names
from ntc.grammar.syntax.files import File, read_files, read_source
from ntc.grammar.syntax.parser import span_of


class Document:
    def __init__(
        self, text: str, path: Path | None = None, unsaved: Mapping[Path, str] | None = None
    ) -> None:
        """`unsaved` has the texts of the open files, by their resolved paths."""

        def read(used: Path) -> Source:
            text = (unsaved or {}).get(used.resolve())
            return read_source(used) if text is None else Source(str(used), text)

        self.source = Source(str(path or "<grammar>"), text)
        self.errors: list[Diagnostic] = []
        self.files = read_files(self.source, path, self.errors, read)
        self.top = self.files[0]

    @cached_property
    def statements(self) -> dict[File, list[Statement]]:
        return {file: _statements(file) for file in self.files}

    @cached_property
    def definitions(self) -> dict[str, Statement]:
        """The rules and `let`s that it can name, those that do not parse included."""
        own = {
            file: {each.name.text: each for each in reversed(statements) if _is_definition(each)}
            for file, statements in self.statements.items()
        }
        return with_used_names(own)[self.top]

    def statement_at(self, place: int) -> Statement:
        return [each for each in self.statements[self.top] if each.span.start <= place][-1]

    def path_of(self, span: Span) -> Path | None:
        return next((each.path for each in self.files if each.parsed.source == span.source), None)

    def use_that_reaches(self, span: Span) -> Span:
        """Where this file takes in the other one, in which the span lies."""
        uses = {file: file.uses for file in self.files}
        for use, place in zip(self.top.uses, self.top.use_spans, strict=True):
            if any(each.parsed.source == span.source for each in reached(uses, [use])):
                return place
        return Span(self.source, 0, 0)


def _statements(file: File) -> list[Statement]:
    source = file.parsed.source
    spans = [span_of(source, each) for each in file.parsed.statements] + file.parsed.unread
    return statements_of(source, [each.start for each in spans])


def _is_definition(statement: Statement) -> bool:
    head = [
        each.text for each in statement.levels[0].items[0] if each.text not in ("let", "(", ")")
    ]
    has_body = head[1:2] == ["="]
    return statement.form in ("rule", "let") and statement.name.kind == "NAME" and has_body
