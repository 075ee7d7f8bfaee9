"""Collects the functions and imports that emitted code turns out to need."""

import builtins
import keyword
import re
from collections.abc import Iterable
from functools import lru_cache
from textwrap import dedent

from ntc.diagnostics import InputError

_NOT_CODE = re.compile(r"""("{3}|'{3}|"|')(?:[^"'\\]++|\\.|["'])*?\1|#[^\n]*""", re.DOTALL)
_GLOBAL_NAME = re.compile(r"(?<![\w.])[^\W\d]\w*")
_DEFINITION = re.compile(r"^(?:@[^\n]*\n)*(?:def|class) (\w+)", re.MULTILINE)
_TAKEN = re.compile(
    r"[A-Z].*|.*_\d+|h\d*|[xywl]|np|nn|torch|self|weights|init|forward|network|tree|trained|unpack"
    r"|cache|prepare|predict(_proba)?|clean|encode|next_input|by_name|fit_length|carry_forward"
    r"|sign|nonzero|relu|sigmoid|root|raised|draw|re|unicodedata|cell_(text|number|category)"
    r"|(prepare_)?covariates|phases|history_of|fill_gaps|without_season|seasonal_pattern|smooth"
    r"|mean_known|autoregress|input_effects|step_inputs"
)


_IMPORTS = (
    {
        "re": "import re",
        "unicodedata": "import unicodedata",
        "b64decode": "from base64 import b64decode",
        "cache": "from functools import cache",
    },
    {
        "np": "import numpy as np",
        "torch": "import torch",
        "F": "import torch.nn.functional as F",
        "nn": "from torch import nn",
    },
)


class Helpers:
    """Definitions on offer, by name."""

    def __init__(self, source: str) -> None:
        self.definitions = dict(_split(source))

    def offer(self, source: str) -> None:
        for name, definition in _split(source):
            if self.definitions.setdefault(name, definition) != definition:
                raise InputError(f"two operators define different helpers named `{name}`")

    def needed_by(self, code: str) -> list[str]:
        """The definitions that code calls, each after those that it calls in turn."""
        found: dict[str, str] = {}
        waiting = dict(self.definitions)

        def visit(text: str) -> None:
            for name in _names(text):
                if definition := waiting.pop(name, None):
                    visit(definition)
                    found[name] = definition

        visit(code)
        return list(found.values())


def is_taken(name: str) -> bool:
    """Whether Python or the emitted file may already use a name."""
    return bool(_TAKEN.fullmatch(name)) or keyword.iskeyword(name) or hasattr(builtins, name)


def is_taken_in_function(name: str) -> bool:
    """Few of the file's names in capitals are read by the function that computes a model."""
    return (
        name in ("F", "WEIGHTS")
        or keyword.iskeyword(name)
        or (is_taken(name) and not name[0].isupper())
    )


def imports_for(code: str) -> str:
    used = set(_names(code))
    groups = ("\n".join(line for name, line in each.items() if name in used) for each in _IMPORTS)
    return "\n\n".join(filter(None, groups))


def _names(code: str) -> Iterable[str]:
    return dict.fromkeys(_GLOBAL_NAME.findall(_NOT_CODE.sub("", code)))


@lru_cache(maxsize=256)
def _split(source: str) -> list[tuple[str, str]]:
    source = dedent(source)
    heads = list(_DEFINITION.finditer(source))
    stops = [*(head.start() for head in heads), len(source)][1:]
    return [(h[1], source[h.start() : stop].strip()) for h, stop in zip(heads, stops, strict=True)]
