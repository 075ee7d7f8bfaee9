"""Find the separator, the header and the first row of data from a text file's first lines."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import NamedTuple

from ntc.data.options import FileOptions
from ntc.data.readers.cells import is_date, is_number
from ntc.diagnostics import InputError
from ntc.prepare.steps.encoder import NUMBER_GAPS

SPACES = " "
LONGEST_PREAMBLE = 60

Row = list[str]


class Layout(NamedTuple):
    separator: str
    width: int
    names: Row | None
    start: int
    """The index of the first row of data."""
    body: list[Row]
    skipped: int
    """How many lines with text above the data are no header."""


def split_lines(lines: Iterable[str], separator: str) -> Iterator[Row]:
    if separator == SPACES:
        lines = (line.replace("\t", " ").strip() for line in lines)
    for row in csv.reader(lines, delimiter=separator, skipinitialspace=True):
        yield [cell.strip() for cell in row]


def find_layout(name: str, lines: list[str], options: FileOptions) -> Layout:
    header = options.header
    if not any(line.strip() for line in lines):
        raise InputError(f"{name} is empty")
    if declared := re.fullmatch(r'"?sep=(.)"?', lines[0].rstrip("\r\n")):
        separator, lines = declared[1], ["", *lines[1:]]
    else:
        separator = _find_separator(lines, options.decimal)
    rows = list(split_lines((re.sub(r"^# +", "", line) for line in lines), separator))
    if not any(map(any, rows)):
        raise InputError(f"{name} is empty")
    width = _usual_width(rows)[0]
    if header is None:
        at, start = _find_header(name, rows, width)
        if not options.old_rules:
            at, start = _by_columns_below(name, rows, at, start)
    elif header > len(rows) or (header and not any(rows[header - 1])):
        raise InputError(f"--header {header}: that line of {name} is empty")
    else:
        at, start = (header - 1 if header else None), header
    names = None if at is None else rows[at]
    if names is not None and len(names) == width - 1 and separator in (SPACES, "\t"):
        # R leaves out the name of its row labels; any other short header ends in an empty column.
        names = ["", *names] if rows[-1][-1:] != [""] else names
    skipped = sum(any(row) for index, row in enumerate(rows[:start]) if index != at)
    width = max(width, len(names or ()))
    return Layout(separator, width, names, start, [r for r in rows[start:] if any(r)], skipped)


def _usual_width(rows: list[Row]) -> tuple[int, float]:
    """The commonest number of cells in the later rows, and the share of them that has it."""
    filled = [row for row in rows if any(row)]
    later = filled[min(len(filled) // 2, LONGEST_PREAMBLE) :] or [[""]]
    width, count = max(Counter(map(len, later)).items(), key=lambda item: item[::-1])
    return width, count / len(later)


def _find_separator(lines: list[str], decimal: str | None) -> str:
    """A lone column gets a separator that does not occur in it."""

    def splits(separator: str) -> bool:
        width, share = _usual_width(list(split_lines(lines, separator)))
        return width > 1 and share >= 0.5

    def is_value(text: str) -> bool:
        return text in NUMBER_GAPS or (is_number(text) and "," not in (text[0], text[-1]))

    filled = [line.strip() for line in lines if line.strip()]
    later = filled[len(filled) // 2 :]
    spaced = splits(SPACES) and all(is_value(word) for line in later for word in line.split())
    for separator in "\t;|":
        if splits(separator):
            mixed = separator == "\t" and any(re.search(r"\d  +[-\d]", line) for line in later)
            return SPACES if spaced and mixed else separator
    if all(map(is_value, later)):
        # 12,5 and 1 234 are one number under one name, and two under two.
        heading = next((line for line in reversed(filled) if not is_value(line)), "")
        one_name = heading and "," not in heading
        if (one_name or decimal == ",") and not (spaced and len(heading.split()) != 1):
            return "\t"
    if spaced:
        return SPACES
    if splits(","):
        return ","
    return SPACES if splits(SPACES) else "\t" if any("," in line for line in later) else ","


def _find_header(name: str, rows: list[Row], width: int) -> tuple[int | None, int]:
    """The index of the header, if there is one, and of the first row of data."""
    body = [row for row in rows if len(row) == width and any(row)]
    body = body[min(len(body) // 2, LONGEST_PREAMBLE) :][:20]
    filled, tests = [], {}
    for at, cells in enumerate(zip(*body, strict=True)):
        present = [cell for cell in cells if cell not in NUMBER_GAPS]
        filled += [at] if present else []
        for test in (is_number, is_date):
            if 2 * sum(map(test, present)) > len(present):
                tests[at] = test

    def values(row: Row) -> int:
        return sum(test(row[at]) for at, test in tests.items() if at < len(row))

    def words(row: Row) -> int:
        return sum(row[at] not in NUMBER_GAPS for at in tests if at < len(row)) - values(row)

    def names_all(row: Row) -> bool:
        labelled = filled[1:] if len(filled) > 1 else filled
        return all(at < len(row) and row[at] for at in labelled) and any(row)

    def repeats_a_word(row: Row, later: list[Row]) -> bool:
        texts = [at for at in filled if at not in tests and at < len(row) and row[at]]
        return any(row[at] in other[at : at + 1] for other in later for at in texts)

    top = rows[:LONGEST_PREAMBLE]
    first = next((at for at, row in enumerate(rows) if any(row)), 0)
    rows_of_data = 0
    for at in range(first + 1, len(top)):
        # Whatever stands above an empty line and a row of names is a title, unless it is data.
        rows_of_data += len(top[at]) == width and values(top[at]) == len(tests) > 0
        if rows_of_data >= min(width, 2):
            break
        if not any(top[at - 1]) and names_all(top[at]) and words(top[at]) and not values(top[at]):
            first = at
    candidates: list[int] = []
    for at in range(first, len(rows)):
        row = rows[at]
        if not tests and names_all(row):
            return at, at + 1
        if not candidates and names_all(row) and _is_numbered_header(row, words(row), body):
            candidates.append(at)
        elif (values(row) and (candidates or (len(row) >= width and values(row) > words(row)))) or (
            candidates and repeats_a_word(row, rows[at + 1 :])
        ):
            break
        elif names_all(row) and words(row):
            candidates.append(at)
        elif candidates and set(row) - {"", "-"} and not words(row):
            break
    else:
        at = len(rows)
    if not candidates:
        above = rows[at - 1] if at else []
        if len(above) == width - 1 > 1 and all(above):
            return at - 1, at
        if sum(map(bool, above)) > 1:
            raise InputError(
                f"{name}, line {at}: the header has {sum(map(bool, above))} names for {width} "
                "columns. Name every column, or give --header with the line of the names"
            )
        return None, at
    plain = [c for c in candidates if not _is_units_or_groups(rows[c])] or candidates
    if len(plain) > 1 and width == 1 and plain[-1] - plain[0] >= len(plain):
        plain = plain[-1:]
    if len(plain) > 1:
        raise InputError(
            f"{name}: lines {plain[0] + 1} and {plain[1] + 1} could both be the header (the second "
            f"starts with `{rows[plain[1]][0]}`). Delete one, or give --header with its line number"
        )
    return plain[0], at


def _by_columns_below(
    name: str, rows: list[Row], header: int | None, start: int
) -> tuple[int | None, int]:
    """Where a row has the same kinds of cells as the rest, its columns show whether it is data."""
    at = start if header is None else header
    top = rows[at] if at < len(rows) else []
    below = [row for row in rows[at + 1 :] if len(row) == len(top) and any(row) and row != top]
    if not below:
        return header, start
    columns = list(zip(*below, strict=True))
    if header is None:
        # pandas gives its index no name, and numbers the other columns.
        numbered = len(top) > 1 and top == ["", *map(str, range(len(top) - 1))]
        is_index = all(columns[0]) and len(set(columns[0])) == len(below)
        return (at, at + 1) if numbered and is_index else (None, start)
    if start != at + 1 or any(map(_holds_values, columns)):
        return header, start
    pairs = [(cell, own) for cell, own in zip(top, columns, strict=True) if cell not in NUMBER_GAPS]
    recurring = [cell for cell, own in pairs if cell in own]
    # A word that is seen once is nothing special in a column that has other such words.
    stands_out = any(cell not in own and 1 not in Counter(own).values() for cell, own in pairs)
    if 2 * len(recurring) > len(pairs) and not stands_out:
        return None, at
    if recurring:
        raise InputError(
            f"{name}, line {at + 1} could be the header or data, as `{recurring[0]}` recurs below "
            f"it. Give --header {at + 1} if it names the columns, and else --header 0"
        )
    return header, start


def _holds_values(column: tuple[str, ...]) -> bool:
    present = [cell for cell in column if cell not in NUMBER_GAPS][:20]
    return 2 * sum(is_number(cell) or is_date(cell) for cell in present) > len(present)


def _is_numbered_header(row: Row, words: int, body: list[Row]) -> bool:
    """Names that are numbers: 0, 1, 2 as pandas writes them, years, or wavelengths."""
    cells = [cell for cell in row if cell]
    if cells == list(map(str, range(len(cells)))):
        return len(cells) > 2 or all("." in cell for own in body for cell in own[-len(cells) :])
    numbers = [float(cell) for cell in cells if re.fullmatch(r"\d+(\.\d+)?", cell)]
    steps = [b - a for a, b in pairwise(numbers)]
    if set(steps) == {1} and 1900 < numbers[0] < 2100 and len(numbers) < len(cells):
        return True
    steady = len(steps) > 1 and (min(steps) > 0 or max(steps) < 0)
    return steady and words > 0 and len(numbers) + words == len(cells)


def _is_units_or_groups(row: Row) -> bool:
    cells = [cell for cell in row if cell]
    bracketed = all(cell[0] + cell[-1] in ("()", "[]") for cell in cells)
    return bracketed or len(set(cells)) < len(cells)
