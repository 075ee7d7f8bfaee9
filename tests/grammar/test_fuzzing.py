"""Any text gives a grammar or a diagnostic, and never a traceback."""

import re

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from ntc.diagnostics import GrammarError
from ntc.grammar import format_grammar, parse_grammar, shipped_grammars
from ntc.grammar.limits import allow_deepest_nesting
from ntc.space import survey
from ntc.space.survey import survey_unshaped

fuzz = settings(
    max_examples=100,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)

allow_deepest_nesting()  # else Hypothesis warns that a test changed the recursion limit

TOKEN = re.compile(r'"[^"]*"|\d+\.\d+|\w+|->|\.\.|[<>!]=|\n|\S')
WORDS = TOKEN.findall(
    "start a b n let train require use weights by else depth params nodes blocks lr scale unit "
    "x w i seq sum prod concat conv dense relu global_avg min floor inputs outputs channels length "
    "caller position root none = = -> | | @ : , ( ) ( ) [ ] { } .. . + - * / <= > != 0 1 2 3 0.5 "
    '"a" ^ ^ shared constant max covariates covariate_count moving_mean phase "year"'
)
WITH_WEIGHTS = """
let n = 1..2
start = sum(term{n}, x["a", lag=1])
term = leaf: x[0..1] | pair: term * term @0.5
require depth(term) <= 3
weights term { depth >= 2, caller = pair, n = 1 : leaf @9  else : pair @2 }
weights term.leaf.x { previous != none, position < 2 : 0 @3 | 1 @0.5 }
"""
WITH_SHARING = """
let K = constant(start=1, min=0, max=2^(1..3))
let f = shared(dense(2) -> (relu | x^K))
start = { a = x[0:2] -> f, n = 1 | 2, b = a -> seq(f{n}), g(a) + b^-2 * K } -> dense(outputs)
g(p) = { a = p * w, a | a - p }
"""
WITH_COVARIATES = """
start = concat(conv(4, 3) -> global_max, extra{min(1, covariate_count)}) -> dense(outputs)
extra = covariates | covariates[0:1] | covariates["age"]
"""
WITH_FORECAST_BLOCKS = """
start = sum(w * level, w * seasonal_index("a", 2 | 4), w * sin((1..2) * phase("year")))
level = moving_mean("a", 2..3) | smoothed_level(0, 0.5) + smoothed_trend("a", 0.5, 0.1)
"""
SEEDS = [
    TOKEN.findall(re.sub("#.*", "", text))
    for text in [
        WITH_WEIGHTS,
        WITH_SHARING,
        WITH_COVARIATES,
        WITH_FORECAST_BLOCKS,
        *(path.read_text() for path in shipped_grammars().values()),
    ]
]


@pytest.fixture(autouse=True)
def _few_draws(monkeypatch):
    monkeypatch.setattr(survey, "DRAWS", 20)


def check(text):
    """Everything that `ntc check` and `ntc derive` do with a text."""
    try:
        grammar = parse_grammar(text)
        printed = format_grammar(grammar)
        findings = survey_unshaped(grammar)
    except GrammarError as failure:
        assert any(each.severity == "error" for each in failure.diagnostics)
        assert re.search(r"--> \S+:\d+:\d+", str(failure))
        return
    assert format_grammar(parse_grammar(printed)) == printed
    assert findings.lines() and all(each.render() for each in findings.diagnostics)


@st.composite
def edited(draw, seeds=SEEDS):
    tokens = list(draw(st.sampled_from(seeds)))
    for _ in range(draw(st.integers(1, 3))):
        start = draw(st.integers(0, len(tokens) - 1))
        tokens[start : start + draw(st.integers(0, 2))] = draw(
            st.lists(st.sampled_from(WORDS), max_size=2)
        )
    return " ".join(tokens)


@fuzz
@given(st.text(max_size=60) | st.text(max_size=30).map("start = {}".format))
def test_any_text(text):
    check(text)


@fuzz
@given(st.lists(st.sampled_from([*WORDS, "\n"]), max_size=14))
def test_any_words(words):
    check("start = " + " ".join(words))


@fuzz
@given(edited())
def test_small_edits_of_good_grammars(text):
    check(text)


@fuzz
@given(edited(SEEDS[1:2]))
def test_small_edits_of_a_grammar_that_shares(text):
    check(text)


@fuzz
@given(edited(SEEDS[2:4]))
def test_small_edits_of_grammars_that_read_covariates_or_lags(text):
    check(text)


@pytest.mark.parametrize("tokens", SEEDS[:4])
def test_the_written_grammars_are_good_before_their_edits(tokens):
    assert survey_unshaped(parse_grammar(" ".join(tokens))).lines()
