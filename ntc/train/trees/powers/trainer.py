"""Trains trees under `train fit = law`, and scores them by the length of their description."""

from collections.abc import Sequence
from math import ceil, exp, inf, log
from random import Random
from typing import NamedTuple

import numpy as np

from ntc.ir import Graph, GraphBuilder, Weight, Weights
from ntc.ops import CONCAT
from ntc.ops.settings import Settings, setting
from ntc.prepare.prepared import Prepared
from ntc.tasks.losses import LOSSES
from ntc.train.noise import Noise
from ntc.train.simd.blocks import count_blocks, to_blocks
from ntc.train.simd.jit import announcing
from ntc.train.simd.lanes import LANES
from ntc.train.trainer import HOPELESS, Fit
from ntc.train.trees.constants import start_constants
from ntc.train.trees.fitting.kernel import MOST_PRICE
from ntc.train.trees.powers import kernel
from ntc.train.trees.powers.descent import (
    ALL,
    FEATURE_EXPONENTS,
    MONOMIALS,
    PLAIN,
    RELATIVE,
    STATE,
    Cases,
)
from ntc.train.trees.powers.form import FEATURE_EXPONENT, Columns, Form, form_of
from ntc.train.trees.powers.lengths import SIMPLE
from ntc.train.trees.powers.passes import LOG_OF_ZERO
from ntc.train.trees.powers.residuals import neighbours, shows_structure
from ntc.train.trees.powers.rounding import Prices

FEW_ROWS, MORE_ROWS, MOST_ROWS = 128, 1024, 16384
STARTS, ARGUMENT_PARTS, MOST_STARTS = 8, 2, 60
"""For each product with fresh weights. One under a function counts as so many more."""
EXACT, ROUNDING = 1e-11, 1e-13
"""Errors count as none below these shares of the targets' variance, and of their square."""
TELLING_ROWS, CLOSE = 40, 1e-3
"""On fewer rows any errors look like noise, so they must also be below this share."""
MOST_EXPONENTS = 40
"""On a wide table, only about so many of a candidate's exponents may leave zero."""
NOISY = 0.25
"""Errors are mostly noise where the signs of neighbours' errors correlate less than this."""
DARING_SHARE, PLAIN_SHARE, REDRAWN_SHARE = 0.5, 0.4, 0.85
"""Of the candidates: those that round by chance,
those that begin with plain errors, and of those without fresh weights, those that get some."""
_RESOLUTION = 0.25  # nats: scores that are nearer tie, and the smaller or earlier tree wins
_FINISHING_STEPS = 30


class Verdict(NamedTuple):
    is_exact: bool
    is_complete: bool
    """Whether the errors look like noise."""
    numbers: int
    """How many weights are not simple."""


class LawTrainer:
    def __init__(self, prepared: Prepared) -> None:
        order = np.random.default_rng(0).permutation(len(prepared.targets))
        self._x = x = prepared.inputs[order].astype(float)
        self._y = y = prepared.targets[order, 0].astype(float)
        shares = np.ones(len(y)) if prepared.row_weights is None else prepared.row_weights[order]
        self._rows, self._design_effect = min(len(y), MOST_ROWS), prepared.design_effect
        noise = Noise.of(LOSSES["auto"], prepared)

        logarithms = np.ma.log(abs(x))
        sizes, spreads = logarithms.mean(axis=0).filled(0), logarithms.std(axis=0).filled(0)
        self._breadth = float(np.clip(spreads.max() - 0.5, 0, 4))
        has_zeros, has_negatives = np.array([(x == 0).any(0), (x < 0).any(0)])
        self._columns = Columns(sizes.tolist(), has_zeros.tolist(), has_negatives.tolist())
        features = np.stack([(logarithms - sizes).filled(LOG_OF_ZERO), np.copysign(1, x)], axis=2)
        features = features.reshape(len(x), -1)

        unit, floor = float(np.sqrt(np.mean(y**2))) or 1.0, float(noise.floor[0])
        mean_square = np.average((y / unit) ** 2, weights=shares) or 1.0
        roots, inverse = np.sqrt(shares, dtype=float), unit / (abs(y) + floor)
        factors = roots / np.sqrt(mean_square), roots, roots * inverse
        targets = np.column_stack([y / unit, *factors, inverse])
        self._cases = Cases(to_blocks(features), to_blocks(targets), log(unit), floor / unit)
        self._cases.y[-1, 1:-1, (len(y) - 1) % LANES + 1 :] = 0
        pairs = neighbours(x[: self._rows])
        self._pairs = self._cases._replace(
            x=to_blocks(features, order=pairs), y=to_blocks(targets, order=pairs)
        )

        variances = np.array([mean_square * unit**2, noise.factor[0] ** 2])
        plain = np.average((y - np.average(y, weights=shares)) ** 2, weights=shares)
        least = ROUNDING * np.median(shares * y**2)
        self._exact = max(EXACT * min(plain, noise.variance), least) or EXACT * variances[PLAIN]
        feature_nats, number_nats = log(x.shape[1]) + 0.5, 2 + log(self._rows) / 2
        self._prices = Prices(feature_nats, number_nats, self._exact / variances, variances)
        self._load_kernel()

    def _load_kernel(self) -> None:
        """Now, so that compiling is not charged to the first candidate of a timed search."""
        builder = GraphBuilder(self._x.shape[1:])
        graph = builder.finish(builder.merge(CONCAT, (builder.weight(),)))
        message = "Compiling the kernel for laws. That takes some seconds, once on this machine."
        self._kernel = kernel.fit
        with announcing(kernel.fit, message):
            self.train(graph, {}, [None], 0)
        self._kernel = kernel.fit.get_overload(kernel.fit.signatures[0])

    def train(
        self,
        graph: Graph,
        settings: Settings,
        inherited: Sequence[Weight | None],
        seed: int,
        give_up_above: float = inf,
    ) -> Fit:
        form, offsets = form_of(graph, self._columns)
        weights, chance = np.array(inherited, float) + offsets, Random(seed)
        _refresh(form, weights, chance)
        fresh = set(form.roles["node"][np.isnan(weights)].tolist())
        parts = len(fresh) + form.nodes["is_argument"][[*fresh]].sum() * ARGUMENT_PARTS
        starts = int(min(1 + STARTS * parts, MOST_STARTS))
        if graph.constants:
            start_constants(graph, weights, seed)
        few = FEW_ROWS * ceil(min(len(weights), 2 * MOST_EXPONENTS) / MOST_EXPONENTS or 1)
        plan = self._plan(settings)._replace(
            few_rows=min(few, self._rows),
            starts=starts,
            freed=chance.choice((MONOMIALS, FEATURE_EXPONENTS)),
            daring=float(chance.random() < DARING_SHARE),
        )
        errors = PLAIN if chance.random() < PLAIN_SHARE else RELATIVE
        variance, nats = self._fit(form, weights, settings, plan, errors, seed, give_up_above)
        return Fit(self._score(variance, nats), (weights - offsets).tolist())

    def finish(self, graph: Graph, settings: Settings, weights: Weights, seed: int) -> Weights:
        """Fit the weights that are not simple, on all rows."""
        form, offsets = form_of(graph, self._columns)
        fitted = np.array(weights, float) + offsets
        plan = self._plan(settings)._replace(all_rows=len(self._y), steps=_FINISHING_STEPS)
        self._fit(form, fitted, settings, plan)
        return (fitted - offsets).tolist()

    def exact_score(self, settings: Settings) -> float:
        return self._exact

    def verdict(self, graph: Graph, settings: Settings, weights: Weights) -> Verdict:
        form, offsets = form_of(graph, self._columns)
        fitted = np.array(weights, float) + offsets
        misses = np.empty((count_blocks(self._rows), LANES), np.float32)
        plan = self._plan(settings)._replace(steps=0)
        variance, _ = self._fit(form, fitted, settings, plan, misses=misses)
        is_simple = (SIMPLE[form.roles["kind"], :, 0] == fitted[:, None]).any(axis=1) | (
            fitted == 0
        )
        is_exact, rows = variance < 1.01 * self._exact, slice(self._rows)
        can_tell = self._rows >= TELLING_ROWS or variance < CLOSE / EXACT * self._exact
        is_complete = is_exact or (
            can_tell and not shows_structure(self._x[rows], misses.ravel()[rows])
        )
        return Verdict(is_exact, is_complete, int(np.sum(~is_simple)))

    def _plan(self, settings: Settings) -> kernel.Plan:
        rows, steps = self._rows, int(setting(settings, "steps"))
        may_change = setting(settings, "loss") == "auto"
        more = min(MORE_ROWS, rows)
        return kernel.Plan(rows, more, rows, 0, steps, ALL, may_change, 0.0, self._breadth, NOISY)

    def _fit(
        self,
        form: Form,
        weights: np.ndarray,
        settings: Settings,
        plan: kernel.Plan,
        errors: int = PLAIN,
        seed: int = 0,
        bar: float = inf,
        misses: np.ndarray = np.empty((0, LANES), np.float32),  # noqa: B008
    ) -> tuple[float, float]:
        if not plan.may_change_errors:
            errors = RELATIVE if setting(settings, "loss") == "relative" else PLAIN
        state = np.array([(errors, 0, 0, [seed % 2**64])], STATE)
        cases = self._cases, self._pairs
        return self._kernel(form, weights, *cases, state, self._prices, plan, bar, misses)

    def _score(self, variance: float, nats: float) -> float:
        """The variance of errors that alone would take as long to describe."""
        if not variance < HOPELESS:
            return variance if variance == HOPELESS else inf
        price, step = min(2 * nats * self._design_effect / self._rows, MOST_PRICE), 2 * _RESOLUTION
        return exp(ceil((log(variance) + price) * self._rows / step) * step / self._rows)


def _refresh(form: Form, weights: np.ndarray, chance: Random) -> None:
    """Choose the weights that are drawn anew, and those that stay zero."""
    roles = form.roles
    if len(weights) > MOST_EXPONENTS:  # unlike a 1 in `stays_zero`, a 2 allows negative starts
        is_exponent = roles["kind"] == FEATURE_EXPONENT
        draws = np.random.default_rng(chance.getrandbits(32)).random(len(weights))
        is_left = is_exponent & (draws * is_exponent.sum() > MOST_EXPONENTS)
        roles["stays_zero"][is_left & (roles["stays_zero"] == 0)] = 2
    if np.isnan(weights).any() or not len(weights) or chance.random() > REDRAWN_SHARE:
        return
    is_redrawn = roles["node"] == chance.choice(roles["node"].tolist())
    if chance.random() < 0.5:  # how the products combine, and not which features they have
        is_redrawn = roles["kind"] != FEATURE_EXPONENT
        for node in set(roles["node"][~is_redrawn].tolist()):
            own = (roles["node"] == node) & ~is_redrawn & (roles["is_named"] == 0)
            if not form.nodes["is_outer"][node] and (largest := abs(weights[own]).max(initial=0)):
                weights[own] = np.rint(weights[own] / largest * chance.choice((1, 1, 2, -1, -2)))
    weights[is_redrawn & (roles["is_named"] == 0)] = np.nan
