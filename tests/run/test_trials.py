import numpy as np
import pandas as pd
import pytest

import ntc
from ntc.search.trial_log import is_logged

SUMS = """
start = sum(term{1..6}, w)
term = w * (x[0..2] -> (x | -x | tanh | square))
train scale = standard
"""
LAYERS = """
let width = 2 | 4
start = layer -> dense(outputs)
layer = dense(width) | dense(2 * width)
train lr = 0.01 | 0.02
train epochs = 1
"""


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(80, 3)), columns=list("abc"))
    return frame.assign(y=frame.a**2 + np.tanh(frame.b) + rng.normal(0, 0.1, 80))


def test_the_sample_grows_with_the_logarithm_of_the_search():
    counts = [sum(is_logged(number, 16) for number in range(2**power)) for power in (5, 6, 16)]
    assert counts == [32, 48, 16 * 13]
    assert not is_logged(0, 0)


def test_trees_are_sampled_and_the_best_are_there(table, tmp_path):
    run = ntc.search_grammar(SUMS, table, tmp_path / "run", evaluations=1000)
    trials = run.trials.set_index("number")
    assert 90 < len(trials) < 140 and trials.index.is_monotonic_increasing
    first, later = trials[trials.generation == 1], trials[trials.generation > 1]
    assert first.parent.isna().all() and (later.parent < later.index).all()
    terms = trials["site:term.x"].str.count(";") + 1
    assert (terms == trials["site:start.sum.count"].astype(int)).all()
    assert (trials.params == terms + 1).all()
    assert trials.score.min() == run.journal[-1]["score"]
    stored = pd.read_csv(tmp_path / "run" / "trials.csv")
    np.testing.assert_allclose(stored.score, trials.score)
    assert "'-x" in set(stored["site:term.x_1_or_x_2"].str[:3])  # no formula in a spreadsheet
    pd.testing.assert_frame_equal(ntc.open_run(tmp_path / "run").trials, run.trials)


@pytest.mark.parametrize("grammar", [SUMS, "sigma-pi"])
def test_trials_are_the_same_after_a_stop_and_on_two_workers(grammar, table, tmp_path):
    whole = ntc.search_grammar(grammar, table, evaluations=1300, jobs=2)
    ntc.search_grammar(grammar, table, tmp_path / "run", evaluations=402)
    resumed = ntc.resume_run(tmp_path / "run", table, evaluations=1300)
    pd.testing.assert_frame_equal(*(e.trials.drop(columns="seconds") for e in (whole, resumed)))
    assert whole.trials.parent.notna().any()


def test_every_network_is_there_with_its_options_as_written(table):
    run = ntc.search_grammar(LAYERS, table, evaluations=60, strategy="random")
    assert len(run.trials) == run.summary["trained"] == 6
    assert set(run.trials["site:layer"]) == {"dense(width)", "dense(2 * width)"}
    assert (run.trials.seconds > 0).all() and (run.trials.status == "trained").all()


def test_a_tree_that_was_given_up_has_no_score(table):
    trials = ntc.search_grammar(ntc.parse_grammar(SUMS), table, evaluations=3000).trials
    assert trials.score.max() < 10
    given_up = trials[trials.status == "given up"]
    assert len(given_up) > 5
    assert given_up.score.isna().all()
