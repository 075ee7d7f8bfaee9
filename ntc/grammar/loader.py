"""Runs the passes from text to a checked grammar, gathering every error on the way."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from ntc.diagnostics import Diagnostic, GrammarError, InputError, Source, in_order, suggest, warning
from ntc.grammar.analysis.abstract_values import Known
from ntc.grammar.analysis.checks import check_numbers, missing_budgets, nestings_without_data
from ntc.grammar.analysis.heads import misplaced_heads
from ntc.grammar.analysis.lints import likely_slips
from ntc.grammar.analysis.recursion import Uses, names_in
from ntc.grammar.definitions import START, Bound, Definition, Grammar, Line
from ntc.grammar.expressions import DATA_SIZES, MEASURES, Constant
from ntc.grammar.limits import allow_deepest_nesting
from ntc.grammar.resolve.kinds import infer_kinds
from ntc.grammar.resolve.probability_tables import TableReader
from ntc.grammar.resolve.resolver import Resolver
from ntc.grammar.resolve.scopes import build_scopes, declare_pinned, duplicate, start_problems
from ntc.grammar.resolve.sites import name_sites
from ntc.grammar.syntax.files import File, find_grammar, read_files, read_source
from ntc.grammar.syntax.parser import parse
from ntc.ops.settings import SETTINGS


def load_grammar(
    name: str | Path, pins: Mapping[str, object] | None = None, bounds: Sequence[str] = ()
) -> Grammar:
    """Read a file or a shipped grammar.

    `pins` replace the bodies of `let`s and settings. Each of `bounds`, such as `params <= 4000`,
    replaces the grammar's bound on the same measure and side.
    """
    path = find_grammar(name)
    return _loader(read_source(path), path).load(pins or {}, bounds)


def parse_grammar(
    text: str,
    pins: Mapping[str, object] | None = None,
    bounds: Sequence[str] = (),
    name: str = "<grammar>",
) -> Grammar:
    """As `load_grammar`, from text."""
    source = Source(name, text.removeprefix("\ufeff").replace("\r\n", "\n"))
    return _loader(source, None).load(pins or {}, bounds)


def load_files(files: list[File], errors: list[Diagnostic]) -> Grammar:
    """As `load_grammar`, from what `read_files` gave."""
    return _Loader(files, errors).load({}, ())


def _loader(source: Source, path: Path | None) -> "_Loader":
    errors: list[Diagnostic] = []
    return _Loader(read_files(source, path, errors), errors)


class _Loader:
    def __init__(self, files: list[File], errors: list[Diagnostic]) -> None:
        allow_deepest_nesting()
        self.errors = list(errors)
        self.files = files
        self.is_whole = not self.errors
        """Whether every statement was read. If not, what is missing may be in the others."""
        self.top = self.files[0]
        self.pinned: set[str] = set()
        self.displaced: set[str] = set()
        """The names in what was replaced. That nothing else uses them is no mistake."""
        self.unread = {name for each in self.files for name in each.parsed.unread_names}
        self.scopes = build_scopes(self.files, self.errors)
        self.resolvers = {file: self._resolver(file, file.parsed.source) for file in self.files}

    def load(self, pins: Mapping[str, object], extra_bounds: Sequence[str]) -> Grammar:
        declare_pinned(self.scopes, self.top, [name for name in DATA_SIZES if name in pins])
        grammar = self._pinned(self._definitions(), pins)
        grammar = replace(grammar, bounds=self._bounds(grammar, extra_bounds))
        self._check_start(grammar)
        written = {definition.name for definition in grammar.definitions()}
        grammar = self._without_unused(grammar)
        grammar = replace(
            grammar, kinds=infer_kinds(grammar, self.errors), sites=name_sites(grammar)
        )
        self.errors += missing_budgets(grammar) if self.is_whole else []
        uses = Uses(grammar)
        problems = list(uses.problems())
        self.errors += problems if self.is_whole else []
        unsound = uses.cycles if problems else ()
        nestings = nestings_without_data(uses, unsound)
        problem = None if problems else nestings.problem() or uses.oversized()
        # What looks unused may only be so for a misspelling, or because this is a library.
        with_unused = bool(self.errors) or grammar.is_library
        self.errors += [problem] if problem else check_numbers(nestings, Known(), with_unused)
        self.errors += misplaced_heads(uses)
        if not self.errors:
            gone = written - {definition.name for definition in grammar.definitions()}
            grammar = self._with_tables(grammar, gone | self.pinned)
        if self.errors:
            raise GrammarError(*in_order(self.errors))
        return replace(grammar, warnings=(*grammar.warnings, *in_order(likely_slips(uses))))

    def _resolver(self, file: File, source: Source) -> Resolver:
        return Resolver(source, self.scopes[file], self.unread, self.errors)

    def _statements(self, form: str, files: Sequence[File]) -> Iterator[tuple[Any, Resolver]]:
        for file in files:
            for statement in file.parsed.statements:
                if statement.data == form:
                    yield statement, self.resolvers[file]

    def _option(self, flag: str, keyword: str, text: str) -> tuple[Any, Resolver]:
        """One statement that was given beside the grammar."""
        parsed = parse(Source(flag, f"{keyword} {text}"))
        if parsed.errors:
            raise GrammarError(*parsed.errors)
        if len(parsed.statements) != 1:
            raise InputError(f"{flag} takes one value at a time, not `{text}`")
        return parsed.statements[0], self._resolver(self.top, parsed.source)

    def _definitions(self) -> Grammar:
        rules: dict[str, Definition] = {}
        lets: dict[str, Definition] = {}
        settings: dict[str, Definition] = {}
        for file in self.files:
            for each in self.scopes[file].values():
                if each.file is file and each.is_let:
                    lets[each.name] = self.resolvers[file].let(each.name, each.span, each.body)
                elif each.file is file:
                    body = self.resolvers[file].resolve(each.body, each)
                    rules[each.name] = Definition(each.name, each.span, body, each.parameters)
        for statement, resolver in self._statements("train", [self.top]):
            token, value = statement.children
            name, span = str(token), resolver.span(token)
            if name not in SETTINGS:
                help = suggest(name, SETTINGS) or f"the settings are {', '.join(SETTINGS)}"
                resolver.report("undefined", f"`{name}` is no setting", token, help)
            elif name in settings:
                self.errors.append(duplicate("setting", name, span, settings[name].span))
            else:
                body = resolver.resolve(value, words=SETTINGS[name].words)
                settings[name] = Definition(name, span, body)
        return Grammar(rules, lets, settings)

    def _pinned(self, grammar: Grammar, pins: Mapping[str, object]) -> Grammar:
        lets, settings = dict(grammar.lets), dict(grammar.settings)
        declared = {name: each.name for name, each in self.scopes[self.top].items() if each.is_let}
        for written, value in pins.items():
            if written not in declared and written not in SETTINGS:
                if not self.is_whole:
                    continue
                known = [*declared, *SETTINGS]
                help = suggest(written, known) or f"those are {', '.join(known)}"
                raise InputError(f"cannot set `{written}`, which is no `let` or setting: {help}")
            statement, resolver = self._option("--set", "let", f"{written} = {value}")
            name, (token, tree) = declared.get(written, written), statement.children
            if written in declared:
                pinned = resolver.let(name, resolver.span(token), tree)
                if name in lets and lets[name].is_shared and type(lets[name].body) is not Constant:
                    pinned = replace(pinned, is_shared=True)
            else:
                body = resolver.resolve(tree, words=SETTINGS[written].words)
                pinned = Definition(name, resolver.span(token), body)
            definitions = lets if written in declared else settings
            if name in definitions:
                self.displaced.update(names_in(definitions[name].body))
            definitions[name] = pinned
            self.pinned.add(name)
        return replace(grammar, lets=lets, settings=settings)

    def _bounds(self, grammar: Grammar, extra: Sequence[str]) -> tuple[Bound, ...]:
        def read(statements: Any) -> list[Bound]:
            return [bound for each in statements if (bound := self._bound(grammar, *each))]

        def side(bound: Bound) -> tuple[str, str | None, str]:
            return bound.measure, bound.rule, bound.comparison[0]

        bounds: list[Bound] = []
        for layer in (
            [each for each in read(self._statements("require", self.files[1:])) if each.rule],
            read(self._statements("require", [self.top])),
            read(self._option("--require", "require", text) for text in extra),
        ):
            replaced = set(map(side, layer))
            self.displaced.update(name for bound in bounds for name in names_in(bound.limit))
            bounds = [bound for bound in bounds if side(bound) not in replaced] + layer
        return tuple(bounds)

    def _bound(self, grammar: Grammar, statement: Any, resolver: Resolver) -> Bound | None:
        measure, rule, comparison, limit = statement.children
        declaration = resolver.scope.get(rule)
        usage = "write `depth(rule) <= n`, or bound `params`, `nodes`, `flops`, `ram` or `flash`"
        if measure not in (*MEASURES, "depth"):
            place, message = measure, f"`{measure}` cannot be bounded"
            usage = suggest(measure, [*MEASURES, "depth"]) or usage
        elif (measure == "depth") != bool(rule):
            place, message = measure, f"`{measure}` takes {'no rule' if rule else 'a rule'}"
        elif comparison == "!=" or (rule and comparison[0] != "<"):
            place, message = comparison, f"`{measure}` cannot be bounded with `{comparison}`"
        elif rule and (not declaration or declaration.is_let):
            if rule in resolver.unread_names:
                return None
            place, message = rule, f"`{rule}` is no rule"
            usage = suggest(rule, grammar.rules)
        else:
            name = declaration.name if declaration else None
            span = resolver.span(statement)
            return Bound(span, str(measure), name, str(comparison), resolver.resolve(limit))
        resolver.report("bound", message, place, usage)
        self.is_whole = False
        return None

    def _check_start(self, grammar: Grammar) -> None:
        scope = self.scopes[self.top]
        called = (name for each in grammar.definitions() for name in names_in(each.body))
        if START in scope or self.is_whole:
            self.errors += start_problems(scope, self.top, called)

    def _without_unused(self, grammar: Grammar) -> Grammar:
        """Other files' unused definitions are dropped; the top file's are kept, with a warning."""
        uses = Uses(grammar)
        own = {each.name for each in self.scopes[self.top].values() if each.file is self.top}
        tested = {
            declaration.name
            for statement, resolver in self._statements("weights", self.files)
            for condition in statement.find_data("condition")
            if (declaration := resolver.scope.get(condition.children[0].children[0]))
            and declaration.is_let
        }
        used, kept = uses.reachable(tested | self.displaced), uses.reachable(own | tested)
        warnings = [
            warning("unused", f"`{each.span.text}` is never used", each.span)
            for name, each in uses.definitions.items()
            if name in own and name not in used and not grammar.is_library
        ]
        ordered = [name for group in uses.components for name in group if name in kept]
        return replace(
            grammar,
            rules={name: rule for name, rule in grammar.rules.items() if name in kept},
            lets={name: grammar.lets[name] for name in ordered if name in grammar.lets},
            bounds=tuple(each for each in grammar.bounds if not each.rule or each.rule in kept),
            warnings=tuple(in_order(warnings)),
        )

    def _with_tables(self, grammar: Grammar, gone: set[str]) -> Grammar:
        """Blocks for one site are joined, the using file's lines first."""
        reader = TableReader(grammar, gone)
        tables: dict[str, tuple[Line, ...]] = {}
        for statement, resolver in self._statements("weights", self.files):
            if table := reader.read(statement, resolver):
                path, lines = table
                earlier = tables.get(path, ())
                if all(line.conditions for line in earlier):  # nothing applies after an `else`
                    tables[path] = earlier + lines
        return replace(grammar, tables=tables, warnings=(*grammar.warnings, *reader.warnings))
