"""Writes out how format 1 placed strided windows: centred, even if the last samples went unread."""

from typing import Any

from ntc.diagnostics import Source
from ntc.grammar.syntax.parser import parse

MARK = ", centred=1"
_PARAMETERS = {
    "conv": ("channels", "size", "stride"),
    "maxpool": ("size", "stride"),
    "avgpool": ("size", "stride"),
}


def with_old_padding(text: str) -> str:
    """A stored grammar or architecture, with `centred=1` in each call where that may matter."""
    if not any(name in text for name in _PARAMETERS):
        return text
    statements = parse(Source("", text)).statements
    own = {each.children[0] for each in statements if each.data in ("rule", "let")}
    calls = (call for each in statements for call in each.find_data("call"))
    ends = [c.meta.end_pos for c in calls if c.children[0] not in own and _may_move(*c.children)]
    for end in sorted(ends, reverse=True):
        bracket = text.rindex(")", 0, end)
        text = f"{text[:bracket]}{MARK}{text[bracket:]}"
    return text


def _may_move(name: Any, *arguments: Any) -> bool:
    """Whether the call's windows now lie elsewhere, for some numbers and some length."""
    given = {
        parameter: each
        for parameter, each in zip(_PARAMETERS.get(name, ()), arguments, strict=False)
        if each.data != "keyword"
    }
    given |= dict(each.children for each in arguments if each.data == "keyword")
    if name not in _PARAMETERS or "stride" not in given:
        return False
    size, stride = _written_number(given.get("size")), _written_number(given["stride"])
    if size is None or stride is None:
        return stride is None or stride > 2
    if name == "conv":
        return size // 2 + 1 < stride <= size
    return (size + 1) // 2 < stride < size


def _written_number(tree: Any) -> int | None:
    is_whole = tree is not None and tree.data == "number" and tree.children[0].isdecimal()
    return int(tree.children[0]) if is_whole else None
