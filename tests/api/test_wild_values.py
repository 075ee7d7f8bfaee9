import numpy as np
import pandas as pd
import pytest

import ntc
from ntc.emit import load_source

PLANE = 'start = sum(w * x["a"], w * x["b"], w)\n'
GUARDS = "train outliers = skip\ntrain extrapolation = bounded\n"


def table(rows=200, seed=0):
    random = np.random.default_rng(seed)
    a, b = random.normal(50, 10, rows), random.normal(size=rows)
    frame = pd.DataFrame({"a": a, "b": b, "y": 0.2 * a + b * b + random.normal(0, 0.1, rows)})
    return frame.assign(part=np.where(np.arange(rows) < 0.75 * rows, "train", "test"))


def search(data, grammar="sigma-pi", evaluations=300, **options):
    return ntc.search_grammar(grammar, data, target="y", evaluations=evaluations, jobs=1, **options)


def notes(run):
    return " ".join(run.summary["notes"])


@pytest.fixture(scope="module")
def clean():
    return search(table(), split="part")


@pytest.mark.parametrize(("column", "value"), [("a", 1e6), ("y", -9999), ("b", 250)])
def test_a_wild_training_cell_is_named_and_harms_no_model(clean, column, value, tmp_path):
    frame = table()
    frame.loc[3, column] = value
    frame.to_csv(tmp_path / "wild.csv", index=False)
    run = search(tmp_path / "wild.csv", split="part")
    assert f"line 5, column `{column}` ({value:.10g})" in notes(run)
    assert run.summary["test"]["nmse"] < 2 * clean.summary["test"]["nmse"]
    linear = [each.summary["baselines"]["linear"]["nmse"] for each in (run, clean)]
    assert linear[0] == pytest.approx(linear[1], rel=0.05)


def test_a_wild_test_cell_is_scored_and_leaves_the_model_alone(clean):
    frame = table()
    frame.loc[190, "y"] = -9999
    run = search(frame, split="part")
    assert run.model.source() == clean.model.source()
    assert run.summary["cases"] == 50 and run.summary["test"]["nmse"] > 0.9
    assert "row 190, column `y` (-9999)" in notes(run)
    assert "On the 49 test cases without a gross outlier, nmse is: model 0.00" in notes(run)
    assert "outlier" not in notes(clean)


def test_any_grammar_can_ask_for_the_guards_and_has_none_otherwise():
    frame = table().drop(columns="part")
    frame.loc[3, "y"] = -9999
    plain, guarded = (search(frame, ntc.parse_grammar(PLANE + s), 1, test=0) for s in ("", GUARDS))
    assert "outlier" not in notes(plain) and "Skipped 1 training case" in notes(guarded)
    assert abs(plain.model.predict([[1e6, 0]])) > 1e4 > 40 > guarded.model.predict([[1e6, 0]]) > 0
    with pytest.raises(ntc.InputError, match="`outliers` holds for a whole search"):
        search(frame, ntc.parse_grammar(PLANE + "train outliers = keep | skip"))


def test_skewed_inputs_give_sane_predictions():
    random = np.random.default_rng(0)
    x = random.lognormal(0, 1.5, (3300, 3))
    y = np.log(x[:, 0]) + np.sqrt(x[:, 1]) + random.normal(0, 0.3, len(x))
    predicted = ntc.GrammarRegressor(max_evaluations=500).fit(x[:300], y[:300]).predict(x[300:])
    assert np.mean((predicted - y[300:]) ** 2) < 0.5 * y[300:].var()
    assert np.abs(predicted - y[:300].mean()).max() < 1.5 * np.ptp(y[:300])


def test_an_exact_line_goes_on_for_some_way():
    x = np.random.default_rng(0).uniform(0, 10, (100, 2))
    model = ntc.GrammarRegressor(max_evaluations=50).fit(x, 3 * x[:, 0] - x[:, 1])
    assert model.predict([[25, 5], [-15, 5]]) == pytest.approx([70, -50], abs=0.01)
    assert model.predict([[1e9, 5]]) < 120


@pytest.mark.parametrize("classes", [False, True])
def test_every_export_has_the_bounds(classes):
    frame = table().rename(columns={"a": "a (mm)"}).drop(columns="part")
    frame["kind"] = np.where(frame.y > 11, "p", "q")
    frame["y"] = np.where(frame["a (mm)"] > 50, "high", "low") if classes else frame.y
    model = search(frame, evaluations=60).model
    edge = model.preparation.input_bounds.high[0]
    x = np.array([[edge, 0, "p"], [1e9, 0, "p"]], object)
    for target in ("numpy", "torch"):
        module = load_source(model.source(target))
        near, far = module.predict_proba(x) if classes else module.predict(x)
        assert near == pytest.approx(far)
    assert 'x["a (mm)"] = min(max(x["a (mm)"], ' in model.source("formula")
    if not classes:
        pytest.importorskip("onnxruntime")
        assert model.export("onnx")  # an export is compared with the model beyond the bounds too


def test_predict_remarks_on_rows_outside_the_range_beyond_chance(clean):
    def remarks(frame):
        return [note for note in ntc.predict_data(clean, frame).notes if "Outside" in note]

    fresh = table(3000, seed=1)
    assert (fresh.a > table().a.max()).any() and not remarks(fresh)
    [note] = remarks(fresh.assign(a=fresh.a * 25.4))
    assert "3,000 of 3,000 rows: `a` in 3,000 rows" in note and "`b`" not in note
    assert remarks(fresh.assign(a=fresh.a + 25))
    assert remarks(fresh[:1].assign(a=1270.0))


@pytest.mark.parametrize("name", ["parsimony", "shrinkage"])
def test_a_penalty_may_be_zero(name):
    grammar = ntc.parse_grammar(f"{PLANE}train {name} = 0")
    frame = table().drop(columns="part").eval("y = 2 * a - b")
    assert search(frame, grammar, 1).summary["test"]["nmse"] < 1e-9


def test_a_code_in_too_many_rows_to_skip_is_named(clean):
    frame = table()
    frame.loc[::8, "a"] = -999
    assert "far from all others: -999 in `a`" in notes(search(frame, evaluations=5, split="part"))
    assert "far from all others" not in notes(clean)
