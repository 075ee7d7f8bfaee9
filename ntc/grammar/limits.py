"""Limits on a grammar, far above real use, so that a runaway one is refused quickly."""

import sys

MAX_FILE_BYTES = 256_000
MAX_FILES = 50
MAX_BRACKETS = 100
"""Brackets open at once."""
MAX_PARAMETERS = 100
"""Of a rule, and names in one pair of braces."""
MAX_RULE_NESTING = 500
"""Uses of rules inside one another, in one derivation."""
MAX_COPIES = 10_000
"""The `n` of `e{n}`."""
MAX_OPTIONS = 100_000
"""Values in one range."""
MAX_TERMS = 200_000
"""Terms in a derivation once every rule and copy is written out."""
MAX_VALUES = 1_000_000_000
"""Weights in a model, and values that one layer yields for one case."""
MAX_DIGITS = 300
"""Digits in a number's numerator and in its denominator. Every such number fits a float."""
MAX_POWERS = 8
"""Powers in one chain, as in `a ^ b ^ c`."""

_FRAMES_NEEDED = 8_000


def allow_deepest_nesting() -> None:
    """Python's default recursion limit lies below what the limits above admit."""
    sys.setrecursionlimit(max(sys.getrecursionlimit(), _FRAMES_NEEDED))
