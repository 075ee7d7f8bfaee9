"""How a cell spells a gap, a number or a date."""

import re
import unicodedata
from collections.abc import Iterable

from ntc.prepare.steps.encoder import NUMBER_GAPS, cell_number, cell_text

NO_LABELS = frozenset(["", "NaN", "nan", "NAN", "#N/A"])
"""Programs write these for a gap. People also use the others, such as `NA`, for a class."""
BOOLEANS = ("false", "true")
MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"
WEEKDAY = r"(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? "
TIME = r"\d{1,2}:\d\d(?::\d\d(?:[.,]\d+)?)? ?(?:[ap]m)? ?(?:z|utc|[+-]\d\d(?::?\d\d)?)?"
_DAYS = (
    r"\d{4}([-/.])\d\d?\1\d\d?",
    r"\d\d?([-/.])\d\d?\2(?:\d\d|\d{4})",
    r"[12]\d{3}[-/m](?:0?[1-9]|1[012])",
    r"(?:0?[1-9]|1[012])[-/][12]\d{3}",
    rf"(?=.*\d\d)[\d ./-]*(?:(?:st|nd|rd|th) )?{MONTH}(?:uary|ruary|ch|il|e|y|ust|t|tember|ober"
    r"|ember)?[\d ,./-]*(?:(?:st|nd|rd|th),? \d+)?",
    r"\d{4}[- ]?(?:q[1-4]|w\d\d)|q[1-4][- /]?\d{4}",
)
_DATE = re.compile(rf"(?:{WEEKDAY})?(?:{'|'.join(_DAYS)})(?:,?[ t]{TIME})?|{TIME}", re.IGNORECASE)


def read_number(cell: str, decimal: str) -> float | None:
    """The number in a cell, NaN for a gap, or None for anything else, such as TRUE or a time."""
    return None if ":" in cell or cell.strip().lower() in BOOLEANS else cell_number(cell, decimal)


def is_number(cell: str) -> bool:
    return cell not in NUMBER_GAPS and any(read_number(cell, mark) is not None for mark in ".,")


def is_date(cell: str) -> bool:
    return len(cell) < 60 and bool(_DATE.fullmatch(cell.strip()))


def shown_decimal(cells: Iterable[str]) -> str | None:
    """The decimal mark that most of the cells with only one reading show, if any do."""
    votes = 0
    for cell in cells:
        if "." in cell or "," in cell:
            votes += (read_number(cell, ".") is not None) - (read_number(cell, ",") is not None)
    return None if votes == 0 else "." if votes > 0 else ","


def spell(value: object) -> str:
    """A number as a word, in which 3.0 is 3."""
    return cell_text(value).removesuffix(".0")


def plain_text(text: str) -> str:
    """Accents in their composed form, as a keyboard types them."""
    return unicodedata.normalize("NFC", text)
