"""Format 1 did not record a user's operators, and some of their names are built in by now."""

from pathlib import Path

from ntc.grammar.resolve.scopes import BUILT_INS
from ntc.grammar.syntax.parser import free_names
from ntc.ops import BUILT_IN
from ntc.ops.operator import RESERVED

_BUILT_IN_THEN = {
    *RESERVED,
    *("sum", "prod", "concat", "committee", "abs", "cos", "exp", "gauss", "log", "sin", "sqrt"),
    *("square", "gelu", "leaky_relu", "relu", "sigmoid", "silu", "softsign", "tanh", "threshold"),
    *("attention", "batchnorm", "conv", "dense", "dropout", "flatten", "gru", "layernorm"),
    *("avgpool", "maxpool", "global_avg", "global_max", "resize", "upsample", "random_flip"),
    *("random_gain", "random_noise", "random_order", "random_shift", "random_stretch"),
}


def old_needs(grammar: Path) -> list[dict[str, str]]:
    """The user's operators for which a built-in one would now stand in unnoticed."""
    # Damage to that file is reported where it is read.
    text = grammar.read_text("utf-8", errors="replace") if grammar.is_file() else ""
    newer = {name for name in {*BUILT_IN, *BUILT_INS} - _BUILT_IN_THEN if name in text}
    used = newer & free_names(text) if newer else newer
    return [{"operator": name, "digest": ""} for name in sorted(used)]
