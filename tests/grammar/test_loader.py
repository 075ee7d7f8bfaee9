from random import Random

import pytest

from ntc.diagnostics import GrammarError, InputError
from ntc.grammar import format_grammar, load_grammar, parse_grammar, shipped_grammars
from ntc.ir import Signature
from ntc.space import Space

SIGNAL = Signature((3, 21), 2)
HEAD = " -> global_avg -> dense(outputs)\n"


def keys(grammar, signature=SIGNAL):
    space = Space(grammar, signature)
    return [space.derive(Random(seed)).key for seed in range(5)]


def errors(load, *arguments, **options):
    with pytest.raises(GrammarError) as failure:
        load(*arguments, **options)
    return [(each.code, str(each.span)) for each in failure.value.diagnostics]


def test_a_bom_crlf_tabs_and_non_ascii_names_are_ordinary(tmp_path):
    plain = "let n = 2..4\nstart = layer -> layer" + HEAD + "layer = conv(n, 3 | 5)\n"
    dressed = plain.replace("layer", "स्तर_é層").replace(" ", "\t").replace("\n", " # é\r\n")
    (tmp_path / "g.ntc").write_bytes(dressed.encode("utf-8-sig"))
    assert keys(load_grammar(tmp_path / "g.ntc")) == keys(parse_grammar(plain))
    assert keys(parse_grammar("\ufeff" + dressed)) == keys(parse_grammar(plain))


def test_a_bom_and_crlf_move_no_error(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = "\ufeffstart = a + b\r\nb = c\r\n"
    (tmp_path / "g.ntc").write_bytes(text.encode())
    expected = [("undefined", "g.ntc:1:9"), ("undefined", "g.ntc:2:5")]
    assert errors(load_grammar, "g.ntc") == expected
    assert errors(parse_grammar, text, name="g.ntc") == expected


def test_other_encodings_are_refused(tmp_path):
    (tmp_path / "g.ntc").write_bytes("start = w".encode("utf-16"))
    with pytest.raises(InputError, match="save it as UTF-8"):
        load_grammar(tmp_path / "g.ntc")


CALLS = [
    "cbr(4, 3)",
    "brc(4, 3)",
    "lfe(4, 3, 2, 1)",
    "residual(3)",
    "residual_down(4, 3)",
    "inception(2, 3)",
    "separable(4, 3)",
    "squeeze_excite(2)",
]


@pytest.mark.parametrize("call", CALLS)
@pytest.mark.parametrize(
    "own",
    [
        "let c = 7  let size = 9  let i = 5  let m = 1  let n = 3  let ratio = 9",
        "relu = tanh  batchnorm = sin  sigmoid = cos  conv(a, b) = sin  maxpool(a) = sin",
        "let channels = 1  x = sin  ceil(a) = 1  seq(a) = a  sum(a) = a  concat(a) = a",
        "cbr(a, b) = sin  brc(a, b) = sin  channel_gate(a, b) = sin  cbr_2 = cos",
    ],
)
def test_own_names_never_change_a_library_block(call, own):
    own = "  ".join(
        each for each in own.split("  ") if not each.startswith(call.split("(")[0] + "(")
    )
    text = f"use blocks\nstart = {call}{HEAD}"
    grammar = parse_grammar(text + own)
    expected = keys(parse_grammar(text))
    assert keys(grammar) == expected
    assert keys(parse_grammar(format_grammar(grammar))) == expected


def test_own_names_shadow_the_library_and_keep_their_pins_and_weights():
    text = f"""use blocks
    let c = 2 | 4
    let channels = 3 | 5
    relu = a: tanh | b: sin
    start = cbr(c, channels) -> relu -> residual(3){HEAD}
    weights relu {{ c = 4 : b @1e9 }}
    weights channels {{ else : 5 @9 }}"""
    meant = "use blocks\nstart = cbr(4, 7) -> sin -> residual(3)" + HEAD
    assert "let c = 2 | 4" in format_grammar(parse_grammar(text))
    pinned = parse_grammar(text, {"c": "4 @1", "channels": 7})
    assert keys(pinned) == keys(parse_grammar(format_grammar(pinned))) == keys(parse_grammar(meant))


def test_a_used_file_lies_beside_its_user_and_brings_its_depth_bounds(tmp_path):
    (tmp_path / "lib").mkdir()
    (tmp_path / "lib" / "leaf.ntc").write_text("leaf(n) = w * x[0..n]")
    (tmp_path / "lib" / "tree.ntc").write_text(
        'use "leaf.ntc"\nstart = w\ntree = leaf(1) | tree * tree\n'
        "require depth(tree) <= 3\nrequire nodes <= 1\ntrain scale = none"
    )
    (tmp_path / "g.ntc").write_text('use "lib/tree.ntc"\nstart = tree + leaf(0)')
    assert format_grammar(load_grammar(tmp_path / "g.ntc")) == (
        "start = tree + leaf(0)\ntree = leaf(1) | tree * tree\nleaf(n) = w * x[0..n]\n\n"
        "require depth(tree) <= 3\n"
    )


def test_files_that_use_each_other(tmp_path):
    (tmp_path / "a.ntc").write_text('use "b.ntc"\nstart = b')
    (tmp_path / "b.ntc").write_text('use "a.ntc"\nb = w')
    with pytest.raises(GrammarError, match=r"each other: a\.ntc -> b\.ntc -> a\.ntc") as failure:
        load_grammar(tmp_path / "a.ntc")
    assert len(failure.value.diagnostics) == 1


def test_a_library_loads_without_warnings_and_cannot_be_derived_from():
    library = load_grammar("blocks")
    assert library.is_library and not library.warnings
    with pytest.raises(GrammarError, match="this is a library"):
        Space(library, SIGNAL)
    assert errors(parse_grammar, "f(n) = dense(n) -> dense(5..2)") == [("range", "<grammar>:1:26")]


def test_pins_and_bounds_are_written_into_the_grammar():
    grammar = load_grammar(
        "neural-tree", {"b": "2..3", "scale": "none", "steps": 2}, ["depth(unit) < 3", "nodes <= 9"]
    )
    lines = format_grammar(grammar).splitlines()
    assert {"let b = 2..3", "train scale = none", "train steps = 2"} <= set(lines)
    assert [line for line in lines if line.startswith("require")] == [
        "require depth(unit) < 3",
        "require nodes <= 9",
    ]


def test_a_wrong_pin_is_located():
    assert errors(load_grammar, "neural-tree", {"b": "2.5"})[0][0] == "range"
    assert errors(load_grammar, "neural-tree", {"b": "w"}) == [("kind", "--set:1:9")]
    with pytest.raises(InputError, match="did you mean `width`"):
        load_grammar("resnet", {"widht": 8})


def test_weights_blocks_are_printed_as_they_were_read():
    text = """let depth = 1..2

start = sum(term{depth}, x["a \\"b\\"", lag=1..2])
term = leaf: x[0..1] * (0.5 | 1 / 3) | pair: term * term @0.5

require depth(term) <= 3

weights term {
  context.depth >= 2, caller = term.pair, depth = 1 : leaf @9
  term[1] != none, outer = root, previous = leaf : leaf @0.25 | pair @3
  else : pair @2
}
"""
    assert format_grammar(parse_grammar(text)) == text


@pytest.mark.parametrize("name", shipped_grammars())
def test_shipped_grammars_print_and_parse_to_themselves(name):
    grammar = load_grammar(name)
    again = parse_grammar(format_grammar(grammar))
    assert not grammar.warnings
    assert format_grammar(again) == format_grammar(grammar)
    assert list(again.sites.values()) == list(grammar.sites.values())


def test_a_let_that_only_a_condition_reads_is_in_use():
    grammar = parse_grammar(
        "let wide = min(1, floor(inputs / 5))\nstart = x[0] @1e9 | w\n"
        "weights start { wide = 1 : w @1e20 }"
    )
    assert not grammar.warnings
    drawn = [Space(grammar, Signature((n,), 1)).derive(Random(0)).graph.params for n in (4, 5)]
    assert drawn == [0, 1]


def test_a_shipped_name_with_a_hyphen_can_be_used():
    assert "unit" in parse_grammar("use neural-tree\nstart = w * unit").rules


def test_replacing_a_bound_or_a_let_makes_nothing_unused():
    text = "let size = 9\nlet act = bend\nbend = tanh\nstart = x[0] -> act\nrequire params <= size"
    assert parse_grammar(text, {"act": "sin"}, ["params <= 4"]).warnings == ()


@pytest.mark.parametrize("body", ["x[0] / 0", "2 * x[0] / -0 * 3", "x[0] / (0 | 1)", "by_n(0..9)"])
def test_dividing_a_block_by_the_number_zero_is_an_error(body):
    text = f"start = {body}\nby_n(n) = x[0] / n"
    assert [code for code, _ in errors(parse_grammar, text)] == ["number"]


def test_small_numbers_divide_each_other_exactly():
    graph = Space(parse_grammar("start = 1 / 1e-9 * x[0]"), Signature((1,), 1)).derive(Random(0))[1]
    assert (1e9,) in graph.arguments


def test_an_else_hides_the_lines_of_later_blocks_and_the_result_reads_back():
    blocks = "weights start { else : a @3 }\nweights start { depth = 0 : b @2 }"
    printed = format_grammar(parse_grammar(f"start = a: x[0] | b: x[1]\n{blocks}"))
    assert [line.priors for line in parse_grammar(printed).tables["start"]] == [{"a": 3}]


def test_a_parameter_deep_in_a_step_of_a_library_may_be_a_block():
    assert parse_grammar("bump(f) = relu -> -(f + 1)^2").is_library
