"""The numbers that let a space fit its budget and its data."""

from dataclasses import replace
from random import Random

import numpy as np
import pandas as pd
import pytest

import ntc
from ntc.diagnostics import GrammarError, InputError
from ntc.grammar import load_grammar, parse_grammar
from ntc.ir import Signature
from ntc.ops import OPERATORS, Operator
from ntc.space import Space
from ntc.space.genes import BLANK
from ntc.space.survey import survey

WIDE = "start = dense(floor((max_params - 1) / 5)) -> dense(1)\nrequire params <= 101"
SIGNAL = Signature((1, 64), 1, cases=30, rate=62.5)


@pytest.mark.parametrize(
    ("bounds", "params"),
    [([], 101), (["params <= 501"], 501), (["params < 501"], 496), (["params >= 3"], 101)],
)
def test_widths_follow_the_bound_in_force(derived, bounds, params):
    assert derived(WIDE, bounds=bounds).graph.params == params


def test_a_bound_may_be_built_from_another(derived):
    text = """
    start = sum(e{max_nodes - 1})  e = x[0] | e
    require depth(e) <= max_nodes  require nodes <= max_flops / 2  require flops <= 8
    """
    assert derived(text).graph.size == 4


def test_the_datas_cases_and_rate(derived):
    text = "start = conv(cases / 10, 2 * rate / 25) -> global_avg -> dense(1)"
    assert derived(text, SIGNAL).text.startswith("start = conv(3, 5)")
    assert derived(text, SIGNAL, pins={"rate": 100}).text.startswith("start = conv(3, 8)")
    with pytest.raises(GrammarError, match="no sampling rate"):
        derived(text, replace(SIGNAL, rate=None))


def test_without_data_they_are_assumed_aloud_unless_they_are_set(caplog):
    text = "start = dense(cases / rate) -> dense(1)"
    assert ntc.derive(text, 3, 1)[0].text.startswith("start = dense(10)")
    assert "`cases` is taken to be 1000" in caplog.text
    pinned = parse_grammar(text, {"cases": 500, "rate": 250})
    assert not ntc.check(pinned, 3).diagnostics
    assert ntc.derive(pinned, 3, 1)[0].text.startswith("start = dense(2)")
    with pytest.raises(InputError, match="cannot set `rate`"):
        parse_grammar("start = w", {"rate": 250})


def test_the_users_own_names_win(derived, monkeypatch):
    monkeypatch.setitem(OPERATORS, "rate", Operator("rate", expression="2 * x"))
    model = derived("cases = x[0]\nlet max_params = 3\nstart = max_params * rate(cases)")
    assert model(np.ones((1, 3))) == 6


def test_a_used_file_keeps_the_built_in_meaning(derived, tmp_path):
    (library := tmp_path / "library.ntc").write_text("let K = constant\nf(n) = n * cases * K")
    text = f'use "{library.as_posix()}"\ncases = 2\nconstant = x[0]\nstart = f(cases) + constant'
    assert derived(text, Signature((1,), 1, cases=30))(np.ones((1, 1)), [0.5]) == 31


def test_a_stored_run_rebuilds_with_the_cases_that_it_learned_from(tmp_path):
    a = np.linspace(0, 1, 50)
    table = pd.DataFrame({"a": a, "y": a * a})
    grammar = "start = w * x[0]^(1..3) + w / cases"
    run = ntc.search_grammar(grammar, table, tmp_path / "run", evaluations=6, population=3)
    stored, cases = ntc.open_run(run.path), 50 - run.summary["parts"]["test"]
    assert cases < 50 and f"w / {cases}" in stored.model.architecture
    assert (cases,) in stored.space.derive(Random(0)).graph.arguments


@pytest.mark.parametrize(
    ("shape", "classes", "bound"),
    [((6, 128), 10, 2000), ((6, 128), 10, 16_000), ((300, 100), 20, 16_000)],
)
def test_the_signal_grammar_makes_room_for_many_channels_and_classes(shape, classes, bound):
    space = Space(load_grammar("signal", bounds=[f"params <= {bound}"]), Signature(shape, classes))
    params = [space.replay(BLANK, Random(seed)).graph.params for seed in range(30)]
    assert 0.8 * bound < np.median(params) <= max(params) <= bound


@pytest.mark.parametrize(("shape", "axes"), [((3,), 0), ((3, 9), 1), ((3, 9, 9), 2)])
def test_axes_tells_vectors_signals_and_images_apart(derived, shape, axes):
    text = "let n = axes  start = flatten -> dense(1 + n) -> dense(1 + axes) -> dense(1)"
    assert f"dense({1 + axes}) -> dense(1) ->" in derived(text, Signature(shape, 1)).text


@pytest.mark.parametrize("bound", [500, 2000, 16_000, 100_000])
@pytest.mark.parametrize("shape", [(1, 128), (12, 5000)])
def test_the_signal_grammar_fills_its_budget(monkeypatch, shape, bound):
    monkeypatch.setattr("ntc.space.survey.DRAWS", 30)
    found = survey(
        Space(load_grammar("signal", bounds=[f"params <= {bound}"]), Signature(shape, 3))
    )
    assert found.rejected("bounds") + found.rejected("shapes") <= 0.1
    assert np.median(found.params) > bound / 2
