"""Holds ntc.lark, the Pygments lexer and the TextMate grammar together."""

import json
import re
import tomllib
from importlib.metadata import EntryPoint
from pathlib import Path

from pygments import token as style

from ntc.grammar import shipped_grammars
from ntc.grammar.syntax.parse_errors import KEYWORDS
from ntc.grammar.syntax.parser import lark_parser
from ntc.grammar.syntax.tokens import tokenize

ROOT = Path(__file__).parents[2]
LITERALS = [each.pattern.value for each in lark_parser().terminals if each.pattern.type == "str"]
TEXT = "\n".join(
    [
        " ".join(LITERALS),
        r'<= >= != < > 1..4 .5e-3 1_000 "a \" # b" größe user by_2 # "c',
        *(path.read_text(encoding="utf-8") for path in shipped_grammars().values()),
    ]
)
SCOPES = {
    "keyword.control": style.Keyword,
    "keyword.operator": style.Operator,
    "comment": style.Comment,
    "string": style.String,
    "constant.numeric": style.Number,
    "punctuation": style.Punctuation,
    "entity": style.Name,
    "variable": style.Name,
}


def lexer():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    return EntryPoint("ntc", project["entry-points"]["pygments.lexers"]["ntc"], "").load()()


def test_the_tokens_and_keywords_are_the_parsers():
    tokens = [each.text for each in tokenize(TEXT) if each.kind not in ("SPACE", "COMMENT")]
    assert tokens == list(lark_parser().lex(TEXT))
    assert set(KEYWORDS) == set(filter(str.isalpha, LITERALS))


def test_pygments_marks_operators_and_takes_any_text():
    assert list(lexer().get_tokens("let a=relu $")) == [
        (style.Keyword, "let"),
        (style.Whitespace, " "),
        (style.Name, "a"),
        (style.Operator, "="),
        (style.Name.Builtin, "relu"),
        (style.Whitespace, " "),
        (style.Error, "$"),
        (style.Whitespace, "\n"),
    ]


def test_textmate_and_pygments_agree_on_every_token():
    rules = json.loads((ROOT / "editors/vscode/ntc.tmLanguage.json").read_text())["patterns"]
    pattern = re.compile("|".join(f"({each['match']})" for each in rules))
    matches = [match for line in TEXT.split("\n") for match in pattern.finditer(line)]
    tokens = [each for each in lexer().get_tokens(TEXT) if each[0] is not style.Whitespace]
    for match, (kind, text) in zip(matches, tokens, strict=True):
        scope = rules[match.lastindex - 1]["name"]
        assert match[0] == text
        assert kind in next(SCOPES[each] for each in SCOPES if scope.startswith(each)), text
    keywords = next(each["match"] for each in rules if each["name"].startswith("keyword.control"))
    assert set(re.findall("[a-z]{2,}", keywords)) == set(KEYWORDS)
