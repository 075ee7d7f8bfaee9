"""Options by their text, and traits of the data, in `weights` blocks."""

from random import Random

import pytest

import ntc
from ntc.editor.formatter import format_text
from ntc.grammar import format_grammar
from ntc.ir import Signature
from ntc.space import Space

CALLS = """
start = part
part = f(1) | f(2) | x[0] | x[1] | x[0] -> sin | x[0] -> cos
f(n) = n * x[0] + (x[0] | x[1])
"""


def taken(text, signature=Signature((2,), 1)):  # noqa: B008
    space = Space(ntc.parse_grammar(text), signature)
    return space.to_json(space.derive(Random(0)).derivation)


@pytest.mark.parametrize(
    ("written", "printed", "place"),
    [
        ("f( 2 )", "f(2)", 1),
        ("f_2", "f(2)", 1),
        ("x[1]", "x[1]", 3),
        ('"x[0]->cos"', '"x[0] -> cos"', 5),
    ],
)
def test_an_option_goes_by_its_text_or_its_place(written, printed, place):
    text = CALLS + f"weights part {{ else : {written} @1e9 }}"
    again = format_grammar(ntc.parse_grammar(text))
    assert f"else : {printed} @" in again
    assert taken(text)[0] == taken(again)[0] == taken(format_text(text))[0] == place


def test_a_caller_goes_by_its_text():
    text = CALLS + "weights part { else : f(2) @1e9 }\n"
    text += "weights f.x_1_or_x_2 { caller = f(2) : x[1] @1e9  else : x[0] @1e9 }"
    assert taken(text) == [1, 1]
    assert "caller = f(2) : x[1]" in format_grammar(ntc.parse_grammar(text))


def test_a_wrong_option_is_answered_with_the_texts():
    with pytest.raises(ntc.GrammarError, match=r"no option `f\(3\)`") as raised:
        ntc.parse_grammar(CALLS + "weights part { else : f(3) @2 }")
    assert raised.value.diagnostics[0].help.startswith("its options are f(1), f(2), x[0]")


@pytest.mark.parametrize("trait", ["length = 50", "channels = 3", "cases = 70", "classes = 4"])
def test_conditions_test_the_data(trait):
    text = "start = (global_avg @1e6 | global_max) -> dense(outputs)\n"
    text += f"weights start.global_avg_or_global_max {{ {trait} : global_max @1e12 }}"
    assert taken(text, Signature((3, 50), 4, cases=70, has_classes=True)) == [1]
    assert taken(text, Signature((2, 51), 4, cases=71)) == [0]
