"""Trains a forest by fitting its trees in turn."""

from collections.abc import Iterator, Sequence
from math import inf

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
from ntc.train.trees.growth.fitting import fit, values_of
from ntc.train.trees.growth.placing import placed_weights
from ntc.train.trees.growth.scoring import ClassScorer, Rows, Scorer, TargetScorer
from ntc.train.trees.interpreter.encoding import encode
from ntc.train.trees.interpreter.program import FIXED, ONE, Program
from ntc.train.trees.many_classes import MOST_SLOPES
from ntc.train.trees.trainer import COMPILING

FITTED_ROWS = 16384
"""A candidate is fitted and scored on at most this many rows."""
TOLERANCE = 0.3
"""Of the noise's variance. A step that promises less is not taken."""

_FRESH_ROUNDS, _FINISHING_ROUNDS = 12, 12


class ForestTrainer:
    """For scaled tables, under the squared error or the log-loss, and trees that share nothing."""

    def __init__(self, prepared: Prepared) -> None:
        self.has_classes = bool(prepared.preparation.labels)
        self._prepared = prepared
        self.scorer = self._scorer(FITTED_ROWS)
        self._load_kernels()

    def _load_kernels(self) -> None:
        """Now, so that compiling is not charged to the first candidates of a timed search."""
        builder, block = GraphBuilder(self.scorer.rows.x.shape[1:]), self.scorer.rows.blocks[:1]
        graph = builder.finish(builder.merge(CONCAT, (builder.weight(),)))
        with announcing(forests.begin, COMPILING):
            program, weights = begin(graph, np.ones(1), 0)
        values_of(program, weights, block)
        placed_weights(program, block, np.zeros(1, np.uint64))

    def train(
        self,
        graph: Graph,
        settings: Settings,
        inherited: Sequence[Weight | None],
        seed: int,
        give_up_above: float = inf,
    ) -> Fit:
        rounds = _FRESH_ROUNDS if None in inherited else 1
        return self._fit(graph, settings, inherited, seed, self.scorer, rounds, TOLERANCE)

    def finish(self, graph: Graph, settings: Settings, weights: Weights, seed: int) -> Weights:
        """On all rows, as far as the slopes of one tree fit in memory."""
        scorer = self._scorer(max(FITTED_ROWS, MOST_SLOPES // max(1, len(weights))))
        final = self._fit(graph, settings, weights, seed, scorer, _FINISHING_ROUNDS, TOLERANCE / 30)
        return final.weights if final.score < inf else weights

    def _fit(
        self,
        graph: Graph,
        settings: Settings,
        inherited: Sequence[Weight | None],
        seed: int,
        scorer: Scorer,
        rounds: int,
        tolerance: float,
    ) -> Fit:
        given = np.array(inherited, np.float64)
        program, weights = begin(graph, given, seed)
        steps = int(setting(settings, "steps"))
        trees = list(_trees(program))
        if self.has_classes and len(trees) > 1:
            steps = min(steps, 3)  # the others are about to move too
        score, rows = inf, scorer.rows
        with np.errstate(all="ignore"):
            values = values_of(program, weights, rows.blocks)
            for _ in range(rounds):
                summaries = []
                for output, own, tree in trees:
                    problem = scorer.problem(settings, values, output)
                    if not (fitted := fit(problem, tree, [weights[own]], steps, tolerance)):
                        return Fit(inf, np.nan_to_num(given).tolist())
                    weights[own], values[output] = fitted.weights, fitted.values
                    summaries.append(scorer.summary(settings, output, tree, fitted))
                before, score = score, scorer.score(scorer.loss(values), summaries)
                if abs(before - score) < score * tolerance / rows.total:
                    break
        given[program.weights["owner"]] = weights
        return Fit(score, given.tolist())

    def _scorer(self, most: int) -> Scorer:
        """For a sample of at most so many rows."""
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
        rows = Rows(x, blocks, np.ascontiguousarray(y, np.float32), present, float(present.sum()))
        return (ClassScorer if self.has_classes else TargetScorer)(rows, prepared.design_effect)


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
