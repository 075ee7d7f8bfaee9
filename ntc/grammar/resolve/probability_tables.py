"""Reads `weights` blocks: the probabilities that depend on context."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection
from contextlib import suppress
from functools import cached_property
from typing import Any

from ntc.diagnostics import Diagnostic, suggest, warning
from ntc.grammar import expressions as ex
from ntc.grammar.definitions import (
    ABSENT,
    CONTEXT,
    ROOT,
    TRAITS,
    Condition,
    Grammar,
    Line,
    Site,
    Variable,
)
from ntc.grammar.numbers import ARITHMETIC, Number, NumberError, exact
from ntc.grammar.resolve.resolver import Resolver
from ntc.grammar.resolve.sites import caller_finder
from ntc.grammar.syntax.printer import abridged

_NAMED_CONTEXT = ("caller", "outer")


def _unspaced(text: str) -> str:
    return " ".join(re.findall(r'"(?:[^"\\]|\\.)*"|\S', text))


class _GoneError(Exception):
    """Skips a line with a reported mistake, or a path into a pinned or dropped definition."""


class TableReader:
    def __init__(self, grammar: Grammar, gone: Collection[str]) -> None:
        self.lets = grammar.lets.keys() | grammar.settings.keys()
        self.grammar = grammar
        self.gone = gone
        self.warnings: list[Diagnostic] = []
        self.sites = {site.path: site for site in grammar.sites.values()}
        self.alternatives = {
            site.alternative(option): option
            for site in self.sites.values()
            for option in site.options
        }
        self.spelled: dict[str, dict[str, ex.Value]] = defaultdict(dict)
        """By an option's text, as it is printed or as it stands: its name at each site."""
        for choice, site in grammar.sites.items():
            for text, name, item in zip(site.texts, site.options, choice.parts, strict=False):
                for each in (text, item.span.text) if text else ():
                    self.spelled[_unspaced(each)][site.path] = name

    def read(self, statement: Any, resolver: Resolver) -> tuple[str, tuple[Line, ...]] | None:
        self.resolver = resolver
        path, *written_lines = statement.children
        try:
            site = self._site(path)
        except _GoneError:
            return None
        lines: list[Line] = []
        for line in written_lines:
            conditions, *shares = line.children
            with suppress(_GoneError):
                if lines and not lines[-1].conditions:
                    help = "the first line that holds is taken, so put `else` last"
                    raise self._fail(line, "no line after `else` can apply", help)
                tests = tuple(self._condition(each, site) for each in conditions.children)
                lines.append(Line(tests, self._priors(shares, site)))
        return site.path, tuple(lines)

    def _priors(self, shares: list[Any], site: Site) -> dict[ex.Value, Number]:
        priors = {}
        for share in shares:
            written, prior = share.children
            if (option := self._option(written, site)) in priors:
                raise self._fail(written, "this option has a weight already in this line")
            priors[option] = self.resolver.prior(prior)
        return priors

    def _path(self, tree: Any) -> str:
        """Rules that were renamed to keep files apart are renamed in paths too."""
        scope = self.resolver.scope
        head, *rest = (scope[part].name if part in scope else str(part) for part in tree.children)
        renamed = ".".join([head, *rest])
        is_known = renamed in self.sites or renamed in self.alternatives
        return renamed if is_known else ".".join([head, *tree.children[1:]])

    def _site(self, tree: Any, also: Collection[str] = ()) -> Site:
        path = self._path(tree)
        if path in self.sites:
            return self.sites[path]
        if path.split(".")[0] in self.gone:
            raise _GoneError
        inside = [each for each in self.sites if each.startswith(f"{path}.")]
        help = f"inside it are {', '.join(inside)}" if inside else ""
        help = help or suggest(path, [*self.sites, *also]) or "`ntc check --sites` lists them"
        raise self._fail(tree, f"no decision is named `{path}`", help)

    def _condition(self, tree: Any, own: Site) -> Condition:
        path, nth, sign, value = tree.children
        comparison = sign if isinstance(sign, str) else "="
        name = self._path(path)
        is_users = name in self.sites or name in self.lets
        site: Site | None = None
        if not is_users and name.removeprefix("context.") in (*CONTEXT, *TRAITS):
            variable = Variable(name.removeprefix("context."), is_context=True)
            site = own if variable.name == "previous" else None
        elif name in self.lets and name not in self.sites:
            variable = Variable(name)
        else:
            site = self._site(path, (*CONTEXT, *TRAITS))
            variable = Variable(site.path, nth=int(self.resolver.number(nth)) if nth else 0)
        if nth and (variable.nth < 1 or variable.nth != self.resolver.number(nth)):
            help = "`site[n]` is the nth option taken at a site, counted from 1"
            raise self._fail(nth, f"there is no `{name}[{nth}]`", help)

        if variable.is_context and variable.name in _NAMED_CONTEXT:
            compared: ex.Value = self._alternative(value)
        elif site and self._value(value) != ABSENT:
            compared = self._option(value, site)
        else:
            compared = self._value(value)
        needs_number = comparison not in ("=", "!=") or (
            variable.is_context and variable.name not in (*_NAMED_CONTEXT, "previous")
        )
        if needs_number and isinstance(compared, str):
            raise self._fail(value, f"`{name} {comparison}` needs a number")
        condition = Condition(variable, str(comparison), compared)
        self._check_visible(condition, own, tree)
        return condition

    @cached_property
    def _callers(self) -> Callable[[str], set[str]]:
        return caller_finder(self.grammar)

    def _check_visible(self, condition: Condition, own: Site, tree: Any) -> None:
        name, callers = condition.variable.name, self._callers(own.path)
        if condition.variable.is_context:
            is_blind = name == "caller" and condition.value not in callers
            problem = f"`{condition.value}` is never the caller of `{own.path}`"
        else:
            is_local = name in self.sites and name not in self.grammar.lets
            is_blind = is_local and callers.isdisjoint(self._callers(name))
            problem = f"`{name}` is always `none` here: it has another owner than `{own.path}`"
        if is_blind and callers:
            help = f"`caller` here can be {abridged(sorted(callers), 6)}"
            self.warnings.append(warning("weights", problem, self.resolver.span(tree), help))

    def _alternative(self, tree: Any) -> str:
        name = self._path(tree) if tree.data == "path" else str(self._value(tree))
        if name == ROOT or name in self.alternatives:
            return name
        found = [path for path, option in self.alternatives.items() if option == name]
        spelled = self.spelled[_unspaced(name)].items()
        found = found or [self.sites[path].alternative(option) for path, option in spelled]
        if len(found) == 1:
            return found[0]
        if found:
            raise self._fail(tree, f"`{name}` is ambiguous", f"write {' or '.join(found)}")
        if name.split(".")[0] in self.gone:
            raise _GoneError
        known = [ROOT, *self.alternatives, *map(str, self.alternatives.values())]
        raise self._fail(tree, f"no alternative is named `{name}`", suggest(name, known))

    def _option(self, tree: Any, site: Site) -> ex.Value:
        value = self._value(tree)
        if value in site.options or not (site.options or isinstance(value, str)):
            return value
        if tree.data == "path" and self._path(tree) in site.options:
            return self._path(tree)
        if site.path in (spelled := self.spelled[_unspaced(str(value))]):
            return spelled[site.path]
        help = f"its options are {', '.join(map(site.spell, site.options)) or 'numbers'}"
        raise self._fail(tree, f"`{site.path}` has no option `{value}`", help)

    def _value(self, tree: Any) -> ex.Value:
        if tree.data == "path":
            return ".".join(tree.children)
        if tree.data == "spelled":
            return self.resolver.span(tree).text
        if tree.data == "string_value":
            return self.resolver.text(tree.children[0])
        minus, numerator, _, denominator = tree.children
        divisor = self.resolver.number(denominator) if denominator else 1
        try:
            value = exact(ARITHMETIC["/"](self.resolver.number(numerator), divisor))
        except NumberError as failure:
            raise self._fail(tree, str(failure)) from None
        return -value if minus else value

    def _fail(self, tree: Any, message: str, help: str = "") -> _GoneError:
        self.resolver.report("weights", message, tree, help)
        return _GoneError()
