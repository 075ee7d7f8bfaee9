import pickle

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from sklearn.metrics import precision_recall_fscore_support

import ntc
from ntc import estimators
from ntc.cli.app import app
from ntc.emit import load_source
from ntc.run.selection.calibration import _left_out, _ridges
from ntc.tasks.class_scores import _share

LINE = "start = sum((w * x[i-1]){i: inputs}, w)\ntrain scale = standard"
NETWORK = "start = ridge(outputs)"


def table(rows=600, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"a": rng.normal(50, 10, rows), "b": rng.normal(size=rows)})
    frame["kind"] = rng.choice(["p", "q", "r"], rows)
    frame["y"] = 0.3 * frame.a + frame.kind.map({"p": 2, "q": -2, "r": 0}) + rng.normal(size=rows)
    return frame


def by_name(model):
    return {effect.name: effect for effect in model.effects}


def slope(effect, output=0):
    return np.polyfit(effect.values, effect.curves[output].mean, 1)[0]


@pytest.fixture(scope="module")
def line(tmp_path_factory):
    frame = table()
    frame.loc[::50, "b"] = np.nan
    return ntc.train_architecture(LINE, frame, tmp_path_factory.mktemp("line") / "run")


def test_effects_are_by_column_in_the_datas_units_and_are_stored(line):
    model = ntc.open_run(line.path).model
    a, kind, b = model.effects
    assert model.effects == line.model.effects == pickle.loads(pickle.dumps(model)).effects
    assert slope(a) == pytest.approx(0.3, abs=0.02) and 20 < a.values[0] < a.values[-1] < 85
    assert kind.levels == ["q", "r", "p"]
    assert kind.curves[0].mean == pytest.approx([-2, 0, 2], abs=0.3)
    assert a.importance / kind.importance == pytest.approx(3 / np.sqrt(8 / 3), rel=0.15)
    assert b.importance < 0.03 and abs(b.gap) < 0.2 and a.gap is None
    assert line.summary["importances"] == model.importances


def test_an_interaction_counts_and_correlated_inputs_stay_together():
    a, b, c, d = np.random.default_rng(0).normal(size=(4, 1000))
    frame = pd.DataFrame({"a": a, "b": b, "c": c, "twin": c + 0.05 * d})
    frame["y"] = a * b + c + (c - frame.twin) ** 4
    text = "start = w * x[0] * x[1] + w * x[2] + (x[2] - x[3])^4"
    model = ntc.train_architecture(text, frame).model
    assert abs(slope(by_name(model)["a"])) < 0.2  # its mean effect is none
    shares = model.importances
    assert [shares[name] for name in "abc"] == pytest.approx([1 / 3] * 3, abs=0.08)
    assert shares["twin"] < 0.06  # shuffling it would make it the most important by far


def test_many_columns_all_get_an_importance():
    x = np.random.default_rng(0).normal(size=(300, 70))
    frame = pd.DataFrame(x).add_prefix("c").assign(y=5 * x[:, 69] + 0.1 * x.sum(axis=1))
    effects = ntc.train_architecture(NETWORK, frame).model.effects
    assert effects[0].name == "c69" and sum(bool(each.curves) for each in effects) == 48
    assert [each.importance for each in effects[1:]] == pytest.approx([0.1 / 12] * 69, rel=0.6)


def test_classes_have_effects_on_their_probabilities_and_scores_of_their_own():
    frame = table()
    frame["y"] = np.array(["low", "mid", "top"])[np.digitize(frame.y, [13, 17])]
    run = ntc.train_architecture(NETWORK, frame)
    a = by_name(run.model)["a"]
    assert [curve.output for curve in a.curves] == ["low", "mid", "top"]
    assert np.ptp(a.curves[2].mean) == pytest.approx(1, abs=0.25) and slope(a, 0) < 0 < slope(a, 2)
    cases = run.test_cases
    expected = precision_recall_fscore_support(cases.actual, run.model.task.decide(cases.predicted))
    for at, own in enumerate(run.summary["classes"].values()):
        found = own["precision"], own["sensitivity"], own["cases"]
        assert found == pytest.approx([expected[each][at] for each in (0, 1, 3)])
    with pytest.raises(ntc.InputError, match="only regressions"):
        ntc.predict_data(run, frame, bands=True)


def test_a_forecast_has_an_effect_for_each_lag():
    rng = np.random.default_rng(0)
    price = rng.normal(size=300)
    frame = pd.DataFrame({"price": price, "sales": 9 - 2 * np.roll(price, 2) + rng.random(300) / 9})
    model = ntc.train_architecture(LINE, frame, lags=2, inputs="price", target="sales").model
    assert model.effects[0].name == "price[t-2]" and model.importances["price"] > 0.95
    assert slope(model.effects[0]) == pytest.approx(-2, abs=0.05)


def test_a_direct_forecasts_effects_are_in_the_datas_units():
    rng = np.random.default_rng(0)
    promo, days = rng.choice(["none", "tv"], 300), pd.date_range("2022-01-01", periods=300)
    sales = 500 + 80 * (promo == "tv") + rng.normal(0, 20, 300)
    frame = pd.DataFrame({"day": days, "promo": promo, "sales": sales})
    run = ntc.search_grammar("forecast", frame, horizon=2, known="promo", evaluations=60)
    effect = by_name(run.model)["promo[t]"]
    assert effect.levels == ["none", "tv"]
    assert effect.curves[0].mean == pytest.approx([-40, 40], abs=12)


def test_intervals_are_the_same_everywhere_and_columns_come_only_when_asked(line, tmp_path):
    later = table(3000, seed=1)
    lower, upper = line.model.predict_interval(later)
    covered = ((lower <= later.y) & (later.y <= upper)).mean()
    assert covered == pytest.approx(0.9, abs=0.04)  # the width rests on 450 rows
    standalone = load_source((line.path / "model.py").read_text())
    np.testing.assert_array_equal(standalone.predict_interval(later), (lower, upper))
    assert list(ntc.predict_data(line, later).table) == ["row", "prediction"]
    later.to_csv(file := tmp_path / "later.csv", index=False)
    arguments = ["predict", line.path, file, "--bands", "-o", tmp_path / "out.csv"]
    said = CliRunner().invoke(app, list(map(str, arguments))).output
    assert f"90% prediction intervals covered {covered:.0%}" in said
    written = pd.read_csv(tmp_path / "out.csv")
    np.testing.assert_allclose([written.lower, written.upper], (lower, upper), rtol=1e-6)
    assert line.summary["bands"]["checked"] == line.summary["cases"]


def test_the_test_rows_have_no_say_in_the_width():
    frame = table().assign(part=["train"] * 500 + ["test"] * 100)
    shifted = frame.assign(y=frame.y + 50 * (frame.part == "test"))
    for text in (LINE, NETWORK):
        plain, off = (
            ntc.train_architecture(text, own, split="part", target="y") for own in (frame, shifted)
        )
        assert plain.model.preparation.band == off.model.preparation.band
        assert plain.summary["bands"]["coverage"] > 0.8 and off.summary["bands"]["coverage"] == 0


def test_under_a_relative_loss_the_width_is_in_proportion():
    rng = np.random.default_rng(0)
    size = 10 ** rng.uniform(0, 4, 2000)
    frame = pd.DataFrame({"size": size, "y": 3 * size * np.exp(rng.normal(0, 0.1, 2000))})
    model = ntc.train_architecture("start = w * x[0]\ntrain loss = relative", frame).model
    lower, upper = model.predict_interval(frame)
    inside = (lower <= frame.y) & (frame.y <= upper)
    for rows in ((size > 10) & (size < 100), size > 1000):
        assert inside[rows].mean() == pytest.approx(0.9, abs=0.05)


def test_left_out_errors_are_those_of_fits_without_the_fold():
    rng = np.random.default_rng(0)
    x, y, folds = rng.normal(size=(40, 6)), rng.normal(size=40), np.arange(40) % 4

    def fitted(rows):
        return np.linalg.solve(x[rows].T @ x[rows] + 7 * np.eye(6), x[rows].T @ y[rows])

    def misses(rows):
        return y - x @ fitted(rows)

    expected = np.choose(folds, [misses(folds != fold) for fold in range(4)])
    slopes, errors = x[:, None], misses(slice(None))[:, None]
    ridges = _ridges(slopes, errors, fitted(slice(None)))
    assert ridges == pytest.approx([7] * 6)
    found, freedom = _left_out(slopes, errors, folds, 1.0, ridges)
    assert 4 < freedom < 5.5
    np.testing.assert_allclose(found[:, 0], expected, atol=1e-5)


def test_a_share_is_less_sure_where_groups_err_together():
    hits, ones = np.arange(200) < 160, np.ones(200)
    assert _share(hits, ones, np.arange(200)) == pytest.approx([0.8, 0.739, 0.850], abs=0.002)
    _, low, high = _share(hits, ones, np.arange(200) // 20)
    assert (low, high) == pytest.approx((0.49, 0.943), abs=0.002)  # as for 8 of 10
    assert _share(ones[:10] < 0, ones[:10], np.arange(10)) == pytest.approx([0, 0, 0.278], abs=1e-3)


def test_estimators_take_row_weights_and_groups(monkeypatch):
    datasets, search = [], estimators.search_grammar
    monkeypatch.setattr(
        estimators,
        "search_grammar",
        lambda grammar, data, **rest: datasets.append(data) or search(grammar, data, **rest),
    )
    frame = table()
    x, heavy, groups = frame[["b", "kind", "a"]], np.arange(600) % 2 == 0, np.arange(600) // 30
    y = frame.y + 10 * ~heavy
    model = ntc.GrammarRegressor(LINE).fit(x, y, np.where(heavy, 99, 1), [f"g{g}" for g in groups])
    assert np.mean(model.predict(x) - frame.y) == pytest.approx(0.1, abs=0.2)
    assert np.argsort(model.feature_importances_).tolist() == [0, 1, 2]
    lower, upper = model.predict_interval(x)
    assert np.mean(upper - lower) == pytest.approx(3.4, abs=0.6)
    train, valid = datasets[0].fitted
    assert not set(groups[train.ids]) & set(groups[valid.ids])
    folds = pd.Series(datasets[0].prepare().fold_order)
    assert (folds.groupby(groups[np.append(train.ids, valid.ids)]).nunique() == 1).all()
    for wrong, words in [
        (groups[1:], "one value"),
        (groups * 0, "one group"),
        ([None] * 600, "gap"),
    ]:
        with pytest.raises(ntc.InputError, match=words):
            model.fit(x, y, groups=wrong)


def test_a_class_without_weight_is_never_predicted():
    frame = table(90)
    model = ntc.GrammarClassifier(max_evaluations=5)
    model.fit(frame[["a", "y"]], frame.kind, sample_weight=frame.kind != "p")
    assert model.classes_.tolist() == ["p", "q", "r"]
    assert not model.predict_proba(frame[["a", "y"]])[:, 0].any()
