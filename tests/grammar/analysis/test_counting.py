"""Counts worked out by hand. tests/grammar/test_random_grammars.py compares with listing."""

import pytest

from ntc.grammar import parse_grammar
from ntc.grammar.analysis.counting import count_derivations
from ntc.ir import Signature
from ntc.space import Space


def count(text, starts=1):
    space = Space(parse_grammar(text), Signature((3,), starts))
    return str(count_derivations(space.program.nestings, space.program.sizes, starts))


def binary_trees(depth):
    return f"start = e\ne = w | e + e\nrequire depth(e) <= {depth}"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("start = w", "1"),
        ("start = w * (min(5, 4, 3)..max(1, 2, 9))", "7"),
        ("start = sum(x[0..inputs-1]{1..3})", "39"),
        ("let n = 1..3\nstart = sum((w | x[0]){n}) * sum((w | x[0]){n})", "84"),
        ("start = sum((w * (1..i)){i: 4})", "24"),
        ("let f = sin | cos\nstart = w -> f -> f", "2"),
        ("let f = sin | cos\nstart = w | w -> f", "3"),
        ("start = w -> stack(sin | cos | exp, 0..2)\nstack(f, n) = seq(f{n})", "7"),
        ("start = w\ntrain lr = 0.1 | 0.2\ntrain steps = 1..5", "10"),
        (binary_trees(7), "210,066,388,901"),
        (binary_trees(8), "about 10^23"),
        ("start = sum((w * (1..10)){18})", "1,000,000,000,000,000,000"),
        ("start = sum((w * (1..10)){19})", "about 10^19"),
        (binary_trees(400), "at least 10^999999999999999999"),
        ("start = dense(4) -> x[0..channels-1] * (1 | 2)", "at least 2"),
        ("start = sum((w | x[0]){channels})", "at least 1"),
        ("start = dense(channels | 2) -> x[0]", "2"),
    ],
)
def test_counts(text, expected):
    assert count(text) == expected


def test_a_scalar_start_is_counted_for_each_output_under_one_set_of_lets():
    assert count("let n = 1..2\nstart = sum((w | x[0]){n})", starts=2) == "20"


def test_too_many_combinations_give_a_lower_bound():
    lets = "".join(f"let n{i} = 1..2\n" for i in range(20))
    text = count(f"{lets}start = sum({', '.join(f'(w | x[0]){{n{i}}}' for i in range(20))})")
    assert 0 < int(text.removeprefix("at least ").replace(",", "")) <= 6**20
    assert text.startswith("at least")
