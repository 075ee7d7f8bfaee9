import json
from collections import Counter
from random import Random

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import ntc
from ntc.cli.app import app
from ntc.ir import Signature
from ntc.search.bayesnet.across_runs import learn_across
from ntc.space import Space

SHAPES = "start = w * (x[0] -> shape) + w\nshape = sin | square | tanh | abs\n"


def table(rows, shape):
    x = np.random.default_rng(rows).uniform(-3, 3, rows)
    return pd.DataFrame({"x": x, "y": shape(x)})


def drawn(text, cases):
    space, rng = Space(ntc.parse_grammar(text), Signature((1,), 1, cases=cases)), Random(0)
    return Counter(space.to_json(space.derive(rng).derivation)[0] for _ in range(400))


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """Small tables are waves, and large ones parabolas."""
    folder = tmp_path_factory.mktemp("runs")
    for at in range(8):
        for rows, shape in (40 + at, np.sin), (400 + at, np.square):
            ntc.search_grammar(SHAPES, table(rows, shape), folder / str(rows), evaluations=40)
    return folder


def test_a_trait_of_the_data_becomes_a_parent(runs):
    learned = ntc.learn_grammar(SHAPES, runs)
    assert learned.runs == 16 and "cases >= 100 : square @" in learned.text
    assert drawn(learned.text, 50).most_common(1)[0][0] == 0
    assert drawn(learned.text, 5000).most_common(1)[0][0] == 1
    assert len(drawn(learned.text, 5000)) == 4
    run = ntc.search_grammar(learned.grammar, table(900, np.square), evaluations=1)
    assert run.trials["site:shape"].tolist() == ["square"]


def test_traits_get_no_edge_from_chance():
    grammar, rng = ntc.parse_grammar(SHAPES), Random(0)
    spaces = [Space(grammar, Signature((1 + n % 7,), 1, cases=20 * n)) for n in range(1, 31)]
    found = [(space, [space.derive(rng).derivation]) for space in spaces]
    assert not learn_across(grammar, found, 3).networks["root"].edges


@pytest.mark.parametrize(("widths", "sites"), [((3, 3), {"start.x"}), ((3, 4), set())])
def test_a_columns_position_is_learned_only_from_like_data(widths, sites):
    grammar = ntc.parse_grammar("start = w * x[0..inputs-1]")
    spaces = [Space(grammar, Signature((width,), 1)) for width in widths]
    found = [(space, [space.from_json([2]).derivation]) for space in spaces]
    assert learn_across(grammar, found, 3).tables.keys() == sites


def test_the_command_takes_a_changed_grammar_and_names_what_it_leaves_out(runs, tmp_path):
    (mine := tmp_path / "mine.ntc").write_text(SHAPES.replace("sin |", "cos @2 | sin |"))
    ntc.train_architecture("start = w * x[0]", table(40, np.sin), tmp_path / "one")
    arguments = ["learn", mine, runs, runs / "40", tmp_path / "one", "-o", tmp_path / "new.ntc"]
    done = CliRunner().invoke(app, [*map(str, arguments), "--json"])
    result = json.loads(done.stdout)
    assert result["runs"] == 16 and result["edges"] == [["(cases >= 100)", "shape"]]
    assert "one is left out: it trained one architecture" in result["notes"][0]
    assert drawn((tmp_path / "new.ntc").read_text(), 5000).most_common(1)[0][0] == 2
    assert CliRunner().invoke(app, list(map(str, arguments))).exit_code == 2  # the file exists


@pytest.mark.parametrize(
    ("grammar", "message"), [("lfe", "searched another grammar"), ("start = x[0]", "no choices")]
)
def test_what_cannot_be_learned(grammar, message, runs):
    with pytest.raises(ntc.InputError, match=message):
        ntc.learn_grammar(grammar, runs / "40")
