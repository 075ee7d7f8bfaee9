import json
from functools import partial

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.linear_model import LinearRegression, LogisticRegressionCV, RidgeCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from ntc.data.loading import load_cases, load_dataset
from ntc.data.options import DataOptions
from ntc.data.prediction_table import prediction_table
from ntc.tasks.assessment import assess
from ntc.tasks.scoring import Answers, Decisions, Errors


def assess_linear(source, **options):
    dataset = load_dataset(source, DataOptions(**options))
    assessment = dataset.assess(dataset.task.linear_model(dataset.fitted), dataset.preparation)
    json.dumps(assessment, allow_nan=False)
    return dataset, assessment


@pytest.mark.parametrize("classes", [2, 4])
def test_classification_metrics_equal_scikit_learns(classes):
    random = np.random.default_rng(0)
    actual, counts = random.integers(classes, size=90), random.integers(1, 4, (90, classes))
    shares = counts / counts.sum(axis=1, keepdims=True)
    ours, chosen = Decisions(actual, shares, 1).metrics(), shares.argmax(axis=1)
    scores = shares[:, 1] if classes == 2 else shares
    assert ours["auc"] == pytest.approx(metrics.roc_auc_score(actual, scores, multi_class="ovr"))
    assert ours["log_loss"] == pytest.approx(metrics.log_loss(actual, shares))
    assert ours["balanced_accuracy"] == pytest.approx(
        metrics.balanced_accuracy_score(actual, chosen)
    )
    if classes == 2:
        assert ours["sensitivity"] == metrics.recall_score(actual, chosen)
        assert ours["specificity"] == metrics.recall_score(actual, chosen, pos_label=0)


def test_undefined_metrics_are_none():
    constant = Errors(np.full((3, 1), 0.1), np.full((3, 1), 1.1)).metrics()
    assert (constant["nmse"], constant["rmse"]) == (None, pytest.approx(1))
    assert set(Errors(np.eye(2), np.full((2, 2), np.nan)).metrics().values()) == {None}
    one_class = Decisions(np.zeros(3, dtype=int), np.full((3, 2), 0.5), 1).metrics()
    assert one_class["auc"] is one_class["sensitivity"] is None


def test_a_line_is_fitted_by_least_squares():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 3))).cumsum(axis=1)
    dataset, assessment = assess_linear(frame)
    seen = frame.drop(index=dataset.test.ids).to_numpy()
    peer = LinearRegression().fit(seen[:, :2], seen[:, 2]).score(dataset.test.x, dataset.test.y)
    assert assessment["test"]["nmse"] == pytest.approx(1 - peer)
    low, high = assessment["intervals"]["nmse"]
    assert low < assessment["test"]["nmse"] < high
    assert assess_linear(frame, test=0)[1]["test"] == {}


@pytest.mark.parametrize("inputs", [3, 80])
def test_the_linear_baseline_matches_a_cross_validated_ridge(inputs):
    random = np.random.default_rng(0)
    x = random.normal(size=(600, inputs))
    y = x.mean(axis=1) * inputs**0.5 + 1.5 * random.normal(size=600)
    frame = pd.DataFrame(x).add_prefix("x").assign(y=y, part=["train"] * 100 + ["test"] * 500)
    found = assess_linear(frame, target="y", split="part")[1]["baselines"]["linear"]["nmse"]
    peer = RidgeCV(np.logspace(-3, 4, 30)).fit(x[:100], y[:100]).score(x[100:], y[100:])
    assert found == pytest.approx(1 - peer, rel=0.05)


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize(("classes", "inputs"), [(2, 40), (4, 5)])
def test_the_linear_baseline_matches_a_cross_validated_logistic_model(classes, inputs):
    random = np.random.default_rng(0)
    y = np.arange(600) % classes
    x = 2 / inputs**0.5 * random.normal(size=(classes, inputs))[y]
    x = (x + random.normal(size=x.shape)) * np.arange(1, inputs + 1) + 50
    frame = pd.DataFrame(x).add_prefix("x").assign(y=y, part=["train"] * 200 + ["test"] * 400)
    dataset = load_dataset(frame, DataOptions(target="y", split="part", task="classification"))
    found = dataset.task.baselines(dataset.fitted, dataset.test)["linear"]
    peer = make_pipeline(StandardScaler(), LogisticRegressionCV(cv=3, scoring="neg_log_loss"))
    expected = metrics.log_loss(y[200:], peer.fit(x[:200], y[:200]).predict_proba(x[200:]))
    assert metrics.log_loss(y[200:], found) < 1.1 * expected


def test_a_classifier_stands_beside_the_majority():
    frame = pd.DataFrame({"a": np.arange(80.0), "y": ["ill"] * 20 + ["normal"] * 60})
    dataset = load_dataset(frame)
    model = dataset.task.model(lambda x: np.hstack([19.5 - x, x - 19.5]))
    assessment = dataset.assess(model, dataset.preparation)
    assert (assessment["test"]["accuracy"], assessment["positive"]) == (1, "ill")
    assert assessment["confusion"] == [[5, 0], [0, 15]]
    assert assessment["baselines"]["majority"]["accuracy"] == 0.75
    frame.loc[:9, "y"] = None
    cases = load_cases(frame, None, dataset.preparation)
    assert assess(dataset.task, dataset.task.predict(model, cases), cases)["cases"] == 70


def test_errors_by_step_come_from_rolling_origins():
    series = pd.Series(np.arange(120.0), pd.date_range("2000-01-01", periods=120, freq="MS"))
    _, assessment = assess_linear(series, lags=2, horizon=14)
    assert assessment["cases"] == 30 - 13
    assert assessment["steps"]["persistence"] == list(range(1, 15))
    assert assessment["steps"]["seasonal-naive"] == [12] * 12 + [24] * 2
    assert max(assessment["steps"]["model"]) < 1e-6


def test_bands_cover_a_random_walk():
    walk = pd.Series(np.random.default_rng(0).normal(size=6000).cumsum())
    dataset, assessment = assess_linear(walk, lags=1, horizon=4)
    widths = assessment["bands"]["half_widths"]
    assert np.ravel(widths) == pytest.approx(1.645 * np.sqrt([1, 2, 3, 4]), rel=0.1)
    assert assessment["bands"]["coverage"] == pytest.approx(0.9, abs=0.03)
    cases, flat = (
        load_cases(walk, None, dataset.preparation),
        dataset.task.model(lambda x: x),
    )
    predicted = dataset.task.predict(dataset.task.linear_model(dataset.fitted), cases)
    table = prediction_table(
        dataset.task.columns(predicted, cases, half_widths=widths, refitted=flat)
    )
    assert table.prediction.tail(4).tolist() == [walk.iloc[-1]] * 4
    assert (table.upper - table.prediction).tail(4).tolist() == pytest.approx(np.ravel(widths))


def test_a_perfect_accuracy_is_no_certainty():
    x = np.r_[np.linspace(-2, -1, 40), np.linspace(1, 2, 40)]
    dataset = load_dataset(pd.DataFrame({"x": x, "y": np.where(x > 0, "yes", "no")}))
    model = dataset.task.model(lambda x: np.hstack([-x, x]))
    assessment = dataset.assess(model, dataset.preparation)
    assert assessment["test"]["accuracy"] == 1 and assessment["cases"] == 20
    assert assessment["intervals"]["accuracy"] == pytest.approx([0.8389, 1], abs=1e-4)


@pytest.mark.parametrize("kind", ["numbers", "two classes", "classes", "labels"])
def test_a_row_of_weights_scores_as_the_resample_that_it_counts(kind):
    rng = np.random.default_rng(0)
    gaps = np.where(rng.random((12, 3, 2)) < 0.2, np.nan, 0)
    shares = rng.dirichlet([1, 1, 1], 12).round(1)  # with ties
    compare, actual, predicted = {
        "numbers": (Errors, 1e6 + rng.normal(size=(12, 3, 2)) + gaps, np.full((12, 3, 2), 1e6)),
        "two classes": (partial(Decisions, positive=1), np.arange(12) // 10, shares[:, :2]),
        "classes": (partial(Decisions, positive=1), np.arange(12) // 5, shares),
        "labels": (Answers, rng.integers(2, size=(12, 3)) + gaps[..., 0], shares),
    }[kind]
    resamples = rng.integers(12, size=(40, 12))
    times = np.array([np.bincount(rows, minlength=12) for rows in resamples])
    together = compare(actual, predicted, row_weights=times)
    alone = [compare(actual[rows], predicted[rows]).metrics() for rows in resamples]
    for name in together.names:
        expected = np.array([each[name] for each in alone], float)
        assert together.value(name) == pytest.approx(expected, nan_ok=True)
