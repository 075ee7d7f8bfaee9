"""Decides which definition each name means in each file.

A file sees its own definitions, then those of the files that it uses, then the built-ins. So
that the files can be written out as one, definitions whose names would clash there are renamed.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import count
from typing import Any, TypeVar

from ntc.diagnostics import Diagnostic, GrammarError, Label, Span, error, suggest
from ntc.grammar.definitions import START
from ntc.grammar.expressions import SIZES
from ntc.grammar.limits import MAX_PARAMETERS
from ntc.grammar.numbers import FUNCTIONS
from ntc.grammar.syntax.files import File
from ntc.grammar.syntax.parser import span_of
from ntc.ops import OPERATORS
from ntc.ops.data_blocks import DATA_BLOCKS

T = TypeVar("T")
BUILT_INS = ("x", "w", "seq", "shared", "constant", *SIZES, *FUNCTIONS, *DATA_BLOCKS)
"""The names that the language gives a meaning, besides the operators."""


@dataclass(eq=False)
class Declaration:
    name: str
    """Unique among all files."""
    span: Span
    is_let: bool
    parameters: tuple[str, ...]
    body: Any
    file: File | None


Scope = dict[str, Declaration]


def with_used_names(own: Mapping[File, dict[str, T]]) -> dict[File, dict[str, T]]:
    """For each file, what it defines and what it takes from the files that it uses."""
    scopes: dict[File, dict[str, T]] = {}

    def scope_of(file: File) -> dict[str, T]:
        if file not in scopes:
            used = {name: each for use in file.uses for name, each in scope_of(use).items()}
            used.pop(START, None)
            scopes[file] = used | own[file]
        return scopes[file]

    return {file: scope_of(file) for file in own}


def build_scopes(files: list[File], errors: list[Diagnostic]) -> dict[File, Scope]:
    own = {file: _declarations(file, errors) for file in files}
    scopes = with_used_names(own)
    free = {name for file in files for name in _mentioned_names(file) - scopes[file].keys()}
    if len(files) > 1:
        built_ins = free & {*BUILT_INS, *OPERATORS}
        _rename_clashes(own, built_ins | ({START} - own[files[0]].keys()), free)
    return scopes


def declare_pinned(scopes: dict[File, Scope], top: File, names: Iterable[str]) -> None:
    """Makes built-in numbers into `let`s of no file, where they are used, so that pins apply."""
    for name in names:
        users = [file for file in scopes if name in _mentioned_names(file) - scopes[file].keys()]
        if users and name not in scopes[top]:
            let = Declaration(name, Span(top.parsed.source, 0, 0), True, (), None, None)
            for file in (top, *users):
                scopes[file][name] = let


def start_problems(scope: Scope, top: File, called: Iterable[str]) -> Iterator[Diagnostic]:
    """A library needs no `start`. It has a rule that takes arguments and that nothing calls."""
    if start := scope.get(START):
        if start.is_let or start.parameters:
            yield error("start", "`start` must be a rule without parameters", start.span)
        return
    own, used = [each for each in scope.values() if each.file is top], set(called)
    roots = [each for each in own if each.name not in used and not each.is_let]
    misspelt = [each for each in roots if suggest(each.span.text, [START])]
    if misspelt or not any(each.parameters for each in roots):
        span = (misspelt or roots or own)[0].span if own else Span(top.parsed.source, 0, 0)
        fix = f"rename `{span.text}` to `start`" if roots else "add `start = ...`"
        help = f"every model is derived from it: {fix}"
        yield error("start", "there is no rule named `start`", span, help)


def duplicate(kind: str, name: str, span: Span, first: Span, help: str = "") -> Diagnostic:
    labels = (Label(span), Label(first, "first defined here"))
    return Diagnostic("duplicate", f"the {kind} `{name}` is defined twice", labels, help)


def _declarations(file: File, errors: list[Diagnostic]) -> Scope:
    scope: Scope = {}
    source = file.parsed.source
    for statement in file.parsed.statements:
        if statement.data not in ("rule", "let"):
            continue
        children: list[Any] = statement.children
        name, *middle, body = children
        span = span_of(source, name)
        parameters = middle[0].children if middle and middle[0] else []
        if len(parameters) > MAX_PARAMETERS:
            message = f"a rule may have at most {MAX_PARAMETERS} parameters"
            raise GrammarError(error("limit", message, span))
        for position, parameter in enumerate(parameters):
            if parameter in parameters[:position]:
                message = f"`{name}` has two parameters named `{parameter}`"
                errors.append(error("duplicate", message, span_of(source, parameter)))
        if name in scope:
            help = "to offer both, join them as alternatives with `|`"
            errors.append(duplicate("name", name, span, scope[name].span, help))
        else:
            is_let = statement.data == "let"
            names = tuple(map(str, parameters))
            scope[str(name)] = Declaration(str(name), span, is_let, names, body, file)
    return scope


def _mentioned_names(file: File) -> set[str]:
    """Names that the file looks up or binds locally."""
    return {
        str(tree.children[0])
        for statement in file.parsed.statements
        for tree in statement.iter_subtrees()
        if tree.data in ("name", "call", "pick", "slice")
    }


def _rename_clashes(own: dict[File, Scope], taken: set[str], free: set[str]) -> None:
    written = free.union(*own.values())
    written.update(
        name for scope in own.values() for each in scope.values() for name in each.parameters
    )
    for scope in own.values():
        for declaration in scope.values():
            if declaration.name in taken:
                numbered = (f"{declaration.name}_{number}" for number in count(2))
                declaration.name = next(name for name in numbered if name not in written)
                written.add(declaration.name)
            taken.add(declaration.name)
