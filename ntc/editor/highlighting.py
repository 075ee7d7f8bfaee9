"""The Pygments lexer. Pygments imports every plugin to find one, so ntc loads only when used."""

from collections.abc import Iterator
from typing import Any

from pygments import token as style
from pygments.lexer import Lexer

_STYLES = {
    "KEYWORD": style.Keyword,
    "NAME": style.Name,
    "NUMBER": style.Number,
    "STRING": style.String.Double,
    "COMMENT": style.Comment.Single,
    "SPACE": style.Whitespace,
    "ERROR": style.Error,
}


class NtcLexer(Lexer):
    """For the grammars of ntc."""

    name = "ntc"
    aliases = ["ntc"]  # noqa: RUF012 (as Pygments declares them)
    filenames = ["*.ntc"]  # noqa: RUF012

    def get_tokens_unprocessed(self, text: str) -> Iterator[tuple[int, Any, str]]:
        from ntc.grammar.resolve.scopes import BUILT_INS
        from ntc.grammar.syntax.tokens import tokenize
        from ntc.ops import OPERATORS

        for token in tokenize(text):
            if token.text in OPERATORS or token.text in BUILT_INS:
                kind = style.Name.Builtin
            elif token.text in "()[]{},:.":
                kind = style.Punctuation
            else:
                kind = _STYLES.get(token.kind, style.Operator)
            yield token.start, kind, token.text
