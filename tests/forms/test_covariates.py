"""A second input: the columns of the labels' table."""

from random import Random

import numpy as np
import pandas as pd
import pytest
import torch
import wfdb

from ntc.api.architectures import bind, check, derive, load_architecture
from ntc.api.predictions import predict_data
from ntc.api.runs import train_architecture
from ntc.data.loading import load_cases, load_dataset
from ntc.data.options import DataOptions
from ntc.diagnostics import GrammarError, InputError
from ntc.prepare.source import load_source
from ntc.run.run import open_run
from ntc.space.match.matching import match_graph

NETWORK = """
start  = avgpool(2) -> committee(member{2})
member = random_flip -> random_shift(0.2) -> conv(4, 5) -> batchnorm -> relu
      -> concat(global_max, covariates) -> dense(12) -> relu -> dense(outputs)
train scale = case
train updates = 250
train lr = 0.02
"""


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """The label is whether a spike goes with old age: neither tells anything by itself."""
    folder, rng = tmp_path_factory.mktemp("study"), np.random.default_rng(0)
    x, (spiked, old) = rng.normal(size=(320, 1, 32)), rng.random((2, 320)) < 0.5
    x[spiked, 0, 10:12] += 12
    table = pd.DataFrame(
        {
            "sick": np.where(spiked == old, "yes", "no"),
            "age": 30 + 40 * old + rng.integers(-8, 8, 320),
            "ward": rng.choice(["east", "west", None], 320),
            "dose": np.where(rng.random(320) < 0.1, np.nan, rng.normal(5000, 900, 320)),
        }
    )
    np.save(folder / "x.npy", x)
    table.to_csv(folder / "labels.csv", index=False)
    return folder, x, table


def options(study, inputs="age,ward,dose", **more):
    return {"labels": study[0] / "labels.csv", "inputs": inputs, **more}


@pytest.fixture(scope="module")
def run(study):
    train_architecture(NETWORK, study[0] / "x.npy", study[0] / "run", **options(study))
    return open_run(study[0] / "run")


def test_a_label_of_signal_and_covariate_together_is_learned(run):
    assert run.summary["test"]["accuracy"] >= 0.95


def test_every_way_to_predict_agrees(run, study, tmp_path):
    folder, x, table = study
    expected = run.model.predict_proba(x, table[["dose", "ward", "age"]])
    rows = table[["age", "ward", "dose"]].to_numpy().tolist()
    for source in ((folder / "run" / "model.py").read_text(), run.model.source("torch")):
        assert load_source(source).predict_proba(x, rows) == pytest.approx(expected, abs=1e-4)
    table[["ward", "dose", "age"]].to_csv(tmp_path / "new.csv", index=False)
    predictions = predict_data(run, folder / "x.npy", labels=tmp_path / "new.csv")
    assert predictions.table.p_yes.to_numpy() == pytest.approx(expected[:, 1])
    assert not predictions.metrics["test"]

    session = pytest.importorskip("onnxruntime").InferenceSession(run.model.export("onnx"))
    encoded = np.column_stack([table.age, table.ward == "east", table.ward == "west", table.dose])
    [found] = session.run(None, {"x": np.float32(x), "covariates": np.float32(encoded)})
    whole = table.dose.notna()
    assert found[whole] == pytest.approx(expected[whole], abs=1e-4)
    assert np.isnan(found[~whole]).all()


def test_predicting_without_them_is_refused(run, study, tmp_path):
    folder, x, table = study
    with pytest.raises(InputError, match=r"give the covariates too.*'age', 'ward', 'dose'"):
        run.model.predict(x)
    with pytest.raises(InputError, match="1 rows of covariates for 320 cases"):
        run.model.predict(x, table[:1])
    with pytest.raises(InputError, match="give --labels"):
        predict_data(run, folder / "x.npy")
    table.drop(columns="age").to_csv(tmp_path / "few.csv", index=False)
    with pytest.raises(InputError, match="lacks `age`"):
        predict_data(run, folder / "x.npy", labels=tmp_path / "few.csv")


def test_they_are_filled_and_scaled_across_the_fitted_cases(study):
    dataset = load_dataset(study[0] / "x.npy", DataOptions(**options(study, categories="sick")))
    prepared = dataset.prepare("case")
    table, ids = study[2], np.append(dataset.train.ids, dataset.valid.ids)
    numbers = table.iloc[ids][["age", "dose"]]
    numbers = numbers.fillna(numbers.median())
    found = np.vstack([prepared.train.covariates, prepared.valid.covariates])
    scaled = ((numbers - numbers.mean()) / numbers.std(ddof=0)).to_numpy()
    assert found[:, [0, 3]] == pytest.approx(scaled, abs=1e-5)
    assert found[:, 2].tolist() == (table.ward.iloc[ids] == "west").tolist()
    assert (
        dataset.digest
        != load_dataset(study[0] / "x.npy", DataOptions(**options(study, "age"))).digest
    )


def test_a_constant_one_is_left_out_and_one_that_gives_the_target_is_named(study, tmp_path):
    table = study[2].assign(site=7, treated=1 * (study[2].sick == "yes"))
    table.to_csv(labels := tmp_path / "labels.csv", index=False)
    given = DataOptions(labels=labels, target="sick", inputs="site,ward,treated")
    dataset = load_dataset(study[0] / "x.npy", given)
    assert list(map(str, dataset.signature.covariates)) == ["ward=east", "ward=west", "treated"]
    assert dataset.prepare().train.covariates.shape[1] == 3
    assert "constant in the training rows: `site`" in " ".join(dataset.notes)
    assert "`treated` alone gives the target" in " ".join(dataset.notes)


def test_a_committee_may_mix_members_that_read_them_with_others(study):
    architecture = """
    start = committee(concat(global_max, covariates) -> ridge(2), global_max -> dense(2))
    train epochs = 1
    """
    _, x, table = study
    model = train_architecture(architecture, study[0] / "x.npy", **options(study)).model
    older = model.predict_proba(x, table.assign(age=90)) - model.predict_proba(x, table)
    assert np.abs(older).max() > 1e-4


def test_a_regression_and_its_linear_baseline_read_them(study):
    architecture = 'start = w * covariates["age"] + w + (global_avg -> dense(1))'
    study[2].assign(days=365.0 * study[2].age).to_csv(labels := study[0] / "days.csv", index=False)
    run = train_architecture(architecture, study[0] / "x.npy", labels=labels, inputs="age")
    assert run.summary["test"]["nmse"] < 0.05
    assert run.summary["baselines"]["linear"]["nmse"] < 1e-9


def test_each_window_of_a_record_has_its_row(tmp_path):
    rng = np.random.default_rng(0)
    for at in range(8):
        signal = rng.normal(size=(40, 1))
        wfdb.wrsamp(f"r{at}", 10, ["mV"], ["I"], signal, fmt=["16"], write_dir=str(tmp_path))
    table = pd.DataFrame({"record": [f"r{at}" for at in range(8)], "kind": list("ab") * 4})
    table.assign(age=range(50, 58))[::-1].to_csv(labels := tmp_path / "labels.csv", index=False)
    given = DataOptions(labels=labels, inputs="age", window="0:20", stride=20)
    preparation = load_dataset(tmp_path, given).preparation
    assert preparation.targets == ("kind",)
    table.assign(AGE=range(60, 68))[["AGE", "record"]][1:].to_csv(labels, index=False)
    cases = load_cases(tmp_path, DataOptions(labels=labels), preparation)
    assert cases.covariates.x[:, 0].tolist() == np.repeat(range(61, 68), 2).tolist()
    assert "Skipped 1 record" in cases.notes[0]


@pytest.mark.parametrize(
    ("given", "words"),
    [({"inputs": "sick", "target": "sick"}, "names the target"), ({"labels": None}, "--labels")],
)
def test_wrong_columns_are_refused(study, given, words):
    with pytest.raises(InputError, match=words):
        load_dataset(study[0] / "x.npy", DataOptions(**options(study, **given)))


@pytest.mark.parametrize(
    ("body", "shape", "place", "words"),
    [
        ("covariates", "1x8", "covariates", "has no covariates"),
        ("global_avg", "1x8+age", "start", "never reads them"),
        ('covariates["agee"]', "1x8+age", 'covariates["agee"]', "did you mean `age`"),
        ('covariates["sex"]', "1x8+sex=F,sex=M", 'covariates["sex"]', "sex=F, sex=M"),
        ("covariates[2]", "1x8+2", "covariates[2]", "positions here are 0 to 1"),
        ('covariates("age")', "1x8+age", 'covariates("age")', 'covariates["age"]'),
        ("covariates -> conv(2, 3)", "1x8+2", "conv(2, 3)", "needs a signal"),
    ],
)
def test_misuse_is_located(body, shape, place, words):
    with pytest.raises(GrammarError) as raised:
        check(f"start = concat({body}) -> dense(outputs)", shape)
    found = raised.value.diagnostics[0]
    assert found.span.text == place
    assert words in found.render()


CHOICES = """
start = concat(part{3}) -> dense(outputs)
part = conv(2, 3) -> concat(global_max, own) -> dense(2)
own = covariates | concat(covariates["age" | "dose"]) | covariates[0:2] | { c = covariates, c * c }
"""


def test_architectures_read_back_and_compile_without_data():
    shape, rng = "2x8+age,sex,dose", Random(0)
    space = bind(CHOICES, shape, 2)
    assert check(CHOICES).diagnostics == []
    for _ in range(6):
        drawn = space.derive(rng)
        read = load_architecture(space.architecture(drawn.derivation), shape, 2)
        assert read.graph.canonical_hash == drawn.graph.canonical_hash
        assert match_graph(space, read.graph).graph.canonical_hash == read.graph.canonical_hash
        assert read.module()(torch.ones(5, 2, 8), torch.ones(5, 3)).shape == (5, 2)
        source = load_source(read.source("numpy"))
        assert source.forward(np.ones((5, 2, 8)), np.ones((5, 3)), source.init()).shape == (5, 2)
    assert "covariates" in read.draw()


def test_signal_reads_them_only_where_there_are_any():
    assert not any("covariates" in each.text for each in derive("signal", "2x300", 2, 5))
    for count in (1, 40):
        assert {a.graph.covariates for a in derive("signal", f"2x300+{count}", 2, 5)} == {count}
