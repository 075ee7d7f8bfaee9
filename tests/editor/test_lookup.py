"""In these texts, `$` marks the cursor. Most of them do not parse."""

import pytest

from ntc.editor import lookup
from ntc.editor.document import Document


def at(text, path=None):
    return Document(text.replace("$", ""), path), text.index("$")


@pytest.mark.parametrize(
    ("text", "offered", "withheld"),
    [
        ("start = co$\nlater = (x", "conv later x channels", "let lr"),
        ("use blocks\nstart = sum(x, $", "cbr relu", "blocks"),
        ("use lfe\na = $", "topology", "start"),
        ("f(size, n) = conv($\ng(other) = x", "size n stride=", "other"),
        ("a = { b = x, c = $", "b", "c"),
        ("a = { b = x, b } -> $", "a", "b"),
        ("a = sum(f($){k: 3}, x", "k", ""),
        ("a = sum(x{k: 3}, $", "a", "k"),
        ("a = x\ntrain l$", "lr loss", "relu"),
        ("train scale = standard | $", "unit case", "relu"),
        ("a = x\nrequire $", "params depth", "relu"),
        ("a = x\nuse sigma-$", "sigma-pi", "relu"),
        ("a = x\nre$", "require let", "relu by"),
        ("a = one: x | two: w\nweights a { $", "depth else one two", "relu"),
        ("a = x # re$", "", "relu require"),
        ('a = x["re$', "", "relu"),
        ("$", "let use", "relu"),
    ],
)
def test_completion(text, offered, withheld):
    names = lookup.completions(*at(text))[1].keys()
    assert set(offered.split()) <= names
    assert not set(withheld.split()) & names


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("a = max$pool(2, ", "maxpool(size"),
        ("a = maxpool(2, str$ide=", "maxpool(size"),
        ("a = re$lu\n# Mine.\nrelu = x ->", "relu = x ->\n```\n\nMine."),
        ("a = n$ +\nlet n = 3  # Why.", "let n = 3\n```\n\nWhy."),
        ("a = le$af: x @3 | pair: (w", "**75%** among 2"),
        ("a = b @3 | f(1 | $2 @0.5 | 3) |", "**20%** among 3"),
        ("a = b @3 | $f(1 | 2)", "**25%** among 2"),
        ("a = sum(x{i: 1 @$4 | 2}, w)", "**80%** among 2"),
        ("a = sum(x | $w @3{2})", "**75%** among 2"),
        ("a = { b = $x | w @4, b }", "**20%** among 2"),
        ("train scale = un$it", "Default: `standard`"),
    ],
)
def test_hover(text, shown):
    assert shown in lookup.hover(*at(text))[1]


@pytest.mark.parametrize(
    "text", ["$a1 + b | c = ", "a = $1 @0 | 2 @0", "weights a { else : $b @1 | c @2 }", "# re$lu"]
)
def test_no_hover(text):
    assert lookup.hover(*at(text)) is None


@pytest.mark.parametrize(
    "text",
    [
        "a = b$ -> (\n&b = x |",
        "n = 1\nf(&n) = conv($n, ",
        "f(n) = { &n = 2, x * $n",
        "f(&n) = { n = $n + 1, x",
        "i = 1\na = sum(f($i){&i: 3}",
        "a = f(si$ze=3\nf(&size) = x",
        "use blocks\na = c$br\n&cbr = x",
        "&a = x\nrequire depth($a) <",
        "a = &leaf: x | w\nweights a { else : le$af",
    ],
)
def test_definition_leads_to_the_ampersand(text):
    span = lookup.definition(*at(text.replace("&", "")))
    assert span.start == text.replace("$", "").index("&")


def test_the_later_of_two_used_files_defines_a_name(tmp_path):
    for name in "ab":
        (tmp_path / f"{name}.ntc").write_text("f(n) = x ->")
    text = 'use "a.ntc"\nuse "b.ntc"\nstart = $f('
    assert lookup.definition(*at(text, tmp_path / "c.ntc")).source.name.endswith("b.ntc")
    assert set(lookup.completions(*at('use "$', tmp_path / "a.ntc"))[1]) == {"b.ntc"}


def test_every_place_of_a_grammar_that_is_being_typed_has_an_answer():
    text = 'f(p) = { a = p | x["é"] @2, sum(a{i: 1..3}) }\ntrain lr = 1\nweights f { n = 1 : p @2 }'
    for place in range(len(text) + 1):
        for typed in (text[:place], text[:place] + text[place + 1 :]):
            document = Document(typed)
            assert lookup.completions(document, place)[0].stop == place
            if found := lookup.hover(document, place):
                assert found[0].start <= place <= found[0].stop
            if span := lookup.definition(document, place):
                assert span.text.isidentifier()
