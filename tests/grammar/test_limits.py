"""Each of these would never end, or fill the memory, if its limit were not kept."""

import pytest

from ntc.diagnostics import InputError
from ntc.grammar import parse_grammar
from ntc.grammar.limits import MAX_BRACKETS, MAX_FILE_BYTES, MAX_RULE_NESTING
from ntc.space.survey import survey_unshaped


def chain(form, length):
    return "\n".join(form.format(i, i + 1) for i in range(length))


REFUSED = {
    "copies": ("start = sum(unit{1000000000})\nunit = w", "past the limit of 10,000"),
    "rare copies": ("start = w @1e9 | sum(w{1000000000})", "past the limit of 10,000"),
    "brackets": ("start = " + "(" * 10_000 + "w" + ")" * 10_000, "nest more than 100 deep"),
    "doubling rules": (
        f"start = r0\n{chain('r{0} = r{1} + r{1}', 60)}\nr60 = x[0..inputs-1]",
        "200,000 terms",
    ),
    "rare doubling": (
        f"start = w @1e9 | r0\n{chain('r{0} = r{1} + r{1}', 60)}\nr60 = w",
        "200,000 terms",
    ),
    "doubling arguments": (f"start = {'t(' * 60}sin{')' * 60}\nt(f) = f -> f", "200,000 terms"),
    "nested copies": ("start = sum(sum(sum(w{10000}){10000}){10000})", "200,000 terms"),
    "squaring": (
        f"start = a0 * w\n{chain('let a{0} = a{1} * a{1}', 60)}\nlet a60 = 2",
        "300 digits",
    ),
    "exponent": ("start = w * 1e999999999", "300 digits"),
    "range": ("start = w * (1..1e9)", "more than 100,000 values"),
    "depth": ("start = e\ne = w | e + e\nrequire depth(e) <= 1e9", "more than 500 deep"),
    "chain": (f"start = r0 * w\n{chain('let r{0} = r{1}', 600)}\nlet r600 = 1", "500 deep"),
    "parameters": (f"start = w\nf({', '.join(f'p{i}' for i in range(101))}) = w", "at most 100"),
    "file": ("start = w" + " " * MAX_FILE_BYTES, "too large"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_refusals(name):
    text, message = REFUSED[name]
    with pytest.raises(InputError, match=message):
        survey_unshaped(parse_grammar(text))


def test_the_deepest_nesting_that_is_allowed_works():
    brackets = f"start = {'sin(' * MAX_BRACKETS}w{')' * MAX_BRACKETS}"
    depth = MAX_RULE_NESTING - 2
    rules = f"start = r0\n{chain('r{0} = w * r{1} -> tanh', depth)}\nr{depth} = w"
    assert survey_unshaped(parse_grammar(brackets)).params == (1,)
    assert survey_unshaped(parse_grammar(rules)).params == (depth + 1,)


def test_long_ranges_are_never_listed():
    text = f"start = w * sum({', '.join(f'1..{100_000 - i}' for i in range(200))})"
    assert str(survey_unshaped(parse_grammar(text)).derivations) == "about 10^1000"


def test_many_bounded_rules():
    rules = chain("r{0} = w @3 | r{0} * w  require depth(r{0}) <= 3", 500)
    text = f"{rules}\nstart = {' | '.join(f'r{i}' for i in range(500))}"
    assert survey_unshaped(parse_grammar(text)).derivations.whole == 1_500
