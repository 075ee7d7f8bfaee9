"""The one encoder: from cells to numbers and categories.

It is kept as source text, which model.py holds and which ntc's own readers run.
"""

import csv
from collections.abc import Callable, Sequence
from typing import NamedTuple

from ntc.prepare.source import Source, literal

GAPS = frozenset(["", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NAN", "null", "NULL", "?"])
"""In any column. Among words, those below are categories."""
LOST_BY_PANDAS = GAPS - {"", "?", "NAN"} | {"None", "<NA>", "#NA", "#N/A N/A", "-nan", "-NaN"}
NUMBER_GAPS = GAPS | LOST_BY_PANDAS | {"-", "--", ".", "..", "na", "n.a.", "\u2013", "\u2014"}

_TEXT = '''\
def cell_text(cell):
    """Without padding, and with accents composed as a keyboard types them."""
    text = cell.decode(errors="backslashreplace") if isinstance(cell, bytes) else str(cell)
    return unicodedata.normalize("NFC", text).strip()'''

_NUMBER = r'''
def cell_number(cell, decimal):
    """Of 1,200, $5, (3) or TRUE, or a duration's seconds. NaN for a gap, and None for a word."""
    if hasattr(cell, "total_seconds"):
        return cell.total_seconds()
    if hasattr(cell, "__float__") and not isinstance(cell, (str, bytes)):
        return float(cell)
    if (text := cell_text(cell)) in GAPS:
        return np.nan
    if text.lower() in ("false", "true"):
        return float(text.lower() == "true")
    if span := DURATION.fullmatch(text):
        return float(np.dot([float(part) for part in span.groups("0")], [86400, 3600, 60, 1]))
    text = unicodedata.normalize("NFKC", text).translate(SIGNS[decimal]).strip()
    if text.endswith((")", "-")):
        text = re.sub(r"^\((.*)\)$|^(.*)-$", r"-\1\2", text)
    return float(re.sub("[, ']", "", text)) if NUMBER.fullmatch(text) else None'''.lstrip()

_SPELLINGS = r"""
SIGNS = {
    mark: str.maketrans(".,\u2212\u2019", marks + "-'", "$\u20ac\xa3\xa5%")
    for mark, marks in {".": ".,", ",": ",."}.items()
}
DURATION = re.compile(r"(?:(-?\d+) days?,? \+?)?(\d+):(\d\d):(\d\d(?:\.\d+)?)")
NUMBER = re.compile(
    r"[+-]?((\d+|[1-9]\d?\d?([, ']\d{3})+|[1-9]\d?(,\d\d)+,\d{3})(\.\d*)?|\.\d+)([eE][+-]?\d+)?"
)""".lstrip()

_CATEGORY = '''\
def cell_category(cell, decimal, words, gap_words=()):
    """The one of `words` that a cell is or was: pandas makes 1 of 01, and a gap of None."""
    is_text = isinstance(cell, (str, bytes))
    if is_text and cell_text(cell) in words:
        return cell_text(cell)
    if (value := cell_number(cell, decimal)) is None:
        alike = [word for word in words if word == cell_text(cell)]
    elif np.isnan(value):
        alike = [""] if is_text and len(gap_words) > 1 else gap_words
    else:
        alike = [word for word in words if cell_number(word, decimal) == value]
    if len(alike) > 1:
        raise ValueError(
            f"{cell} may stand for `{alike[0]}` or `{alike[1]}`, which training kept apart: give "
            "the cells as text, as pandas.read_csv(..., dtype=str, keep_default_na=False) does"
        )
    return alike[0] if alike else None'''

_ENCODE = '''\
def encode(position, cells):
    """A column as numbers, or as a 0 or 1 for each category. An unseen word is 0 in all."""
{words}    if cells.dtype.kind in "biuf" or set(map(type, cells)) <= {{float, int}}:
        return cells.astype(float)
    numbers = [cell_number(cell, DECIMAL) for cell in cells]
    if None in numbers:
        raise ValueError(f"`{{cells[numbers.index(None)]}}` in column {{position}} is no number")
{fractions}    return np.array(numbers)'''

_ENCODE_FRACTIONS = """\
    if position in FRACTIONS:  # Training read a workbook, in which 12% is 0.12.
        return np.array(numbers) / [100 if "%" in str(cell) else 1 for cell in cells]
"""

_ENCODE_WORDS = """\
    if words := CATEGORIES.get(position):
        cells, known = list(cells), (DECIMAL, words, GAP_WORDS.get(position, ()))
        found = {cell: cell_category(cell, *known) for cell in dict.fromkeys(cells)}
        places = {cell: words.index(w) if w in words else -1 for cell, w in found.items()}
        return np.eye(len(words) + 1)[[places[cell] for cell in cells], :-1]
"""

_ENCODE_FORMAT_1 = '''\
def encode(position, values):
    """A column as numbers. A word that training did not see is 0 in every category."""
    if position not in CATEGORIES:
        return np.where(values == "", np.nan, values).astype(float)
    words = np.array([str(value).strip().removesuffix(".0") for value in values], dtype=str)
    return (words[:, None] == np.array(CATEGORIES[position])).astype(float)'''

_EACH_COLUMN = "x = np.column_stack([encode(at, cells) for at, cells in enumerate(x.T)])"

Words = dict[int, tuple[str, ...]]
"""By the position of each text column."""


class EncodeCells(NamedTuple):
    categories: Words
    gap_words: Words
    decimal: str
    gaps: str
    """Further words that mean a gap, as a line of CSV."""
    fractions: tuple[int, ...] = ()

    def numpy(self, source: Source) -> list[str]:
        if self.categories:
            _define_words(source, "CATEGORIES", self.categories)
            _define_words(source, "GAP_WORDS", self.gap_words)
        source.constants.append(f"DECIMAL = {self.decimal!r}")
        gaps = [
            cell_text(word)
            for row in csv.reader([self.gaps], skipinitialspace=True)
            for word in row
        ]
        _define_cells(source, gaps, bool(self.categories))
        if self.fractions:
            source.constants.append(literal("FRACTIONS = ", self.fractions, ""))
        words, fractions = (
            _ENCODE_WORDS * bool(self.categories),
            _ENCODE_FRACTIONS * bool(self.fractions),
        )
        source.functions.append(_ENCODE.format(words=words, fractions=fractions))
        return (
            [_EACH_COLUMN] if self.categories else ["if x.dtype != float:", f"    {_EACH_COLUMN}"]
        )


class EncodeFormat1(NamedTuple):
    """The categories of a model of the first release are spelled by its rule."""

    categories: Words

    def numpy(self, source: Source) -> list[str]:
        _define_words(source, "CATEGORIES", self.categories)
        source.functions.append(_ENCODE_FORMAT_1)
        return [_EACH_COLUMN]


def _define_words(source: Source, name: str, words: Words) -> None:
    entries = [literal(f"{at}: ", own, ",", "    ") for at, own in words.items()]
    source.constants += [f"{name} = {{", *entries, "}"] if entries else [f"{name} = {{}}"]


def _define_cells(source: Source, gaps: Sequence[str], categories: bool) -> None:
    usual = literal("GAPS = ", sorted(NUMBER_GAPS | set(gaps)), "")
    source.constants += [
        usual.replace("\u2013", r"\u2013").replace("\u2014", r"\u2014"),
        _SPELLINGS,
    ]
    source.functions += [_TEXT, _NUMBER, *[_CATEGORY] * categories]


_define_cells(_source := Source(), (), True)
_module = _source.load()
cell_text: Callable[[object], str] = _module.cell_text
cell_number: Callable[[object, str], float | None] = _module.cell_number
cell_category: Callable[[object, str, Sequence[str], Sequence[str]], str | None] = (
    _module.cell_category
)
