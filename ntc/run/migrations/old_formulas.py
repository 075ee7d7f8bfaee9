"""Writes out what format 1 took for granted: standardised data, and guards near 1."""

from ntc.diagnostics import Source
from ntc.grammar.syntax.parser import parse

_GUARDED = {"/", "sqrt", "exp", "log"}


def with_old_scaling_and_guards(text: str) -> str:
    """A stored grammar or architecture. Neither line adds a decision or a node."""
    statements = parse(Source("", text)).statements
    given = {each.children[0] for each in statements if each.data == "train"}
    lines = [] if "scale" in given else ["train scale = standard"]
    is_guarded = any(any(each.scan_values(_GUARDED.__contains__)) for each in statements)
    if is_guarded and "guards" not in given:
        lines.append("train guards = near")
    head = text.rstrip("\n") + ("" if given else "\n")  # spaced as the printer would
    return "\n".join([head, *lines, ""]) if lines else text
