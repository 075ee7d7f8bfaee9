from random import Random

import pytest

from ntc.diagnostics import GrammarError
from ntc.grammar import load_grammar, parse_grammar, shipped_grammars
from ntc.ir import Feature, Signature
from ntc.ops.settings import SETTINGS
from ntc.space import Space
from ntc.space.assumptions import assumed_signatures, with_phases
from ntc.space.match.matching import find_derivation, match_graph

TABLE = Signature((3,), 1, (Feature("a"), Feature("y", 1), Feature("y", 2)))
SIGNAL = Signature((2, 25), 2)
HEAD = " -> global_avg -> dense(outputs)"
SPACES = [name for name in shipped_grammars() if not load_grammar(name).is_library]


def space_of(text, signature=TABLE, name="grammar"):
    grammar = load_grammar(text) if text in SPACES else parse_grammar(text, name=name)
    return Space(grammar, signature)


def find(grammar, architecture, signature=TABLE):
    return find_derivation(space_of(grammar, signature), space_of(architecture, signature, "arch"))


@pytest.mark.parametrize("name", SPACES)
def test_derivations_of_shipped_grammars_are_found_again(name):
    signature = Signature(next(assumed_signatures(load_grammar(name))).input, 2)
    signature = with_phases(signature, load_grammar(name))
    space = space_of(name, signature)
    for seed in range(8):
        candidate = space.derive(Random(seed))
        architecture = space_of(space.architecture(candidate.derivation), signature)
        assert find_derivation(space, architecture).key == candidate.key


@pytest.mark.parametrize(
    ("grammar", "architecture", "signature"),
    [
        ("symbolic", "start = w + exp(x[2] * w) * w", TABLE),
        ('start = w * (x["a"] | x["y", lag=1..2])', "start = x[2] * w", TABLE),
        ("start = sum((x[0] | x[1]), x[0])", "start = x[0] + x[1]", TABLE),
        ("start = 1 / 3 * x[0] - (1..4) / 10", "start = x[0] * (1/3) - 0.2", TABLE),
        (
            "start = e\ne = w | e * e | e -> x * x\nrequire depth(e) <= 3",
            "start = w -> x * x",
            TABLE,
        ),
        ("start = e -> (w | sin) * e\ne = 1 | x[0..2] -> cos", "start = w * 1", TABLE),
        (
            "start = w -> two(sin | cos) -> two(sin | cos)\ntwo(f) = seq(f{1..2})",
            "start = w -> sin -> cos -> cos",
            TABLE,
        ),
        (
            f"start = conv(3..9, 1) -> seq(relu{{1..channels}}) -> f(length){HEAD}\n"
            "f(n) = maxpool(2) -> resize(n)",
            f"start = conv(4, 1) -> relu -> relu -> maxpool(2) -> resize(25){HEAD}",
            SIGNAL,
        ),
    ],
)
def test_architectures_written_by_hand(grammar, architecture, signature):
    wanted = space_of(architecture, signature).derive(Random(0)).graph
    assert find(grammar, architecture, signature).graph.canonical_hash == wanted.canonical_hash


def test_a_large_tree_of_a_left_recursive_grammar():
    grammar = "start = e\ne = e + e | e * e | e -> sin | w * x[0..2]\nrequire depth(e) <= 12"
    rules = [f"t{i} = sin(t{i + 1}) {'+*'[i % 2]} t{i + 1}" for i in range(5)]
    rules += ["t5 = w * x[1]"]
    assert find(grammar, "\n".join(["start = t0 + t0", *rules])).graph.params == 64


def test_settings_are_kept_where_offered_and_else_take_their_default():
    grammar = "start = w\ntrain lr = 0.1 | 0.3\ntrain batch = 1..999\ntrain scale = unit"
    found = find(grammar, "start = w\ntrain lr = 0.3\ntrain scale = none")
    assert found.settings == {"lr": 0.3, "batch": SETTINGS["batch"].default, "scale": "unit"}


def test_match_graph_finds_the_linear_model_or_nothing():
    linear = space_of("start = sum((w * x[i - 1]){i: inputs}, w)").derive(Random(0)).graph
    assert match_graph(space_of("sigma-pi"), linear).graph.params == 4
    assert match_graph(space_of("neural-tree"), linear) is None
    assert (
        match_graph(space_of("start = sum((w * x[0..2]){3}, w)\nrequire params < 4"), linear)
        is None
    )


@pytest.mark.parametrize(
    ("grammar", "architecture", "file", "place", "words"),
    [
        ("symbolic", "start = w * relu(w * x[0]) + w", "arch", "relu", "leaves the grammar"),
        (
            "start = dense(2..8) -> dense(1)",
            "start = dense(9) -> dense(1)",
            "arch",
            "dense(9)",
            "2..8",
        ),
        (
            "start = sum(w{1..2}, x[0])",
            "start = w + w + w + x[0]",
            "arch",
            "w + w + w + x[0]",
            "4 br",
        ),
        (
            "start = sum(w{1..9})\nrequire params <= 2",
            "start = w + w + w",
            "grammar",
            "require params <= 2",
            "has 3",
        ),
        (
            "start = e\ne = w | e -> sin\nrequire depth(e) <= 2",
            "start = sin(sin(w))",
            "grammar",
            "require depth(e) <= 2",
            "breaks",
        ),
        ("let i = 0..2\nstart = x[i] * x[i]", "start = x[0] * x[1]", "grammar", "i", "to differ"),
        ("start = w * w", "start = w -> x * x", "arch", "start", "arrangement"),
        ("start = w", "start = w | x[0]", "arch", "w | x[0]", "no choices"),
    ],
)
def test_where_an_architecture_leaves_the_language(grammar, architecture, file, place, words):
    with pytest.raises(GrammarError, match=words) as failure:
        find(grammar, architecture)
    (diagnostic,) = failure.value.diagnostics
    assert (diagnostic.span.source.name, diagnostic.span.text) == (file, place)


def test_a_rule_that_yields_a_number_may_ignore_a_block_argument():
    text = "start = dense(width(relu)) -> dense(outputs)\nwidth(f) = 2 | 3"
    space = Space(parse_grammar(text), Signature((3,), 1))
    candidate = space.derive(Random(0))
    assert match_graph(space, candidate.graph).key == candidate.key
