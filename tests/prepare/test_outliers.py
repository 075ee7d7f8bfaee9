import numpy as np
import pytest

from ntc.prepare.outliers import outliers, stray_targets, wild_cells

TAILS = {
    "normal": lambda r, n: r.normal(50, 10, n),
    "incomes": lambda r, n: r.lognormal(10, 1.2, n),
    "counts": lambda r, n: r.negative_binomial(1, 0.1, n).astype(float),
    "rare counts": lambda r, n: r.poisson(0.2, n).astype(float),
    "pareto": lambda r, n: r.pareto(1.2, n),
    "student": lambda r, n: r.standard_t(3, n),
    "mostly zero": lambda r, n: r.lognormal(7, 1, n) * (r.random(n) < 0.05),
}


@pytest.mark.parametrize("rows", [30, 300, 3000])
@pytest.mark.parametrize("kind", TAILS)
def test_a_heavy_tail_is_seldom_taken_for_an_outlier(kind, rows):
    random = np.random.default_rng(0)
    assert sum(outliers(TAILS[kind](random, rows)).any() for _ in range(100)) <= 3


@pytest.mark.parametrize("rows", [20, 100, 3000])
@pytest.mark.parametrize("wild", [[-9999], [1e30], [5300], [-9999, 9999], [1e6, 3e4]])
def test_gross_values_are_found_beside_gaps(wild, rows):
    values = np.random.default_rng(0).normal(50, 10, rows)
    values[: len(wild)], values[-1] = wild, np.nan
    assert np.flatnonzero(outliers(values)).tolist() == list(range(len(wild)))


def test_a_code_that_recurs_is_found_in_ratings():
    values = np.random.default_rng(0).integers(1, 6, 400).astype(float)
    values[:10] = 999
    assert np.flatnonzero(outliers(values)).tolist() == list(range(10))


def test_large_values_that_another_column_explains_are_kept():
    random = np.random.default_rng(0)
    a, b, noise = random.normal(size=(3, 400))
    kind = random.integers(3, size=400).astype(float)
    kind[:4] = 3
    assert len(wild_cells([a, noise + 500 * (kind == 3)], [])) == 4
    assert wild_cells([a, noise + 500 * (kind == 3)], [kind]) == []
    assert wild_cells([a, b, noise + 500 * (a > np.sort(a)[-6])], []) == []
    a[7] = 200
    assert wild_cells([a, 3 * a + noise], []) == []


def test_a_code_across_a_row_does_not_explain_itself():
    a, y = np.random.default_rng(0).normal(size=(2, 100))
    a[5] = y[5] = -9999
    assert wild_cells([a, y], []) == [(5, 0), (5, 1)]


def test_a_target_somewhat_beyond_the_rest_is_judged_by_its_inputs():
    a, b, noise = np.random.default_rng(0).normal(size=(3, 300))
    y = 2 * a + b * b + 0.1 * noise
    y[0] = 22
    assert not outliers(y).any() and stray_targets(y, [a, b], []) == [0]


@pytest.mark.parametrize(
    "law",
    [
        lambda a, b, e: np.exp(a + 0.5 * e),
        lambda a, b, e: np.exp(1.5 * a) * np.exp(b),
        lambda a, b, e: a * b**3 + 0.01 * e,
        lambda a, b, e: 1 / (0.01 + a * a) + b,
        lambda a, b, e: a + e / np.abs(b) ** 0.3,
    ],
)
def test_real_extremes_are_seldom_strays(law):
    draws = np.random.default_rng(0).normal(size=(100, 3, 300))
    assert sum(bool(stray_targets(law(a, b, e), [a, b], [])) for a, b, e in draws) <= 3


@pytest.mark.parametrize("law", [lambda a, b, e: a + e / 2, lambda a, b, e: 2 * a * b + a + e / 2])
def test_a_target_eight_deviations_out_is_mostly_found(law):
    found = 0
    for a, b, e in np.random.default_rng(0).normal(size=(40, 3, 300)):
        y = law(a, b, e)
        y[0] = y.mean() + 8 * y.std()
        found += stray_targets(y, [a, b], []) == [0]
    assert found >= 32


@pytest.mark.parametrize("rows", [600, 40_000])
def test_an_input_may_hold_many_different_wild_values(rows):
    random = np.random.default_rng(0)
    kilos, y = random.normal(70, 10, rows), random.normal(size=rows)
    kilos[: rows // 30] *= 1000
    assert wild_cells([kilos, y], [], 1) == [(row, 0) for row in range(rows // 30)]
    assert wild_cells([y, kilos], [], 1) == []


def test_large_amounts_that_favour_a_class_are_kept():
    amounts, fraud = np.random.default_rng(0).normal(70, 10, 1000), np.zeros(1000)
    amounts[:30] *= 1000
    fraud[12:50] = 1
    assert wild_cells([amounts], [fraud], 1) == []


def test_the_top_of_a_resonance_is_kept():
    hertz = np.linspace(1, 100, 60)
    y = 1 / (0.01 + (hertz - hertz[30] - 0.05) ** 2)
    y += np.random.default_rng(0).normal(0, 0.02, 60)
    assert outliers(y).any() and wild_cells([hertz, y], [], 1) == []
    y[[5, 30]] = y[[30, 5]]
    assert wild_cells([hertz, y], [], 1) == [(5, 1)]
