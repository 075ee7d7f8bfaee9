"""Finds and reads grammar files, and those that they `use`."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from importlib import resources
from pathlib import Path

from lark import Token

from ntc.diagnostics import Diagnostic, InputError, Source, Span, error, suggest
from ntc.grammar.limits import MAX_FILE_BYTES, MAX_FILES
from ntc.grammar.syntax.parser import ParsedFile, parse, span_of

SUFFIX = ".ntc"


@dataclass(eq=False)
class File:
    parsed: ParsedFile
    path: Path | None
    uses: list["File"] = field(default_factory=list)
    use_spans: list[Span] = field(default_factory=list)
    """Where it names each of `uses`."""


def shipped_grammars() -> dict[str, Path]:
    folder = Path(str(resources.files("ntc_grammars")))
    return {path.stem: path for path in sorted(folder.glob(f"*{SUFFIX}"))}


def find_grammar(name: str | Path, folder: Path = Path()) -> Path:
    """The file at `name`, else the shipped grammar of that name."""
    shipped = shipped_grammars()
    try:
        if (folder / name).is_file():
            return folder / name
    except OSError as failure:
        raise InputError(f"cannot read `{name}`: {failure.strerror}") from None
    if str(name) in shipped:
        return shipped[str(name)]
    near = suggest(str(name), [*shipped, *(path.name for path in folder.glob(f"*{SUFFIX}"))])
    raise InputError(
        f"`{name}` is neither a file nor a shipped grammar: "
        + (near or f"those are {', '.join(shipped)}")
    )


def read_source(path: Path) -> Source:
    name = path.name if path in shipped_grammars().values() else str(path)
    try:
        _refuse_large(name, path.stat().st_size)
        return Source(name, path.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError:
        raise InputError(f"{name} is not UTF-8 text: save it as UTF-8") from None
    except OSError as failure:
        raise InputError(f"cannot read {name}: {failure.strerror}") from None


def read_files(
    source: Source,
    path: Path | None,
    errors: list[Diagnostic],
    read: Callable[[Path], Source] = read_source,
) -> list[File]:
    """The source and then every file that it uses, each once."""
    _refuse_large(source.name, len(source.text))
    files: dict[Path | None, File] = {}

    def visit(source: Source, path: Path | None, chain: tuple[Path | None, ...]) -> File:
        file = files[chain[-1]] = File(parse(source), path)
        errors.extend(file.parsed.errors)
        for statement in file.parsed.statements:
            if statement.data != "use":
                continue
            parts = statement.children
            span = Span(source, span_of(source, parts[0]).start, span_of(source, parts[-1]).stop)
            try:
                used = find_grammar("".join(map(text_of, parts)), path.parent if path else Path())
                key = used.resolve()
                if key in chain:
                    cycle = [each.name for each in (*chain[chain.index(key) :], key) if each]
                    raise InputError(f"these files use each other: {' -> '.join(cycle)}")
                if key not in files and len(files) == MAX_FILES:
                    raise InputError(f"a grammar may span at most {MAX_FILES} files")
                file.uses.append(files.get(key) or visit(read(used), used, (*chain, key)))
                file.use_spans.append(span)
            except InputError as failure:
                errors.append(error("use", str(failure), span))
                file.parsed.doubt(source.text)
        return file

    visit(source, path, (path.resolve() if path else None,))
    return list(files.values())


def text_of(token: object) -> str:
    """What a name or a quoted string says."""
    if not isinstance(token, Token) or token.type != "STRING":
        return str(token)
    try:
        return str(json.loads(token, strict=False))
    except ValueError:
        raise InputError(r"in quotes, write `\\` for a backslash and `\"` for a quote") from None


def _refuse_large(name: str, size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise InputError(f"{name} is too large: a grammar has at most {MAX_FILE_BYTES:,} bytes")
