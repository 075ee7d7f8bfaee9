import json
from random import Random

import pytest

from ntc.diagnostics import GrammarError
from ntc.grammar import load_grammar, parse_grammar
from ntc.ir import Feature, Signature
from ntc.space import Space
from ntc.space.survey import check_space, survey, survey_unshaped

HEAD = " -> global_avg -> dense(outputs)"


def space_of(text, shape=(3,), outputs=1, features=()):
    return Space(parse_grammar(text), Signature(shape, outputs, features))


def marked(space):
    with pytest.raises(GrammarError) as failure:
        check_space(space)
    return [each.span.text for each in failure.value.diagnostics]


def test_sizes_and_the_shares_that_are_rejected():
    text = "start = dense(2 | 4) -> x[0..3] * (w | w * w * w)\nrequire params <= 18"
    found = survey(space_of(text))
    assert found.derivations.whole == 16
    assert set(found.params) == {9, 11, 17}
    assert found.rejected("shapes") == pytest.approx(1 / 4, abs=0.04)
    assert found.rejected("bounds") == pytest.approx(1 / 4, abs=0.04)
    severities = {each.span.text: each.severity for each in found.diagnostics}
    assert severities == {"x[0..3]": "warning", "require params <= 18": "note"}
    report = json.loads(json.dumps(found.to_json()))
    assert (report["derivations"], report["params"]["max"], len(report["causes"])) == (16, 17, 2)


def test_the_text_for_an_architecture():
    assert survey(space_of("start = dense(outputs)", outputs=2)).lines() == [
        "shapes       a vector of 3 in, 2 outputs",
        "derivations  1 before size bounds",
        "parameters   8",
    ]


def test_a_scalar_start_is_counted_once_for_each_output():
    assert survey(space_of("start = x[0..2]", outputs=2)).derivations.whole == 9
    assert survey(space_of("start = dense(1..3) -> dense(2)", outputs=2)).derivations.whole == 3


def test_a_bound_that_plain_draws_never_meet_is_measured_by_mending():
    text = "start = sum((w | w * w @1e-4){4})\nrequire params >= 8"
    found = survey(space_of(text))
    assert (found.rejected("bounds"), set(found.params)) == (1, {8})
    assert [each.severity for each in found.diagnostics] == ["warning"]


def test_a_fraction_from_channels_only_rejects():
    found = survey(space_of(f"start = conv(3..4, 1) -> conv(channels / 2, 1){HEAD}", (1, 9)))
    assert found.rejected("shapes") == pytest.approx(0.5, abs=0.05)


@pytest.mark.parametrize(
    ("rare", "text"),
    [
        ("dense(4)", "dense(4)"),
        ("global_max", "global_max"),
        ("x + conv(5, 3)", "x + conv(5, 3)"),
        ("attention(3)", "attention(3)"),
        ("conv(inputs / 2, 3)", "inputs / 2"),
        ("conv(4..inputs, 3)", "4..inputs"),
        ('x["a"]', 'x["a"]'),
    ],
)
def test_a_mistake_in_a_rare_alternative_is_an_error(rare, text):
    grammar = f"start = conv(4 | 8, 3) -> (relu @1e9 | {rare}){HEAD}"
    assert marked(space_of(grammar, (3, 20), features=(Feature("a"),))) == [text]


def test_a_value_of_a_let_that_never_fits_is_an_error():
    assert marked(space_of(f"let c = 3 | 4\nstart = x + conv(c, 3){HEAD}", (3, 20))) == ["4"]


@pytest.mark.parametrize(
    "text",
    [
        "let c = 1..500\nstart = (x | x + conv(c, 3))" + HEAD,
        "let c = 1..9\nstart = conv(c / 2 + c / 2, 3)" + HEAD,
        "let n = 0..2\nstart = seq(layer{n})" + HEAD + "\nlayer = conv(n, 3)",
        "let n = 0..1\nstart = sum(relu{n}, tanh{1 - n})" + HEAD,
        "start = f(8)" + HEAD + "\nf(c) = x | conv(c / 2, 3) -> f(c / 2)\nrequire depth(f) <= 4",
    ],
)
def test_what_only_looks_wrong_is_not(text):
    assert check_space(space_of(text, (250, 20))) == []


def test_lags_that_the_data_lacks():
    features = (Feature("y", 1), Feature("y", 2), Feature("y", 12))
    (cause,) = survey(space_of('start = x["y", lag=1..4]', features=features)).causes
    assert cause.share == pytest.approx(0.5, abs=0.05)
    assert marked(space_of('start = w | x["y", lag=3]', features=features)) == ['x["y", lag=3]']


def test_weights_for_options_that_this_data_lacks_are_noted_and_ignored():
    text = "start = x[0..inputs-1]\nweights start.x { else : 1 @1e9 | 5 @1e20 | 7 @2 }"
    (note,) = check_space(space_of(text))
    assert (note.severity, note.message[-6:]) == ("note", ": 5, 7")
    assert space_of(text).derive(Random(0)).graph.arguments[1] == (1,)
    assert check_space(space_of(text, (8,))) == []


@pytest.mark.parametrize(
    ("text", "shape"),
    [
        ("start = w * x[0..inputs-1]", (8,)),
        ("start = w * x[40]", (41,)),
        ('let n = 1..12\nstart = x["rate", lag=n] + x["é"]', (13,)),
        (f"start = gru(4){HEAD}", (3, 256)),
        ("start = flatten -> dense(3 * 32 * 32) + x -> dense(outputs)", (3, 32, 32)),
    ],
)
def test_assumed_shapes(text, shape):
    found = survey_unshaped(parse_grammar(text))
    assert found.signature.input == shape
    assert found.rejected("shapes") == 0


@pytest.mark.parametrize(
    "text",
    [
        "start = dense(10)",
        f"start = conv(inputs / 7, 3){HEAD}",
        f"start = x + conv(12, 3){HEAD}",
        "start = dense(outputs)\nrequire params <= 3",
        "start = sum(w{inputs * 5000})",
        "start = e\ne = w | e * e\nrequire depth(e) <= outputs - 1",
    ],
)
def test_an_assumption_causes_no_error(text):
    found = survey_unshaped(parse_grammar(text))
    assert [each.severity for each in found.diagnostics] == ["warning"]
    assert found.lines()[0].startswith("not measured")


def test_a_library_is_described():
    assert survey_unshaped(load_grammar("blocks")).lines()[0].startswith("a library")


@pytest.mark.parametrize("shape", [(1, 1), (2, 3), (3, 125), (1, 7, 7)])
@pytest.mark.parametrize("name", ["resnet", "unet", "densenet", "image"])
def test_shipped_networks_fit_odd_and_short_lengths(name, shape, monkeypatch):
    monkeypatch.setattr("ntc.space.survey.DRAWS", 30)
    found = survey(Space(load_grammar(name), Signature(shape, 3)))
    assert not found.notices and found.rejected("shapes") == 0


def test_a_name_that_two_columns_share_picks_neither():
    assert marked(space_of('start = x["a"]', (2,), 1, (Feature("a"), Feature("a")))) == ['x["a"]']


@pytest.mark.parametrize("layer", ["maxpool(1e12)", "conv(2, 3, dilation=1e11)"])
def test_a_window_that_would_fill_the_memory_is_refused(layer):
    with pytest.raises(GrammarError, match="far past the ends"):
        survey(space_of(f"start = {layer}{HEAD}", (3, 9)))
    assert survey(space_of(f"start = maxpool(length){HEAD}", (3, 2_000_000))).params == (4,)


def test_draws_vouch_only_for_alternatives_that_fit():
    assert space_of("start = w * (x[0] | x[2])").shows_every_alternative(1_000)
    assert not space_of("start = w * (x[0] | x[3])").shows_every_alternative(1_000)


def test_an_option_of_a_let_fits_where_nothing_reads_the_let():
    lets = "let n = 1 | 9  let m = n + 1  "
    optional = Space(parse_grammar(f"{lets} start = x[0] | x[m]"), Signature((3,), 1))
    assert 0.15 < survey(optional).rejected("shapes") < 0.35
    with pytest.raises(GrammarError, match="can never fit"):
        survey(Space(parse_grammar(f"{lets} start = x[n] | x[m]"), Signature((3,), 1)))


def test_a_wrong_number_from_the_bound_is_not_blamed_on_the_assumed_shape():
    text = "start = dense(max_params / 7) -> dense(1)  require params <= 100"
    with pytest.raises(GrammarError, match="not 100/7"):
        survey_unshaped(parse_grammar(text))
    assert "no assumed shape fits" in survey_unshaped(parse_grammar(f"{text} * inputs")).remark
