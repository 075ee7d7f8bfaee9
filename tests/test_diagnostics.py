import pickle

from ntc.diagnostics import (
    MOST_SHOWN,
    Diagnostic,
    GrammarError,
    Label,
    Source,
    Span,
    error,
    in_order,
    suggest,
)


def marking(text, word, name="g.ntc"):
    start = text.index(word)
    return Span(Source(name, text), start, start + len(word))


def test_the_underline_stands_under_its_text_after_tabs_and_wide_characters():
    assert error("e", "m", marking("a = w\n層\t= bad", "bad"), label="here").render() == (
        "error[e]: m\n --> g.ntc:2:5\n  |\n2 | 層    = bad\n  |         ^^^ here"
    )


def test_a_long_line_is_cut_around_the_place():
    *_, line, underline = (
        error("e", "m", marking("a" * 500 + "bad" + "z" * 500, "bad")).render().split("\n")
    )
    assert len(line) < 125 and line.endswith("z...")
    assert line[underline.index("^") :].startswith("badz")


def test_control_characters_do_not_reach_the_terminal():
    assert "\x1b" not in error("e", "the name `\x1b[2J`", marking("a = \x1b[2J", "a")).render()


def test_a_label_in_another_file_says_which():
    labels = (Label(marking("one", "one")), Label(marking("two", "two", "lib.ntc"), "there"))
    assert (
        Diagnostic("e", "m", labels)
        .render()
        .endswith("--> lib.ntc:1:1\n  |\n1 | two\n  | --- there")
    )


def test_diagnostics_come_once_in_order_and_a_flood_is_counted():
    source = Source("g.ntc", "x" * 100)
    found = [error("e", "m", Span(source, start, start + 1)) for start in range(100)]
    *shown, last = in_order(found[::-1] * 2)
    assert shown == found[:MOST_SHOWN]
    assert (last.severity, last.message) == ("note", "70 more from here on are not shown")


def test_an_error_survives_the_way_from_a_worker():
    failure = GrammarError(error("e", "m", marking("a = bad", "bad"), help="h"))
    (copy,) = pickle.loads(pickle.dumps(failure)).diagnostics
    assert copy.to_json() == {
        "severity": "error",
        "code": "e",
        "message": "m",
        "file": "g.ntc",
        "line": 1,
        "column": 5,
        "help": "h",
    }


def test_suggestions():
    assert suggest("ReLU", ["relu", "gelu"]) == "did you mean `relu`?"
    assert suggest("hiden", ["hidden", "start"]) == "did you mean `hidden`?"
    assert suggest("pool", ["hidden", "start"]) == ""
