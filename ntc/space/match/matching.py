"""Finds the derivation of a known architecture, or says where it leaves the language."""

from collections.abc import Hashable, Iterator, Mapping
from contextlib import suppress
from random import Random

from ntc.diagnostics import Diagnostic, GrammarError, InputError, Label, Span, error
from ntc.grammar import expressions as ex
from ntc.grammar.analysis.evaluator import Assumptions, Closure, Place
from ntc.grammar.analysis.recursion import Nestings
from ntc.grammar.constraints import RejectionError
from ntc.grammar.definitions import Bound
from ntc.grammar.limits import MAX_RULE_NESTING
from ntc.grammar.syntax.printer import abridged, format_bound, format_expression
from ntc.ir import Graph
from ntc.ir.builder import with_operators
from ntc.ops import CONCAT
from ntc.ops.guards import FAR
from ntc.ops.settings import Settings, scale_of, setting
from ntc.space.genes import Gene, Role
from ntc.space.match.branches import ANYTHING
from ntc.space.match.recognition import Recogniser
from ntc.space.match.solving import Genes, Solver
from ntc.space.space import Candidate, MissError, Space

TRIES = 20
"""Decisions that leave no trace in the graph are drawn, and a draw may be rejected."""
SHOWN_OFFERS = 6


def match_graph(space: Space, graph: Graph) -> Candidate | None:
    """The candidate with this graph, and with the default settings where the grammar has them."""
    try:
        return _Match(space, graph).candidate({})
    except (MissError, InputError):
        return None


def find_derivation(space: Space, architecture: Space) -> Candidate:
    """The candidate with the graph and the settings of a grammar without choices, or an error."""
    for choice in architecture.grammar.sites:
        help = "`ntc derive` prints architectures"
        raise GrammarError(error("start", "an architecture has no choices", choice.span, help))
    wanted = architecture.derive(Random(0))
    wanted = wanted._replace(graph=with_operators(wanted.graph, FAR))
    match = _Match(space, wanted.graph)
    try:
        if candidate := match.candidate(wanted.settings):
            return candidate
    except MissError as miss:
        raise GrammarError(_breaks(miss.bound, f"it has {miss.measured:,}")) from None
    message = "the grammar has all the parts of this architecture, but not in this arrangement"
    raise GrammarError(
        _too_deep(space, wanted.graph)
        or _unmatched_node(match.recogniser, architecture, wanted)
        or _decided_once(space, wanted.graph)
        or error("start", message, architecture.grammar.start.span)
    )


class _Match:
    def __init__(
        self,
        space: Space,
        graph: Graph,
        limits: Mapping[str, int] | None = None,
        loose: Hashable = None,
    ) -> None:
        self.space = space
        self.graph = graph
        program = space.program
        nestings = Nestings(program.uses, limits) if limits else program.nestings
        self.solver = Solver(program, nestings, loose)
        self.recogniser = Recogniser(self.solver, graph)

    def candidate(self, settings: Settings) -> Candidate | None:
        rng, settings = Random(0), {**settings, "scale": scale_of(settings, self.graph.is_tree)}
        for assumed, genes in self.starts():
            root = self._root(assumed, genes, settings)
            for _ in range(TRIES):
                try:
                    candidate = self.space.replay(root, rng)
                except MissError:
                    raise
                except RejectionError:
                    continue
                if with_operators(candidate.graph, FAR).wiring_hash == self.graph.wiring_hash:
                    return candidate
        return None

    def starts(self) -> Iterator[tuple[Assumptions, Genes]]:
        """`start` yields the whole output, or is used once for each scalar in it."""
        graph = self.graph
        start = Closure(self.space.program.start_call, Place())
        output = len(graph.rows) - 1
        options = [(output,)]
        if graph.operators[output] is CONCAT:
            scalars = graph.operands[output]
            options += [] if any(graph.shapes[each] for each in scalars) else [scalars]
        for nodes in reversed(options):
            self.recogniser.accepted.update([output] if len(options) > 1 else [])
            try:
                found = list(self.recogniser.branches.together([start] * len(nodes), nodes, False))
            except RecursionError:
                raise InputError("the architecture is nested too deeply to look for") from None
            for source, assumed, starts in found:
                if source in (0, ANYTHING):
                    yield assumed, tuple(gene for genes in starts for gene in genes)

    def _root(self, assumed: Assumptions, starts: Genes, settings: Settings) -> Gene:
        solver, grammar = self.solver, self.space.grammar
        chosen: list[Gene] = []
        for name, each in grammar.settings.items():
            wanted = {each.body: setting(settings, name)}
            ways = solver.yielding(wanted, Place(incoming=self.graph.shapes[0]))
            for (_, others), genes in ways.items():
                if (both := solver.agreed(assumed, others)) is not None:
                    assumed = both
                    chosen += genes
                    break
            else:
                chosen += solver.undecided(each.body)
        decided = dict(assumed)
        reachable = self.space.program.uses.reachable()
        lets: list[Gene] = []
        for name, let in grammar.lets.items():
            if name in reachable and solver.is_block(let.body):
                lets.append(solver.gene(Role.GROUP, let.body, None, decided.get(name, ())))
            elif name in reachable:
                lets += decided.get(name, solver.undecided(let.body))
        return -1, None, (*lets, *chosen, *starts)


def _is_found(
    space: Space, graph: Graph, limits: Mapping[str, int] | None = None, loose: Hashable = None
) -> bool:
    with suppress(InputError):
        return any(_Match(space, graph, limits, loose).starts())
    return False


def _too_deep(space: Space, graph: Graph) -> Diagnostic | None:
    limits = space.program.nestings.limits
    heights = [0] * len(graph.rows)
    for node, operands in enumerate(graph.operands):
        heights[node] = 1 + max((heights[each] for each in operands), default=0)
    raised = {rule: min(limit + heights[-1], MAX_RULE_NESTING) for rule, limit in limits.items()}
    if not raised or not _is_found(space, graph, raised):
        return None
    bounds = [bound for bound in space.grammar.bounds if bound.rule]
    needed = (
        bound
        for bound in bounds
        if not _is_found(space, graph, raised | {str(bound.rule): limits[str(bound.rule)]})
    )
    return _breaks(next(needed, bounds[0]))


def _breaks(bound: Bound, label: str = "") -> Diagnostic:
    message = f"the architecture breaks `{format_bound(bound)}`"
    return error("start", message, bound.span, "raise the bound with `--require`", label)


def _unmatched_node(
    recogniser: Recogniser, architecture: Space, wanted: Candidate
) -> Diagnostic | None:
    """The node nearest the output that nothing in the grammar could be at its place."""
    unmatched = recogniser.offered.keys() - recogniser.accepted
    if not unmatched:
        return None
    node = max(unmatched)
    offers = recogniser.offered[node]
    operator, operands, _, _ = wanted.graph.rows[node]
    near = [each for each in offers if getattr(each, "operator", None) is operator]
    texts = list(dict.fromkeys(f"`{_short(each)}`" for each in near or offers))
    label = f"this joins {len(operands)} branches" if near and operator.merges else ""
    labels = [Label(_span_of(node, architecture, wanted), label)]
    labels += [Label(each.span, "the grammar has this here") for each in near[:1]]
    help = f"here the grammar offers {abridged(texts, SHOWN_OFFERS)}"
    message = "the architecture leaves the grammar's language here"
    return Diagnostic("start", message, tuple(labels), "" if near and len(texts) == 1 else help)


def _decided_once(space: Space, graph: Graph) -> Diagnostic | None:
    help = "a `let` or an argument is decided once; a rule is decided at each use"
    for name, let in space.grammar.lets.items():
        if _is_found(space, graph, loose=name):
            message = f"the architecture would need `{name}` to differ from place to place"
            return error("start", message, let.span, help)
    for loose, what in ((Closure, "the uses of one argument"), (str, "several `let`s")):
        if _is_found(space, graph, loose=loose):
            message = f"the architecture would need {what} to differ from place to place"
            return error("start", message, space.grammar.start.span, help)
    return None


def _short(expression: ex.Expression) -> str:
    text = (
        expression.span.text if isinstance(expression, ex.Merge) else format_expression(expression)
    )
    return " ".join(text.split())


def _span_of(node: int, architecture: Space, wanted: Candidate) -> Span:
    """The innermost expression that yields a node. Dead nodes shift the numbers, and hide it."""
    pending = [step for step in architecture.steps(wanted.derivation) if step.is_block]
    span = architecture.grammar.start.span
    if max(step.value for step in pending) >= len(wanted.graph.rows):
        return span
    while pending:
        step = pending.pop()
        if step.value == node and not isinstance(step.expression, ex.Incoming):
            span = step.expression.span
        pending += [each for each in step.inside if each.is_block or each.inside]
    return span
