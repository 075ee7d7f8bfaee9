"""A grammar's default model, and a run that keeps to its time."""

import numpy as np
import pandas as pd
import pytest

import ntc
from ntc.grammar import parse_grammar
from ntc.ir import Signature
from ntc.run.selection.default import is_clearly_better, likeliest_candidate
from ntc.space import Space

PICKS = "start = (x[0:1] | x[1:2] @9 | x[2:3]) -> ridge(1)\ntrain default = likeliest"


def search(grammar, slopes, **options):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(100, 1)) + 0.3 * rng.normal(size=(100, 3))
    y = x @ slopes + 0.3 * rng.normal(size=100)
    table = pd.DataFrame(x, columns=list("abc")).assign(y=y)
    return ntc.search_grammar(parse_grammar(grammar), table, target="y", **options)


def test_the_likeliest_derivation_follows_weights_blocks():
    text = """start = dense(a) -> dense(b) -> dense(2..4) -> dense(1)
              let a = 5 | 6 @2  let b = 7 @3 | 8  weights b { a = 6 : 8 @4 }"""
    graph = likeliest_candidate(Space(parse_grammar(text), Signature((3,), 1))).graph
    assert graph.arguments[1:] == ((6,), (8,), (2,), (1,))


def test_a_likeliest_derivation_beyond_the_bounds_is_no_default():
    text = "start = dense(1 | 99 @9) -> dense(1)  require params <= 50"
    assert likeliest_candidate(Space(parse_grammar(text), Signature((3,), 1))) is None


@pytest.mark.parametrize(("slopes", "picked"), [((1, 0.9, 0), "x[1:2]"), ((1, 0, 0), "x[0:1]")])
def test_the_default_is_left_only_on_evidence(slopes, picked):
    run = search(PICKS, slopes, evaluations=100)
    assert picked in run.model.architecture
    assert any("default" in note for note in run.summary["notes"]) == (picked == "x[1:2]")


def test_a_group_is_one_piece_of_evidence():
    gains, groups = np.repeat([1.0, 1.0, -0.5], 20), np.arange(60) // 20
    assert is_clearly_better(-gains, np.zeros(60), None)
    assert not is_clearly_better(-gains, np.zeros(60), groups)


def test_time_ends_the_training_of_a_candidate_and_of_the_final_model():
    endless = "start = dense(4 | 5) -> dense(1)  train updates = 1_000_000_000"
    assert search(endless, (1, 0, 0), time=0.5).summary["stopped"] == "time"
