"""Trains and scores a forest by fitting its trees in turn."""

from collections.abc import Iterator, Sequence
from math import comb, exp, fsum, inf, log, log1p, sqrt
from typing import NamedTuple

import numpy as np

from ntc.ir import Graph, GraphBuilder, Weight, Weights
from ntc.ops import CONCAT
from ntc.ops.settings import Settings, setting
from ntc.prepare.prepared import Prepared
from ntc.train.simd.blocks import count_blocks, to_blocks
from ntc.train.simd.expressions import OPERATOR_ROWS
from ntc.train.simd.jit import announcing
from ntc.train.simd.lanes import LANES
from ntc.train.trainer import Fit
from ntc.train.trees.fitting import forests
from ntc.train.trees.fitting.kernel import MOST_PRICE
from ntc.train.trees.growth.fitting import Fitted, Problem, fit, values_of
from ntc.train.trees.growth.placing import placed_weights
from ntc.train.trees.interpreter.encoding import encode
from ntc.train.trees.interpreter.program import FIXED, ONE, Program
from ntc.train.trees.many_classes import MOST_SLOPES
from ntc.train.trees.trainer import COMPILING, probes_around

FITTED_ROWS = 16384
"""A candidate is fitted and scored on at most this many rows."""
TOLERANCE = 0.3
"""Of the noise's variance. A step that promises less is not taken."""

_FRESH_ROUNDS, _FINISHING_ROUNDS = 12, 12
_SUBSET_PRICE = 3.0  # of the logarithm of the number of such subsets of the inputs
_KNEE = 40_000  # over the rows: the price from which further terms get cheaper
_NEARLY_EXACT = 1e-6
_LEAST_SPARE = 0.1  # rows


class Rows(NamedTuple):
    x: np.ndarray
    blocks: np.ndarray
    y: np.ndarray
    """(outputs, rows), and one-hot for classes."""
    row_weights: np.ndarray
    total: float
    """Of the row weights."""


class Summary(NamedTuple):
    """What the score needs of one tree."""

    optimism: float
    price: float
    overshoot: float


class ForestTrainer:
    """For scaled tables, under the squared error or the log-loss, and trees that share nothing."""

    def __init__(self, prepared: Prepared) -> None:
        self.has_classes = bool(prepared.preparation.labels)
        self._prepared = prepared
        self._repeats = prepared.design_effect - 1
        self.rows = self._sample(FITTED_ROWS)
        self._rarity = _rarity(self.rows) if self.has_classes else 1.0
        self._probes = probes_around(self.rows.blocks, 1, np.random.default_rng(0))
        low, high = self.rows.y.min(axis=1), self.rows.y.max(axis=1)
        self._middles, self._widths = (low + high) / 2, 2 * np.where(high > low, high - low, 1)
        self._load_kernels()

    def _load_kernels(self) -> None:
        """Now, so that compiling is not charged to the first candidates of a timed search."""
        builder = GraphBuilder(self.rows.x.shape[1:])
        graph = builder.finish(builder.merge(CONCAT, (builder.weight(),)))
        with announcing(forests.begin, COMPILING):
            program, weights = begin(graph, np.ones(1), 0)
        values_of(program, weights, self._probes)
        placed_weights(program, self._probes, np.zeros(1, np.uint64))

    def train(
        self,
        graph: Graph,
        settings: Settings,
        inherited: Sequence[Weight | None],
        seed: int,
        give_up_above: float = inf,
    ) -> Fit:
        rounds = _FRESH_ROUNDS if None in inherited else 1
        return self._fit(graph, settings, inherited, seed, self.rows, rounds, TOLERANCE)

    def finish(self, graph: Graph, settings: Settings, weights: Weights, seed: int) -> Weights:
        """On all rows, as far as the slopes of one tree fit in memory."""
        rows = self._sample(max(FITTED_ROWS, MOST_SLOPES // max(1, len(weights))))
        final = self._fit(graph, settings, weights, seed, rows, _FINISHING_ROUNDS, TOLERANCE / 30)
        return final.weights if final.score < inf else weights

    def problem(
        self, settings: Settings, values: np.ndarray, output: int, rows: Rows | None = None
    ) -> Problem:
        """For one output, while all have these `values`."""
        rows, offset = rows or self.rows, None
        if self.has_classes:
            offset = _log_sum_exp(np.delete(values, output, axis=0))
        shrinkage = float(setting(settings, "shrinkage"))
        return Problem(rows.x, rows.blocks, rows.y[output], rows.row_weights, offset, shrinkage)

    def price(self, settings: Settings) -> float:
        """Of a term, in the noise's variance."""
        parsimony = float(setting(settings, "parsimony"))
        # Leaving out one row of a group leaves its like in, and hides that much of a term's cost.
        return parsimony + self._repeats * (parsimony + 2)

    def summary(self, settings: Settings, output: int, tree: Program, fitted: Fitted) -> Summary:
        overshoot = 0.0
        if not self.has_classes:
            values = values_of(tree, fitted.weights, self._probes)[0]
            excess = np.abs(values - self._middles[output]) / self._widths[output] - 0.5
            overshoot = float(np.square(np.maximum(excess, 0)).mean())
        return Summary(fitted.optimism, self._luck(settings, tree, fitted), overshoot)

    def _luck(self, settings: Settings, tree: Program, fitted: Fitted) -> float:
        """What the best of many such trees gains by chance, in the noise's variance."""
        inputs, sources = self.rows.x.shape[1], tree.terms["source"]
        top = sources[tree.instructions["start"][-1] :]
        linear = len(set(top[top < ONE].tolist()))
        caution = setting(settings, "parsimony") / setting({}, "parsimony")
        picks = np.count_nonzero(sources < ONE) - linear
        units = self.price(settings) * (len(sources) - linear - 1)
        units += caution * 2 * log(inputs) * picks
        # Where many terms have proved real, the next is likelier to be real too.
        knee = _KNEE / self.rows.total
        units = 2 * knee * (sqrt(1 + units / knee) - 1)
        subset = log(comb(inputs, linear))  # the whole linear model was chosen from no others
        # Few spare rows are easily fitted by chance, and exactly so where there are none.
        independent = self.rows.total / (1 + self._repeats)
        crowding = max(1, independent / 2 / max(independent - fitted.freedom, _LEAST_SPARE))
        if fitted.noise < _NEARLY_EXACT:
            subset = linear if crowding == 1 else max(linear, subset)
        chosen = units + caution * _SUBSET_PRICE * subset * (1 + self._repeats)
        return float(crowding * chosen + 2 * self._repeats * linear)

    def loss(self, values: np.ndarray, rows: Rows | None = None) -> float:
        rows = rows or self.rows
        if self.has_classes:
            losses = 2 * (_log_sum_exp(values) - np.einsum("kr,kr->r", values, rows.y))
        else:
            losses = np.square(values - rows.y).sum(axis=0)
        return max(float(losses @ rows.row_weights), 0.0)

    def score(self, loss: float, trees: Sequence[Summary], rows: Rows | None = None) -> float:
        rows = rows or self.rows
        optimism, price, overshoot = map(fsum, zip(*trees, strict=True))
        unseen, price = (loss + optimism) / rows.total, price / rows.total
        if self.has_classes:
            # Near separation a term can gain less by chance, so its price falls with the loss.
            return (sqrt(unseen) + self._rarity * price / 2) ** 2 / 2
        penalty = exp(min(price / len(trees), MOST_PRICE)) * (1 + log1p(overshoot / len(trees)))
        score = unseen / len(trees) * penalty
        return score if score < inf else inf

    def noise(self, loss: float, fitted: Fitted) -> float:
        """What a price of 1 comes to in the loss."""
        if self.has_classes:
            return self._rarity * sqrt((loss + fitted.optimism) / self.rows.total)
        return fitted.noise

    def _fit(
        self,
        graph: Graph,
        settings: Settings,
        inherited: Sequence[Weight | None],
        seed: int,
        rows: Rows,
        rounds: int,
        tolerance: float,
    ) -> Fit:
        given = np.array(inherited, np.float64)
        program, weights = begin(graph, given, seed)
        steps = int(setting(settings, "steps"))
        trees = list(_trees(program))
        if self.has_classes and len(trees) > 1:
            steps = min(steps, 3)  # the others are about to move too
        score = inf
        with np.errstate(all="ignore"):
            values = values_of(program, weights, rows.blocks)
            for _ in range(rounds):
                summaries = []
                for output, own, tree in trees:
                    problem = self.problem(settings, values, output, rows)
                    if not (fitted := fit(problem, tree, [weights[own]], steps, tolerance)):
                        return Fit(inf, np.nan_to_num(given).tolist())
                    weights[own], values[output] = fitted.weights, fitted.values
                    summaries.append(self.summary(settings, output, tree, fitted))
                before, score = score, self.score(self.loss(values, rows), summaries, rows)
                if abs(before - score) < score * tolerance / rows.total:
                    break
        given[program.weights["owner"]] = weights
        return Fit(score, given.tolist())

    def _sample(self, most: int) -> Rows:
        prepared = self._prepared
        targets, row_weights = prepared.targets, prepared.row_weights
        order = np.arange(len(targets))
        if len(order) > most:
            order = np.random.default_rng(0).permutation(order)[:most]
        count, order = len(order), np.resize(order, LANES * count_blocks(len(order)))
        blocks = to_blocks(*(p.x for p in (prepared.train, prepared.valid) if len(p)), order=order)
        x = blocks.transpose(0, 2, 1).reshape(len(order), -1)
        y = targets[order].T
        if self.has_classes:
            y = y == np.arange(prepared.preparation.outputs)[:, None]
        present = np.ones(len(order), np.float32) if row_weights is None else row_weights[order]
        present[count:] = 0
        if (
            self.has_classes
        ):  # a heavy row is still one label, so the total is Kish's effective size
            present *= present.sum() / (present @ present)
        return Rows(x, blocks, np.ascontiguousarray(y, np.float32), present, float(present.sum()))


def begin(graph: Graph, given: np.ndarray, seed: int) -> tuple[Program, np.ndarray]:
    """The program, and the weights in its order. `given` is in the graph's, with NaN if fresh."""
    state = np.array([seed & (2**63 - 1)], np.uint64)
    return forests.begin(*encode(graph), given, state)[:2]


def _trees(program: Program) -> Iterator[tuple[int, slice, Program]]:
    """For each output that has weights: its place, theirs, and a program of its own."""
    for output, (result, start, stop, low, high) in enumerate(program.spans[:-1].tolist()):
        if high == low:
            continue
        instructions = program.instructions[start:stop].copy()
        first, shift = instructions["start"][0], OPERATOR_ROWS * start
        terms = program.terms[first : instructions["stop"][-1]].copy()
        weights, spans = program.weights[low:high].copy(), program.spans[:2].copy()
        for places in (instructions["start"], instructions["stop"], weights["term"]):
            places -= first
        terms["source"][terms["source"] > ONE] -= shift
        terms["weight"][terms["weight"] != FIXED] -= low
        spans[:] = result - shift, 0, stop - start, 0, high - low
        yield output, slice(low, high), Program(instructions, terms, weights, spans)


def _rarity(rows: Rows) -> float:
    """A factor on prices. A loss that is low only as a class is rare is no sign of separation."""
    shares = rows.y @ rows.row_weights / rows.total
    majority_loss = -2 * float(shares @ np.log(np.maximum(shares, 1e-12)))
    return 1 / sqrt(np.clip(majority_loss, 1 / rows.total, 1))


def _log_sum_exp(logits: np.ndarray) -> np.ndarray:
    highest = logits.max(axis=0)
    if len(logits) == 1:
        return highest
    return highest + np.log(np.exp(np.maximum(logits - highest, -50)).sum(axis=0))
