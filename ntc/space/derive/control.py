"""Compiled expressions that steer a derivation: decisions, repeats and uses of rules.

They are the search's inner loop, so a fresh draw skips `take` and `Walk.decide`.
"""

from collections.abc import Mapping, Sequence
from typing import Any

from ntc.diagnostics import Span
from ntc.grammar import expressions as ex
from ntc.grammar.analysis.recursion import may_be_zero
from ntc.grammar.constraints import RejectionError, checked_count, too_large
from ntc.grammar.definitions import Site
from ntc.grammar.limits import MAX_COPIES
from ntc.space.derive.context import COUNT
from ntc.space.derive.distributions import Distribution
from ntc.space.derive.walk import Argument, Block, CachedSubgraph, Env, Genes, Run, Walk
from ntc.space.genes import BLANK, CAN_GROW, CAN_SHRINK, IS_STEPPED, Other, is_own_group, take

_DECIDING = ex.Choice, ex.Range, ex.Call, ex.Local, ex.LetUse


def choice(expression: ex.Choice, site: Site, kind: int, alternatives: Sequence[Run]) -> Run:
    # An alternative that can decide nothing needs no frame. Most leaves are such.
    callers = [
        any(isinstance(each, _DECIDING) for each in ex.walk(item)) and site.alternative(name)
        for item, name in zip(expression.items, site.options, strict=True)
    ]

    def run(walk: Walk, x: int, env: Env, old: Genes, new: Genes) -> Any:
        _, option, inside = take(old, kind) if old else BLANK
        distribution = walk.depth.distributions[expression]
        frame = walk.frame
        genes: Genes = []
        if frame is None:
            if option is None and not (walk.reusing or walk.script):
                option = distribution.draw(walk.rng)
            elif option not in distribution.allowed:
                option = walk.decide(site, distribution, option)
            result = alternatives[option](walk, x, env, [*inside[::-1]] if inside else [], genes)
        else:
            option = walk.decide(site, distribution, option)
            walk.frame = frame.inside(caller) if (caller := callers[option]) else None
            result = alternatives[option](walk, x, env, [*inside[::-1]], genes)
            walk.frame = frame
        new.append((kind, option, tuple(genes)))
        return result

    return run


def from_range(site: Site, kind: int, distribution_of: Run) -> Run:
    def run(walk: Walk, x: int, env: Env, old: Genes, new: Genes) -> Any:
        distribution = distribution_of(walk, x, env, old, new)
        option = take(old, kind)[1] if old else None
        if option is None and not (walk.frame or walk.reusing or walk.script):
            option = distribution.draw(walk.rng)
        elif option not in distribution.allowed or walk.frame is not None:
            option = walk.decide(site, distribution, option)
        new.append((kind, option, ()))
        return option

    return run


def call(
    expression: ex.Call,
    kind: int,
    arguments: Sequence[Argument],
    bodies: Mapping[str, tuple[Run, int]],
    is_bounded: bool,
    is_block: bool,
    may_copy: bool,
) -> Run:
    """`bodies` has each rule's run and number of terms, once all of them are compiled."""
    rule = expression.name
    is_replayed = bool(arguments) or not may_copy

    def enter(walk: Walk, x: int, env: Env, old: Genes, new: Genes) -> Any:
        gene = take(old, kind) if old else BLANK
        depth, frame = walk.depth, walk.frame
        is_plain = not (x or is_replayed or (frame and walk.decisions is not None))
        cached = gene[1]
        if cached and is_plain and cached.suits(walk):
            new.append(gene)
            return cached.copy_into(walk)

        body, terms = bodies[rule]
        terms_before = walk.terms_left
        walk.terms_left -= terms
        if walk.terms_left < 0:
            raise too_large(expression.span)
        if is_bounded:
            walk.depth = depth.inside[rule]
        firsts = len(walk.rows), len(walk.owners), len(frame.made) if frame else 0
        genes: Genes = []
        result = body(walk, x, env, [*gene[2][::-1]] if gene[2] else [], genes)
        walk.depth = depth
        cached = None
        if is_block:
            walk.scopes.append((rule, firsts[0], len(walk.rows), x, result))
            # A copy has no scopes. A network's source needs them, while a tree's is made later.
            if is_plain and not walk.rows[result][3]:
                spent = terms_before - walk.terms_left
                cached = CachedSubgraph(walk, firsts, result, spent)
        new.append((kind, cached, tuple(genes)))
        return result

    def run(walk: Walk, x: int, env: Env, old: Genes, new: Genes) -> Any:
        values = tuple([argument.bind(walk, x, env, old, new) for argument in arguments])
        result = enter(walk, x, values, old, new)
        new += [value.gene() for value in values if type(value) is Block]
        return result

    return run if arguments else enter


def across_files(use: Run, call: Span, rule: Span) -> Run:
    """A use of another file's rule, whose rejections also show the call."""

    def run(walk: Walk, x: int, env: Env, old: Genes, new: Genes) -> Any:
        try:
            return use(walk, x, env, old, new)
        except RejectionError as rejection:
            rejection.diagnostic = rejection.diagnostic.through(call, rule)
            raise

    return use if call.source == rule.source else run


def repeat(
    expression: ex.Repeat,
    kinds: tuple[int, int],
    count: Run,
    count_site: Site | None,
    item: Run,
    terms: int,
    slot: int,
    in_series: bool,
) -> Run:
    """Yields the last copy's node in a series, and else the list of all.

    With a `count_site`, `count` yields that range's distribution, and the number of copies in
    the gene is the decision. So adding or dropping a copy is one edit.
    """
    kind, copy_kind = kinds
    is_optional = may_be_zero(expression.count)
    is_plain = is_own_group(expression.item)
    is_indexed = expression.index is not None

    def decide_count(walk: Walk, site: Site, counts: Distribution, marker: Any, had: int) -> Any:
        """The number of copies, and the flags that say how it can change."""
        wanted = Other(had) if type(marker) is Other else None if marker is None else had
        number = walk.decide(site, counts, wanted)
        allowed = counts.allowed
        flags = CAN_SHRINK * (number - 1 in allowed) | CAN_GROW * (number + 1 in allowed)
        return number, flags or IS_STEPPED * (len(allowed) > 1)

    def run(walk: Walk, x: int, env: Env, old: Genes, new: Genes) -> Any:
        _, marker, copies = take(old, kind)
        number = flags = 0
        if not is_optional or walk.depth.finishes[expression.item]:
            number = count(walk, x, env, old, new)
            if count_site:
                number, flags = decide_count(walk, count_site, number, marker, len(copies))
            if type(number) is not int or not 0 <= number <= MAX_COPIES:
                checked_count(expression, number)
        walk.terms_left -= number * terms
        if walk.terms_left < 0:
            raise too_large(expression.span)

        frame = walk.frame
        if frame is not None:
            outer = frame.copy, frame.seen[COUNT]
            frame.seen[COUNT] = number
        remaining = [*copies[::-1]]
        genes: Genes = []
        results = []
        for index in range(1, number + 1):
            if frame is not None:
                frame.copy = index
            scope = (*env[:slot], index) if is_indexed else env
            if is_plain:
                result = item(walk, x, scope, remaining, genes)
            else:
                inside: Genes = []
                result = item(walk, x, scope, [*take(remaining, copy_kind)[2][::-1]], inside)
                genes.append((copy_kind, None, tuple(inside)))
            if in_series:
                x = result
            results.append(result)
        if frame is not None:
            frame.copy, frame.seen[COUNT] = outer
        new.append((kind, flags, tuple(genes)))
        return x if in_series else results

    return run
