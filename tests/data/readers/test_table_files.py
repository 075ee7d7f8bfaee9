from datetime import time, timedelta

import numpy as np
import openpyxl
import pandas as pd
import pytest

from ntc.data.loading import load_cases, load_dataset
from ntc.data.options import DataOptions, FileOptions
from ntc.data.readers.cells import is_date, read_number
from ntc.data.readers.formats import read_table
from ntc.diagnostics import InputError

VALUES = [[1234.5, -2.0], [0.25, 3.0], [7.0, 12000.0], [-1.5, 4.0]]
CLEAN = "a,b\n1234.5,-2\n0.25,3\n7,12000\n-1.5,4\n"
SPELLINGS = {
    "clean": CLEAN,
    "bom and crlf": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "tabs": CLEAN.replace(",", "\t"),
    "spaces": CLEAN.replace(",", "   "),
    "space after comma": CLEAN.replace(",", ", "),
    "numpy header": "# " + CLEAN.replace(",", " "),
    "decimal comma": "a;b\n1.234,5;-2\n0,25;3\n7;12.000\n-1,5;4\n",
    "decimal comma and spaces": "a b\n1234,5 -2\n0,25 3\n7 12000\n-1,5 4\n",
    "thousands": 'a,b\n"1,234.5",-2\n0.25,3\n7,"12,000"\n-1.5,4\n',
    "accounts": "a;b\n1 234.5;(2)\n$0.25;3\n7;12'000\n1.5-;4\n",
    "title": "Results, spring\n\n" + CLEAN,
    "export details": "Exported by,me\nRows,4\n\n" + CLEAN,
    "sep line": "sep=|\n" + CLEAN.replace(",", "|"),
    "blank rows": CLEAN.replace("3\n", "3\n\n,\n   \n") + "\n,\n",
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "units": CLEAN.replace("b\n", "b\n(kg),[m]\n"),
    "total": CLEAN + "Total,12005\n",
}


def load(source, seed=0, **options):
    return load_dataset(source, DataOptions(**options), seed)


def names(dataset):
    return [str(feature) for feature in dataset.signature.features]


@pytest.fixture
def read(tmp_path):
    def read(text, **options):
        path = tmp_path / "table.csv"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_table(path, FileOptions(**options), [])

    return read


def numbers(table):
    return np.column_stack([table.numbers(name) for name in table.names]).tolist()


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_every_spelling_gives_the_clean_table(read, spelling):
    table = read(SPELLINGS[spelling])
    assert (table.names, numbers(table)) == (["a", "b"], VALUES)


@pytest.mark.parametrize(
    ("text", "names", "values"),
    [
        ("1,2\n3,4\n", ["x0", "x1"], [[1, 2], [3, 4]]),
        ("0,1\n1,5\n2,6\n", ["x0", "x1"], [[0, 1], [1, 5], [2, 6]]),
        ("0,1\n1.5,5.5\n2.5,6.5\n", ["0", "1"], [[1.5, 5.5], [2.5, 6.5]]),
        ("76 832 777\n75 811 778\n", ["x0", "x1", "x2"], [[76, 832, 777], [75, 811, 778]]),
        ("Sun spots\n5\n\n11\n16\n", ["Sun spots"], [[5], [11], [16]]),
        ("level\n1,5\n2,25\n", ["level"], [[1.5], [2.25]]),
        ("a,a\n1,2\n3,4\n", ["a", "a (2)"], [[1, 2], [3, 4]]),
        ("n,2019,2020\n1,2,3\n4,5,6\n", ["n", "2019", "2020"], [[1, 2, 3], [4, 5, 6]]),
    ],
)
def test_headers_and_lone_columns(read, text, names, values):
    table = read(text)
    assert (table.names, numbers(table)) == (names, values)


def test_a_row_of_spelled_gaps_stays_a_row(read):
    np.testing.assert_equal(read('v\n1\nNaN\n\n""\n4\n').numbers("v"), [1, np.nan, np.nan, 4])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("a,b\n", "no rows of data"),
        ("a,b\n1,2\n\n3,oops\n5,6\n7,8\n", "line 4, column `b`: `oops` is no number"),
        ("v\n1\n2\n\noops\n3\n4\n5\n", "line 5, column `v`: `oops` is no number"),
        ("a,b\n1,2\n3,inf\n5,6\n", "line 3, column `b`"),
        ("a b c\n1 2 3\n4 5\n6 7 8\n9 1 2\n", "line 3: 2 cells where the table has 3"),
        ("a,b\n1,2\n3,4,5\n6,7\n8,9\n", "line 3: 3 cells"),
        ("a,b\n1,2,3,4\n3,4\n6,7\n8,9\n", "line 2: 4 cells"),
        ("a;b\n1.234;1\n2.500;2\n", "line 2, column `a`: .* Give --decimal"),
        ("a,b\nkg,m\n1,2\n3,4\n5,6\n", "lines 1 and 2 could both be the header"),
        ("ä,b\n1,2\n".encode("cp1252"), "--encoding"),
        (CLEAN.encode("utf-16-le"), "--encoding"),
    ],
)
def test_faults_are_named(read, text, message):
    with pytest.raises(InputError, match=message):
        numbers(read(text))


def test_options_settle_what_is_ambiguous(read):
    assert numbers(read("a;b\n1.234;1\n", decimal=",")) == [[1234, 1]]
    assert numbers(read("a;b\n1.234;1\n", decimal=".")) == [[1.234, 1]]
    assert read("A,B\na,b\n1,2\n", header=2).names == ["a", "b"]
    assert numbers(read(CLEAN.encode("utf-16"), encoding="utf-16")) == VALUES


def test_words_keep_their_spelling(read):
    table = read("code,flag\n007,true\n010,false\n")
    assert [list(table.words(name)) for name in table.names] == [["007", "010"], ["true", "false"]]


def test_excel_and_parquet(tmp_path):
    frame = pd.DataFrame(VALUES, columns=["a", "b"])
    frame.to_parquet(tmp_path / "t.parquet")
    with pd.ExcelWriter(tmp_path / "t.xlsx") as book:
        pd.DataFrame({"about": ["a cover"]}).to_excel(book, sheet_name="cover", index=False)
        frame.to_excel(book, sheet_name="data", index=False, startrow=2, startcol=1)
    for name in ("t.parquet", "t.xlsx"):
        table = read_table(tmp_path / name, FileOptions(), [])
        assert (table.names, numbers(table)) == (["a", "b"], VALUES)
        (tmp_path / name).write_bytes(b"damaged")
        with pytest.raises(InputError, match="cannot read"):
            read_table(tmp_path / name, FileOptions(), [])


def test_cells():
    assert read_number("12,34,567", ".") == 1234567
    assert [read_number(cell, ".") for cell in ("1,23", "1_000", "1.2.3", "e5")] == [None] * 4
    assert not any(map(is_date, ["may", "market 12", "1.234.567", "10-20", "3.14"]))


def test_parquet_keeps_index_levels_durations_and_bytes(frame, tmp_path):
    saved = frame.assign(
        b=pd.to_timedelta(frame.b, unit="s"),
        colour=frame.colour.str.encode("utf-8"),
        tags=[[at] for at in range(120)],
    )
    saved.set_index(["a", "colour"]).to_parquet(tmp_path / "table.parquet")
    read, plain = load(tmp_path / "table.parquet", target="y"), load(frame)
    assert names(read) == names(plain)
    np.testing.assert_allclose(read.train.values, plain.train.values, atol=1e-8)


def test_a_row_of_words_that_recur_below_is_data(read):
    rows = "red,low,yes\nblue,low,no\nred,high,no\nblue,high,yes\n"
    assert (len(read(rows)), read(rows).has_header) == (4, False)
    assert read(f"colour,level,y\n{rows}").names == ["colour", "level", "y"]
    assert read(f"colour,level,y\n{rows}" * 2).has_header
    with pytest.raises(InputError, match="line 1 could be the header or data"):
        read(f"green,low,maybe\n{rows}")
    with pytest.raises(InputError, match="line 1 could be the header or data"):
        read(f"red,level,yes\n{rows}")
    assert not read(rows.replace("high", "2", 1) + "red,2,no\nred,low,no\n").has_header


def test_times_beyond_a_day_are_durations_and_a_lone_time_is_a_slip(read):
    assert numbers(read("a,b\n1:30:00,1\n36:00:05,2\n")) == [[5400, 1], [129605, 2]]
    assert read("a,b\n1:30:00,1\n24:00:00,2\n").kind("a") == "date"
    with pytest.raises(InputError, match="`1:30:00` is no number"):
        numbers(read("a,b\n5,1\n1:30:00,2\n7,3\n8,4\n"))


@pytest.mark.parametrize("columns", [1, 2])
def test_the_header_that_pandas_writes_for_numbered_columns(read, columns):
    frame = pd.DataFrame(np.arange(5, 5 + 6 * columns).reshape(6, -1), index=range(1991, 1997))
    assert numbers(read(frame.to_csv())) == frame.reset_index().to_numpy().tolist()


def test_a_word_in_most_rows_does_not_make_numbers_categories(frame):
    frame["a"] = frame.a.round(1).astype(str).where(frame.index % 5 == 0, "missing")
    with pytest.raises(InputError, match=r"`missing` is no number.*--gaps"):
        load(frame)
    assert np.isnan(load(frame, gaps="missing").train.values[:, 0]).mean() > 0.7
    frame["a"] = np.resize(["none", "none", "many", "1", "2"], len(frame))
    assert "a=many" in names(load(frame))


def test_durations_in_a_workbook_are_seconds(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["long", "lap"])
    for hours in (1, 25, 49):
        book.active.append([timedelta(hours=hours), time(0, hours, 30)])
        book.active.cell(book.active.max_row, 2).number_format = "mm:ss"
    book.save(tmp_path / "t.xlsx")
    table = read_table(tmp_path / "t.xlsx", FileOptions(), [])
    assert numbers(table) == [[3600, 90], [90000, 1530], [176400, 2970]]


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("a,b\n,\n1,2\n,\n\n3,4\n,\n\n", [np.nan, 1, np.nan, 3, np.nan]),
        ("a\tb\n1\t2\n\t\n3\t4\n", [1, np.nan, 3]),
        ("a\n1\n\n3\n\n", [1, np.nan, 3]),
    ],
)
def test_rows_to_predict_keep_their_places(frame, tmp_path, text, values):
    (tmp_path / "new.csv").write_text(text)
    cases = load_cases(tmp_path / "new.csv", None, load(frame, inputs="a").preparation)
    np.testing.assert_equal(cases.x[:, 0], values)
    assert cases.ids.tolist() == list(range(len(values)))
    assert not any("Skipped" in note for note in cases.notes)


def test_one_row_of_known_words_is_no_header(tmp_path):
    (tmp_path / "t.csv").write_text("red,low,yes\nblue,low,no\nred,high,no\nblue,high,yes\n" * 5)
    preparation = load(tmp_path / "t.csv").preparation
    for rows in (
        [["red", "low"]],
        [["red", "low"], ["blue", "high"]],
        [["red", "low"], ["red", "high"]],
    ):
        (tmp_path / "new.csv").write_text("".join(f"{','.join(row)}\n" for row in rows))
        assert load_cases(tmp_path / "new.csv", None, preparation).x.tolist() == rows


@pytest.mark.parametrize("step", [1, -1])
def test_a_saved_series_is_forecast_along_its_index(tmp_path, step):
    series = pd.Series(np.random.default_rng(0).integers(300, 900, 24), index=range(1991, 2015))
    series[::step].to_csv(path := tmp_path / "t.csv")
    cases = load_cases(path, None, load(path, lags=2, horizon=3).preparation)
    assert cases.ahead == {"": ("2015", "2016", "2017")}
    assert cases.x[-1].tolist() == [series[2014], series[2013]]
