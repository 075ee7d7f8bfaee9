import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import ntc
from ntc.emit import load_source


@parametrize_with_checks(
    [
        ntc.GrammarRegressor(max_evaluations=20),
        ntc.GrammarClassifier(max_evaluations=20),
    ],
    expected_failed_checks=lambda _: {
        "check_sample_weight_equivalence_on_dense_data": "a repeated row changes splits and ranks"
    },
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_names_and_text_columns_are_kept_through_a_pickle(table_file):
    frame = pd.read_csv(table_file).assign(kind=["p", "q"] * 100)
    x, y = frame[["a", "kind"]], (frame.a + 3 * (frame.kind == "q")).rename("load")
    model = pickle.loads(pickle.dumps(ntc.GrammarRegressor(max_evaluations=50).fit(x, y)))
    assert model.score(x, y) > 0.999
    assert model.source("formula").splitlines()[-1].startswith("load = ")
    np.testing.assert_array_equal(load_source(model.source("numpy")).predict(x), model.predict(x))


def test_a_pipeline_cross_validates(table_file):
    frame = pd.read_csv(table_file)
    pipeline = make_pipeline(StandardScaler(), ntc.GrammarClassifier(max_evaluations=100))
    labels = np.where(frame.a > frame.b, "up", "down")
    assert cross_val_score(pipeline, frame[["a", "b", "c"]], labels, cv=3).min() > 0.9


def test_signals_get_the_signal_grammar():
    rng = np.random.default_rng(0)
    y = np.arange(40) % 2
    x = np.sin(np.arange(32) * (0.3 + y[:, None, None]) + rng.uniform(0, 6, (40, 1, 1)))
    model = ntc.GrammarClassifier(max_evaluations=1).fit(x, y)
    assert "conv" in model.model_.architecture
    assert model.score(x, y) > 0.9


def test_importing_is_silent_light_and_leaves_the_seeds_alone():
    script = """
import random, sys
state = random.getstate()
import ntc
assert not {"numpy", "lark", "torch"} & sys.modules.keys()
import numpy
drawn = numpy.random.get_state()[1].copy()
for name in ntc.__all__:
    getattr(ntc, name)
assert random.getstate() == state and (numpy.random.get_state()[1] == drawn).all()
"""
    done = subprocess.run([sys.executable, "-c", script], check=True, capture_output=True)
    assert done.stdout + done.stderr == b""


def test_numbered_categories_are_categories():
    x = pd.DataFrame({"site": pd.Categorical([1, 2, 3, 4] * 10)})
    y = np.tile([0.0, 5.0, -3.0, 2.0], 10)
    model = ntc.GrammarRegressor(max_evaluations=20).fit(x, y)
    assert model.model_.preparation.inputs[0].categories == ("1", "2", "3", "4")
    np.testing.assert_allclose(model.predict(x), y, atol=0.05)


def test_numbers_that_are_spelled_as_text_are_read_by_fit_and_predict():
    x = pd.DataFrame({"price": [f"{1000 + 7 * at:,}" for at in range(20)]})
    model = ntc.GrammarRegressor(max_evaluations=30).fit(x, np.arange(20.0))
    np.testing.assert_allclose(model.predict(x), np.arange(20.0), atol=0.01)


@pytest.mark.parametrize("kind", ["datetime64[D]", "datetime64[ns]", "timedelta64[s]"])
def test_dates_and_durations_are_labels(kind):
    x = np.linspace(-1, 1, 40)[:, None]
    labels = (x[:, 0] > 0).astype(int).astype(kind)
    predicted = ntc.GrammarClassifier(max_evaluations=30).fit(x, labels).predict(x[[0, -1]])
    assert predicted.dtype == kind and (predicted == labels[[0, -1]]).all()


def test_a_table_may_come_as_any_types_or_as_lists():
    words, flags = np.resize(["01", "u", "v"], 60), np.arange(60) % 4 == 0
    x = pd.DataFrame({0: words, 1: flags, 2: np.resize(["$1,200", "5", "NA", "7", "9"], 60)})
    y = 3.0 * (words == "01") + 5 * flags
    fitted = ntc.GrammarRegressor(max_evaluations=200).fit(x, y)
    respelled = x.replace("01", 1).replace("NA", None)
    for given in (x, x.convert_dtypes(), x.astype(str), respelled.to_numpy().tolist()):
        np.testing.assert_allclose(fitted.predict(given), y, atol=0.01)
