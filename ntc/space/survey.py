"""Checks a grammar against shapes, and measures the space that results."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial
from random import Random
from statistics import median_low
from typing import Any, NamedTuple

from ntc.diagnostics import Diagnostic, GrammarError, Span, error, in_order
from ntc.grammar import Grammar
from ntc.grammar.analysis.abstract_values import Known
from ntc.grammar.analysis.checks import check_fit, check_numbers
from ntc.grammar.analysis.counting import Count, count_derivations
from ntc.grammar.constraints import RejectionError
from ntc.grammar.syntax.printer import format_bound
from ntc.ir import Graph, Signature
from ntc.ops import format_shape
from ntc.space.assumptions import assumed_signatures, depends_on_data, describe_signature
from ntc.space.derive.data_blocks import data_shape, find_covariate, unread_covariates
from ntc.space.derive.data_sizes import assumed_sizes
from ntc.space.derive.lowering import find_column
from ntc.space.genes import BLANK
from ntc.space.space import MissError, Space

DRAWS = 1_000
DRAWN_TERMS = 40_000
"""Large derivations are drawn less often."""
WITNESS_TERMS = 10_000
"""A few draws mostly show that every alternative fits, and cost less than following them all."""
MOST_MISSED = 0.95
"""A bound is there to reject draws. Past this share, `derive` may have to bend its draws to it."""
MENDED = 5
"""The derivations to look for where every plain draw is rejected."""


class Cause(NamedTuple):
    """Why some draws were rejected: `by` "bounds" or "shapes", and which share of all."""

    by: str
    share: float
    diagnostic: Diagnostic


@dataclass(frozen=True)
class Survey:
    """Without a `signature`, there was nothing to measure, and `remark` says why."""

    notices: tuple[Diagnostic, ...]
    signature: Signature | None = None
    is_assumed: bool = False
    derivations: Count | None = None
    params: tuple[int, ...] = ()
    """The parameter counts of the draws that were kept."""
    draws: int = 0
    causes: tuple[Cause, ...] = ()
    remark: str = ""

    @property
    def diagnostics(self) -> list[Diagnostic]:
        return [*self.notices, *(cause.diagnostic for cause in self.causes)]

    def rejected(self, by: str) -> float:
        return sum(cause.share for cause in self.causes if cause.by == by)

    def lines(self) -> list[str]:
        if not self.signature or not self.derivations:
            return [self.remark]
        low, middle, high = self._spread()
        spread = f"{low:,} to {high:,}, median {middle:,}" if low < high else f"{low:,}"
        shapes = describe_signature(self.signature)
        if self.is_assumed:
            shapes += " (assumed: set them with --input and --outputs)"
        lines = [
            f"shapes       {shapes}",
            f"derivations  {self.derivations} before size bounds",
            f"parameters   {spread}",
        ]
        if self.draws > 1:
            bounds, shapes = (_percent(self.rejected(by)) for by in ("bounds", "shapes"))
            lines.append(
                f"rejected     {bounds} by bounds, {shapes} by shapes, of {self.draws:,} draws"
            )
        return lines

    def to_json(self) -> dict[str, Any]:
        report: dict[str, Any] = {"remark": self.remark}
        if self.signature and self.derivations:
            report = {
                "input": format_shape(self.signature.input),
                "outputs": self.signature.outputs,
                "assumed": self.is_assumed,
                "derivations": self.derivations.whole,
                "derivations_power_of_ten": self.derivations.power_of_ten,
                "derivations_is_lower_bound": self.derivations.is_lower_bound,
                "params": dict(zip(("min", "median", "max"), self._spread(), strict=True)),
                "draws": self.draws,
                "rejected": {by: self.rejected(by) for by in ("bounds", "shapes")},
                "causes": [
                    {"by": by, "share": share, **diagnostic.to_json()}
                    for by, share, diagnostic in self.causes
                ],
            }
        return report | {"diagnostics": [each.to_json() for each in self.diagnostics]}

    def _spread(self) -> tuple[int, int, int]:
        return min(self.params), median_low(self.params), max(self.params)


def check_space(space: Space) -> list[Diagnostic]:
    """Raise the mistakes that a draw might not run into, and return the warnings and notes."""
    signature, nestings = space.signature, space.program.nestings
    known = Known(
        space.program.sizes,
        signature.input,
        partial(find_column, signature.features),
        partial(find_covariate, signature.covariates),
        partial(data_shape, signature),
    )
    # Which lags exist is a matter of fit, as the number of inputs is.
    found = [each for each in check_numbers(nestings, known) if each.code != "lag"]
    found += unread_covariates(nestings.uses, signature)
    mistaken = {each.span for each in found if each.severity == "error"}
    if space.grammar.sites and not space.shows_every_alternative(WITNESS_TERMS):
        if (misfits := check_fit(nestings, known)) is not None:
            found += [each for each in misfits if each.labels[-1].span not in mistaken]
        elif not mistaken:
            space.derive(Random(0))  # says why nothing fits
    if errors := [each for each in found if each.severity == "error"]:
        raise GrammarError(*in_order(errors))
    return [*space.grammar.warnings, *assumed_sizes(space.grammar, signature), *found]


def survey(space: Space, seed: int = 0) -> Survey:
    """Check the space, count its derivations, and draw some to see sizes and rejections."""
    notices = check_space(space)
    rng = Random(seed)
    graphs: list[Graph] = []
    rejections: list[RejectionError] = []
    last_term = space.terms_spent + DRAWN_TERMS
    for _ in range(DRAWS if space.grammar.sites else 1):
        try:
            graphs.append(space.replay(BLANK, rng).graph)
        except RejectionError as rejection:
            rejections.append(rejection.with_traceback(None))
        if space.terms_spent >= last_term:
            break
    draws = len(graphs) + len(rejections)
    if not graphs and not space.grammar.sites:
        raise GrammarError(rejections[0].diagnostic)
    graphs = graphs or [space.derive(rng).graph for _ in range(MENDED)]
    are_scalar = {not graph.shapes[graph.scopes[-1].output] for graph in graphs}
    starts = space.signature.outputs if all(are_scalar) else 1
    count = count_derivations(space.program.nestings, space.program.sizes, starts)
    if len(are_scalar) > 1 and space.signature.outputs > 1:
        count = count._replace(is_lower_bound=True)
    return Survey(
        tuple(notices),
        space.signature,
        derivations=count,
        params=tuple(graph.params for graph in graphs),
        draws=draws,
        causes=_causes(rejections, draws),
    )


def survey_unshaped(grammar: Grammar) -> Survey:
    """Survey under the first assumed shape that fits. That none does is only a warning."""
    if grammar.is_library:
        remark = f"a library without `start`; `use` it to call {', '.join(grammar.rules)}"
        return Survey(grammar.warnings, remark=remark)
    failures = []
    for signature in assumed_signatures(grammar):
        try:
            return replace(survey(Space(grammar, signature)), is_assumed=True)
        except GrammarError as failure:
            if not any(each.code == "shape" for each in failure.diagnostics):
                failures = [(signature, failure)]
                break
            failures.append((signature, failure))
    signature, first = failures[0]
    if not any(map(partial(depends_on_data, grammar), first.diagnostics)):
        raise first
    assumption = f"assuming {describe_signature(signature)}"
    doubts = [
        replace(each, message=f"{assumption}: {each.message}", severity="warning")
        for each in first.diagnostics
    ]
    remark = "not measured: no assumed shape fits, so give yours with --input and --outputs"
    return Survey((*grammar.warnings, *doubts), remark=remark)


def _causes(rejections: Iterable[RejectionError], draws: int) -> tuple[Cause, ...]:
    alike: dict[tuple[str, Span], list[Diagnostic]] = defaultdict(list)
    for rejection in rejections:
        example = rejection.diagnostic
        if isinstance(rejection, MissError):
            example = error("bound", f"they miss `{format_bound(rejection.bound)}`", example.span)
        alike[example.code, example.span].append(example)
    causes = []
    for examples in sorted(alike.values(), key=len, reverse=True):
        example, share = examples[0], len(examples) / draws
        message = f"{_percent(share)} of draws are rejected: {example.message}"
        by = "bounds" if example.code in ("bound", "limit", "size") else "shapes"
        is_ordinary = example.code == "bound" and share <= MOST_MISSED
        remark = replace(example, message=message, severity="note" if is_ordinary else "warning")
        causes.append(Cause(by, share, remark))
    return tuple(causes)


def _percent(share: float) -> str:
    return f"{share:.0%}" if share in (0, 1) or 0.095 <= share <= 0.99 else f"{share:.1%}"
