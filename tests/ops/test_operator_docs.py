"""Keeps the tables of docs/reference/operators.md true. Run this file to rewrite them."""

import re
from pathlib import Path

from ntc.editor.symbols import signature_of
from ntc.ops import DIVIDE, OPERATORS, SUBTRACT

PAGE = Path(__file__).resolve().parents[2] / "docs/reference/operators.md"


def usage(operator):
    return f"x {operator.name} y" if operator in (SUBTRACT, DIVIDE) else signature_of(operator)


def section_of(operator):
    if operator.merges:
        return "Merges"
    if operator.expression:
        return "Elementwise"
    if operator.training_only:
        return "During training only"
    if operator.is_fitted:
        return "Fitted without a gradient"
    return "Layers with weights" if operator.layer else "Without weights"


def current_page():
    sections = {}
    for operator in (*OPERATORS.values(), SUBTRACT, DIVIDE):
        formula = f": `{operator.expression}`" if operator.expression else ""
        row = f"| `{usage(operator)}` | {operator.summary}{formula} |"
        sections.setdefault(section_of(operator), []).append(row)
    tables = [
        "\n".join([f"## {title}", "", "| Operator | Meaning |", "|---|---|", *rows])
        for title, rows in sections.items()
    ]
    generated = "\n\n".join(["<!-- generated -->", *tables, "<!-- end -->"])
    page = PAGE.read_text(encoding="utf-8")
    return re.sub("<!-- generated -->.*<!-- end -->", lambda _: generated, page, flags=re.DOTALL)


def test_the_tables_are_current():
    assert PAGE.read_text(encoding="utf-8") == current_page(), f"run: python {__file__}"


if __name__ == "__main__":
    PAGE.write_text(current_page(), encoding="utf-8")
