"""Text to a checked `Grammar` with its probability tables, and back to text."""

from ntc.grammar.definitions import Grammar
from ntc.grammar.loader import load_grammar, parse_grammar
from ntc.grammar.syntax.files import shipped_grammars
from ntc.grammar.syntax.printer import format_grammar

__all__ = ["Grammar", "format_grammar", "load_grammar", "parse_grammar", "shipped_grammars"]
