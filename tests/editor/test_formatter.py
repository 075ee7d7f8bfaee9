import json
import runpy
from pathlib import Path
from random import Random

import pytest
from click.testing import CliRunner

from ntc.cli.app import app
from ntc.diagnostics import Source
from ntc.editor.formatter import format_text
from ntc.grammar import format_grammar, parse_grammar, shipped_grammars
from ntc.grammar.syntax.parser import parse
from ntc.grammar.syntax.tokens import tokenize

WRITERS = runpy.run_path(str(Path(__file__).parents[1] / "grammar" / "test_random_grammars.py"))
RARE_FORMS = """
use sigma-pi
use "größe #1.ntc"
let 幅 = 0.. .5 by .1
f(a, b) = x["a", lag=1] - -x[a:2] ^ -b | l: x[p: 0 | q: 1] @.5 | { c = a | b, sum(c{i: 1 | 2}) }
require depth(f) <= -1 + 3
weights f.x { context.depth >= -1/2, f[2] != "a" : -1 @2 | 1/3 @1  else : l @3 }
weights g {}
"""
GAPS = [" ", " ", " ", "   ", "\t", "\n", "\n\n\n   ", "\xa0", " #é😀 ( \n", "\n  # a = b\n\n"]


def roughened(text, rng):
    """The same tokens, with comments and odd white space among them."""
    share, parts = rng.choice([0.03, 0.2, 1]), []
    for token in tokenize(text):
        is_needed = token.kind == "SPACE" and (
            "\n" in token.text or text[token.start - 1].isalnum() or text[token.start - 1] in '."'
        )
        if rng.random() > share or token.kind == "COMMENT":
            parts.append(token.text)
        elif token.kind != "SPACE":
            parts.append(rng.choice(GAPS) + token.text)
        elif is_needed:
            parts.append(token.text + rng.choice(GAPS))
    return "".join(parts)


def written(text):
    return [each.text.rstrip() for each in tokenize(text) if each.kind != "SPACE"]


def formatted_faithfully(text):
    formatted = format_text(text)
    assert written(formatted) == written(text)
    assert format_text(formatted) == formatted
    return formatted


@pytest.mark.parametrize("writer", ["Writer", "SharingWriter"])
def test_random_grammars_keep_comments_and_meaning_and_a_second_pass_changes_nothing(writer):
    for seed in range(25):
        text = WRITERS[writer](seed, layers=seed % 2).grammar()
        formatted = formatted_faithfully(roughened(text, Random(seed)))
        assert format_grammar(parse_grammar(formatted)) == format_grammar(parse_grammar(text))


def test_so_do_aligned_grammars_and_rare_forms():
    texts = [shipped_grammars()[name].read_text() for name in ("lfe", "forecast", "cell")]
    for seed, text in enumerate(texts * 4 + [RARE_FORMS] * 40):
        formatted = formatted_faithfully(roughened(text, Random(seed)))
        assert parse(Source("", formatted)).statements == parse(Source("", text)).statements


@pytest.mark.parametrize("name", shipped_grammars())
def test_the_shipped_grammars_are_formatted(name):
    text = shipped_grammars()[name].read_text(encoding="utf-8")
    assert format_text(text) == text, f"run: ntc fmt grammars/{name}.ntc"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("", ""),
        ("\n\n # only \n\n", "# only\n"),
        ("a=b|c@ 2 let  n=1 .. 4  by 2", "a = b | c @2\nlet n = 1..4 by 2\n"),
        ("f( p,q )=g (p{ i :3 } , k = - q )", "f(p, q) = g(p{i: 3}, k=-q)\n"),
        ("a={b=x [ 0 : 2 ],b ^ 2+2*b}", "a = { b = x[0:2], b^2 + 2*b }\n"),
        ("a = x[0..n-1]-1 *w", "a = x[0..n-1] - 1 * w\n"),
        ("let\nn\n=f\n(1\n,2)", "let n = f(1, 2)\n"),
        ("ab = l : c\n|d#why\n\n\n\nb = c\n->d", "ab = l: c\n   | d  #why\n\nb = c\n -> d\n"),
        ("ab = c\n-> d\n# e\n| e", "ab = c\n         -> d\n   # e\n   | e\n"),
        ("ab =\nc\n| d", "ab =\n    c\n  | d\n"),
        ("a = f(\nb,\n# c\n) -> g(d,\ne)", "a = f(\n    b,\n    # c\n) -> g(d,\n       e)\n"),
        ("a = {\nb = c\n| d,\nb}", "a = {\n    b = c\n      | d,\n    b }\n"),
        ("a     = 1\n幅幅  = 2\nb   = 3", "a    = 1\n幅幅 = 2\nb = 3\n"),
        ("weights a{n=1:b@1}", "weights a { n = 1 : b @1 }\n"),
        ("weights a{n=1:b@1 else:c@2}", "weights a { n = 1 : b @1   else : c @2 }\n"),
        ("weights a{\nn=1:b@1 else:c@2}", "weights a {\n  n = 1 : b @1\n  else : c @2\n}\n"),
        (
            "weights a {\nn>=1 : b@1\nelse : c@2}\nweights b {\nn>=10  : b@1\nelse   : c@2}",
            "weights a {\n  n >= 1 : b @1\n  else : c @2\n}\n"
            "weights b {\n  n >= 10 : b @1\n  else    : c @2\n}\n",
        ),
    ],
)
def test_the_style(text, expected):
    assert format_text(text) == expected


def fmt(*arguments):
    return CliRunner().invoke(app, ["fmt", *map(str, arguments)], catch_exceptions=False)


@pytest.mark.parametrize(("mark", "end"), [("", "\n"), ("\ufeff", "\r\n"), ("", "\r")])
def test_a_file_keeps_its_line_endings_mode_and_links(tmp_path, mark, end):
    path, link = tmp_path / "a.ntc", tmp_path / "link.ntc"
    path.write_bytes(before := f"{mark}# größe{end}start=w".encode())
    path.chmod(0o640)
    link.symlink_to(path)
    assert fmt(link, "--check").exit_code == 1
    assert path.read_bytes() == before
    assert fmt(link).exit_code == 0
    assert path.read_bytes() == f"{mark}# größe{end}start = w{end}".encode()
    assert link.is_symlink() and path.stat().st_mode & 0o777 == 0o640
    assert fmt(link, "--check").exit_code == 0
    assert sorted(tmp_path.iterdir()) == [path, link]


def test_files_that_are_refused_stay_as_they_are_and_the_others_are_formatted(tmp_path):
    refused = {"a.ntc": b"a=(w", "b.ntc": b"a=w #\xe9", "grammar.ntc": b"a=w"}
    for name, content in {**refused, "run.json": b"{}", "good.ntc": b"a=w"}.items():
        (tmp_path / name).write_bytes(content)
    result = fmt(*(tmp_path / name for name in [*refused, "absent.ntc", "good.ntc"]), "--json")
    assert result.exit_code == 2
    for cause in ("never closed", "not UTF-8", "part of a run", "cannot read"):
        assert cause in result.stderr
    assert json.loads(result.stdout)["changed"] == [str(tmp_path / "good.ntc")]
    assert {name: (tmp_path / name).read_bytes() for name in refused} == refused


def test_a_write_that_fails_leaves_the_old_file(tmp_path, monkeypatch):
    def full_disk(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("os.fsync", full_disk)
    (path := tmp_path / "a.ntc").write_text("a=w")
    assert "No space left" in fmt(path).stderr
    assert path.read_text() == "a=w" and list(tmp_path.iterdir()) == [path]
