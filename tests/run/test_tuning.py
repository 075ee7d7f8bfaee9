import numpy as np
import pandas as pd
import pytest

import ntc
from ntc.diagnostics import InputError

LINE = "start = concat((w + sum((w * x[i-1]){i: inputs})){outputs})\ntrain scale = standard"
COMMITTEE = """
start = committee(rocket_features(40) -> ridge(outputs), net, net)
net = conv(4, 5) -> batchnorm -> relu -> global_max -> dense(outputs)
train updates = 40
"""
SLOPES = np.random.default_rng(0).normal(size=12)


def site(rows, seed, shift=0.0):
    chance = np.random.default_rng(seed)
    x = chance.normal(size=(rows, len(SLOPES))) + shift / 4
    table = pd.DataFrame(x).add_prefix("c")
    return table.assign(y=x @ SLOPES + shift + chance.normal(size=rows) / 2)


def labelled(table, names=("low", "mid", "high")):
    return table.assign(y=np.array(names)[np.digitize(table.y, [-1.5, 1.5])])


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    return ntc.train_architecture(LINE, site(400, 0), tmp_path_factory.mktemp("stored") / "run")


def test_a_tuned_tree_beats_the_stored_one_and_one_from_scratch(stored, tmp_path):
    before = {path: path.read_bytes() for path in stored.path.iterdir()}
    new = site(212, 1, shift=3).assign(part=["train"] * 12 + ["test"] * 200)
    ntc.train_architecture(stored.path, new[new.columns[::-1]], tmp_path / "tuned", split="part")
    tuned, test = ntc.open_run(tmp_path / "tuned"), new[12:]
    scratch = ntc.train_architecture(LINE, new, split="part").summary["test"]["rmse"]
    untuned = np.sqrt(np.mean((stored.model.predict(test) - test.y) ** 2))
    assert tuned.summary["baselines"]["stored"]["rmse"] == pytest.approx(untuned)
    assert tuned.summary["test"]["rmse"] < 0.6 * min(scratch, untuned)
    assert tuned.model.preparation.input_scaling == stored.model.preparation.input_scaling
    assert before == {path: path.read_bytes() for path in stored.path.iterdir()}
    with pytest.raises(InputError, match="fine-tuned run has no search"):
        ntc.resume_run(tuned.path, evaluations=5)


def test_a_law_on_raw_values_goes_on_from_its_weights():
    def pendulums(factor, rows):
        chance = np.random.default_rng(rows)
        length = chance.uniform(20, 900, rows)
        return pd.DataFrame(
            {"x": length, "y": factor * length**0.45 + chance.normal(size=rows) / 9}
        )

    run = ntc.train_architecture("start = w * x[0]^w\ntrain fit = law", pendulums(2, 200))
    assert ntc.fine_tune(run, pendulums(3, 24)).model.weights == pytest.approx([3, 0.45], rel=0.03)


def test_an_interval_has_one_width_where_the_noise_has_and_the_loss_is_auto():
    def line(slope, rows):
        chance = np.random.default_rng(rows)
        x = chance.uniform(1, 20, rows)
        return pd.DataFrame({"x": x, "y": slope * x + 5 + chance.normal(size=rows)})

    run = ntc.train_architecture("start = w * x[0] + w\ntrain loss = auto", line(2, 200))
    lower, upper = ntc.fine_tune(run, line(3, 300)).model.predict_interval(line(3, 20)[["x"]])
    np.testing.assert_allclose(upper - lower, np.mean(upper - lower))
    assert np.mean(upper - lower) == pytest.approx(2 * 1.645, rel=0.25)


def test_cases_that_the_stored_run_trained_on_are_never_scored(stored):
    tuned = ntc.fine_tune(stored, site(400, 0), seed=1)
    assert tuned.summary["cases"] < 45  # a quarter of a quarter is expected
    assert any("only the others are scored" in note for note in tuned.summary["notes"])
    assert ntc.predict_data(tuned, site(400, 0)).metrics["cases"] == tuned.summary["cases"]


def test_what_would_change_the_stored_run_is_refused(stored):
    with pytest.raises(InputError, match="never writes into"):
        ntc.fine_tune(stored, site(40, 1), stored.path / "inside")
    with pytest.raises(InputError, match="`scale` is fixed"):
        ntc.fine_tune(stored, site(40, 1), settings={"scale": "unit"})
    with pytest.raises(InputError, match="lacks `c3`"):
        ntc.fine_tune(stored, site(40, 1).drop(columns="c3"))
    with pytest.raises(InputError, match="no targets"):
        ntc.fine_tune(stored, site(40, 1).drop(columns="y"))


def test_classes_may_be_renamed_or_absent_but_not_new():
    run = ntc.train_architecture(LINE, labelled(site(300, 0)))
    renamed = labelled(site(200, 1), ("low", "mid", "top"))
    with pytest.raises(InputError, match="no class `top`"):
        ntc.fine_tune(run, renamed)
    tuned = ntc.fine_tune(run, renamed, classes=["low", "mid", "high=top"])
    assert tuned.summary["classes"]["high"]["sensitivity"] > 0.7
    fewer = ntc.fine_tune(run, renamed[renamed.y != "top"])
    assert fewer.model.preparation.labels == run.model.preparation.labels
    assert any("No new training case is of `high`" in note for note in fewer.summary["notes"])


def test_a_forecast_keeps_its_lags_and_follows_a_new_level():
    def series(level, rows):
        noise = np.random.default_rng(rows).normal(size=rows)
        return pd.DataFrame({"y": level + np.convolve(noise, [1, 0.5], "same")})

    run = ntc.train_architecture(LINE, series(0, 300), lags=2, horizon=2)
    summary = ntc.fine_tune(run, series(10, 80)).summary
    assert summary["test"]["rmse"] < summary["baselines"]["stored"]["rmse"] / 2


def test_a_committee_of_networks_and_fixed_filters_adapts(tmp_path):
    def waves(name, periods, count):
        chance, y = np.random.default_rng(count), np.arange(count) % 2
        angles = 2 * np.pi * np.arange(48) / np.array(periods)[y, None]
        x = np.sin(angles + 6 * chance.random((count, 1))) + chance.normal(size=(count, 48)) / 4
        x, cut = x[:, None], count // 2
        np.savez(tmp_path / name, x_train=x[:cut], y_train=y[:cut], x_test=x[cut:], y_test=y[cut:])
        return tmp_path / name

    run = ntc.train_architecture(COMMITTEE, waves("old.npz", (4, 9), 80))
    summary = ntc.fine_tune(run, waves("new.npz", (9, 20), 60)).summary
    assert summary["cases"] == 30
    assert summary["baselines"]["stored"]["accuracy"] < 0.7 < summary["test"]["accuracy"]
    assert summary["baselines"]["features"]["accuracy"] > 0.9
