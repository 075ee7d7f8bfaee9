"""Which alternatives can be the caller of a decision. It sees only those with the same caller."""

from collections import defaultdict
from collections.abc import Callable, Hashable
from functools import cache

from ntc.grammar import expressions as ex
from ntc.grammar.definitions import ROOT, START, Grammar
from ntc.grammar.digraph import reached


def caller_finder(grammar: Grammar) -> Callable[[str], set[str]]:
    """A function from a site's path to the full names of the alternatives that can call it."""
    outward: dict[Hashable, list[Hashable]] = defaultdict(list)
    for name, rule in grammar.rules.items():
        outward[rule.body].append(("rule", name))
    outward["rule", START].append(ROOT)
    for definition in (*grammar.lets.values(), *grammar.settings.values()):
        outward[definition.body].append(ROOT)
    for each in grammar.expressions():
        if isinstance(each, ex.Call):
            outward["rule", each.name].append(each)
        site = grammar.sites[each] if isinstance(each, ex.Choice) else None
        for place, part in enumerate(each.parts):
            outward[part].append(site.alternative(site.options[place]) if site else each)
    by_path = {site.path: expression for expression, site in grammar.sites.items()}

    @cache
    def callers(path: str) -> set[str]:
        return {each for each in reached(outward, [by_path[path]]) if isinstance(each, str)}

    return callers
