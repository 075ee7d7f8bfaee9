import numpy as np
import pytest
import torch
from sklearn.linear_model import Ridge, RidgeCV
from sklearn.preprocessing import StandardScaler

from ntc.train.networks import ridge as ridges
from ntc.train.networks.ridge import PENALTIES, ridge

SHAPES = pytest.mark.parametrize("shape", [(40, 7), (25, 60)], ids=["tall", "wide"])


@pytest.fixture(autouse=True)
def several_blocks(monkeypatch):
    monkeypatch.setattr(ridges, "VALUES_AT_ONCE", 100)


def problem(shape):
    rng = np.random.default_rng(0)
    causes = rng.normal(size=(shape[0], 3))
    x = causes @ rng.normal(size=(3, shape[1])) + rng.normal(size=shape)
    y = 5 + causes[:, :2] + 0.5 * rng.normal(size=(shape[0], 2))
    return 3 + x * rng.uniform(0.1, 9, shape[1]), y, rng.uniform(0.2, 3, shape[0])


@SHAPES
@pytest.mark.parametrize("is_weighted", [False, True])
def test_it_is_ridge_cv_and_its_unseen_rows_are_those_of_refitting(shape, is_weighted):
    x, y, counts = problem(shape)
    counts = counts if is_weighted else np.ones(len(x))
    found = ridge(*map(torch.tensor, (x, y, counts, counts)))
    z = StandardScaler().fit_transform(x, sample_weight=counts)
    expected = RidgeCV(np.multiply(PENALTIES, shape[1])).fit(z, y, counts)
    assert PENALTIES[0] < found.penalty < PENALTIES[-1]
    assert found.penalty * shape[1] == pytest.approx(expected.alpha_)
    np.testing.assert_allclose(x @ found.weight.numpy().T + found.bias.numpy(), expected.predict(z))
    for row in (0, 11, -1):
        others = [np.delete(each, row, axis=0) for each in (z, y, counts)]
        refitted = Ridge(expected.alpha_).fit(*others)
        np.testing.assert_allclose(found.unseen[row], refitted.predict(z)[row])


@SHAPES
def test_held_out_rows_choose_the_penalty_and_take_no_part_in_the_fit(shape):
    x, y, counts = problem(shape)
    is_held = np.arange(len(x)) < 10
    found = ridge(*map(torch.tensor, (x, y, counts * ~is_held, counts * is_held)))
    z = StandardScaler().fit(x[10:], sample_weight=counts[10:]).transform(x)
    fits = [Ridge(each * shape[1]).fit(z[10:], y[10:], counts[10:]) for each in PENALTIES]
    best = min(fits, key=lambda fit: (counts[:10] @ (fit.predict(z[:10]) - y[:10]) ** 2).sum())
    np.testing.assert_allclose(found.unseen[:10], best.predict(z[:10]))
    np.testing.assert_allclose(x @ found.weight.numpy().T + found.bias.numpy(), best.predict(z))


@SHAPES
def test_constant_features_give_the_mean(shape):
    _, y, counts = problem(shape)
    found = ridge(torch.full(shape, 0.1), *map(torch.tensor, (y, counts, counts)))
    assert not found.weight.any()
    np.testing.assert_allclose(found.bias, np.average(y, axis=0, weights=counts))
