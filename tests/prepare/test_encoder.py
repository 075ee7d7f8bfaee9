"""One table gives one input to the graph, however pandas or a spreadsheet hands it over."""

import io
import unicodedata

import numpy as np
import pandas as pd
import pytest

import ntc
from ntc.data.loading import load_cases, load_dataset
from ntc.data.options import DataOptions
from ntc.emit import load_source

ROWS = 40
WORDS = [
    ["TRUE", "FALSE"],
    ["true", "false", ""],
    ["01", "02", "10"],
    ["007", "1.50", "2.0", ""],
    ["1", "2", "x"],
    ["Zürich", "Besançon", "Oslo", "NA"],
    ["None", "Mild", "Severe"],
    ["USB 2.0", "USB 2", "USB 3.0", ""],
    ["2.0", "2.1", "beta"],
    ["a", "A", "-", "?"],
]
NUMBERS = {"1,200": 1200, "$5": 5, "(3)": -3, "12%": 12, "\u22122.5": -2.5, "1e3": 1000, "7": 7}
GAPS = ["", "NA", "?", "-", "None"]


def drawn_table(seed):
    """Cells as a file spells them, and the numbers that they mean."""
    random = np.random.default_rng(seed)
    columns = {
        f"w{at}": random.permutation(np.resize(WORDS[(3 * seed + at) % len(WORDS)], ROWS))
        for at in range(3)
    }
    spelled = random.choice([*NUMBERS, GAPS[seed % len(GAPS)]], ROWS)
    plain = random.normal(size=ROWS).round(3)
    cells = pd.DataFrame(columns | {"spelled": spelled, "plain": plain.astype(str)})
    return cells, np.column_stack([[NUMBERS.get(cell, np.nan) for cell in spelled], plain])


def handed_over(text, folder):
    def read(**options):
        return pd.read_csv(io.StringIO(text), **options)

    usual, verbatim = read(), read(dtype=str, keep_default_na=False)
    usual.to_parquet(folder / "t.parquet")
    usual.to_excel(folder / "t.xlsx", index=False)
    usual.to_csv(folder / "again.csv", index=False)
    frames = [
        usual,
        verbatim,
        read(dtype=str),
        read(dtype="category"),
        read(dtype_backend="pyarrow"),
        usual.convert_dtypes(),
        usual.astype(object).where(usual.notna(), None),
        verbatim.map(lambda cell: f" {unicodedata.normalize('NFD', cell)}\xa0"),
        usual.iloc[:, ::-1].rename(columns=lambda name: f" {name.upper()}"),
        pd.read_parquet(folder / "t.parquet"),
        pd.read_excel(folder / "t.xlsx"),
    ]
    arrays = [usual.to_numpy(), usual.to_numpy().tolist(), verbatim.to_numpy(dtype=str)]
    return frames, arrays, [folder / name for name in ("t.parquet", "t.xlsx", "again.csv")]


@pytest.mark.parametrize("seed", range(len(WORDS)))
def test_every_way_of_handing_over_a_table_gives_the_input_of_training(seed, tmp_path):
    cells, numbers = drawn_table(seed)
    cells.assign(y=np.sqrt(np.arange(ROWS))).to_csv(tmp_path / "train.csv", index=False)
    options = DataOptions(categories="w0,w1,w2", inputs=list(cells), test=0)
    dataset = load_dataset(tmp_path / "train.csv", options)
    preparation = dataset.preparation
    indicators = [
        cells[name] == word
        for name in ("w0", "w1", "w2")
        for word in sorted(set(cells[name]) - {"", "NA", "?"})
    ]
    filled = np.where(np.isnan(numbers), np.nanmedian(numbers, axis=0), numbers)
    expected = np.column_stack([*indicators, filled])
    np.testing.assert_allclose(dataset.prepare("none").train.x, expected[dataset.train.ids], 1e-6)
    prepare = preparation.source().load().prepare
    frames, arrays, files = handed_over(cells.to_csv(index=False), tmp_path)
    for given in frames + arrays:
        np.testing.assert_array_equal(prepare(given), expected)
    np.testing.assert_array_equal(np.vstack([prepare([row]) for row in arrays[1]]), expected)
    for given in [*frames, *files, tmp_path / "train.csv"]:
        np.testing.assert_array_equal(prepare(load_cases(given, None, preparation).x), expected)


def trained_on(words, path):
    frame = pd.DataFrame({"w": np.resize(words, ROWS), "y": np.sqrt(np.arange(ROWS))})
    frame.to_csv(path, index=False)
    preparation = load_dataset(path, DataOptions(categories="w", test=0)).preparation
    return preparation, preparation.source().load().prepare


@pytest.mark.parametrize("words", [["01", "1", "2"], ["1.1", "1.10", "2"], ["", "None", "x"]])
def test_what_pandas_has_merged_is_refused(words, tmp_path):
    preparation, prepare = trained_on(words, path := tmp_path / "t.csv")
    expected = np.resize(words, ROWS)[:, None] == np.array([word for word in words if word])
    assert (prepare(pd.read_csv(path, dtype=str, keep_default_na=False)) == expected).all()
    assert (prepare(load_cases(path, None, preparation).x) == expected).all()
    with pytest.raises(ValueError, match="training kept apart"):
        prepare(pd.read_csv(path))
    with pytest.raises(ntc.InputError, match=r"column `w`.*training kept apart"):
        load_cases(pd.read_csv(path), None, preparation)


def test_a_frame_with_gaps_beside_the_word_none_keeps_them_apart():
    frame = pd.DataFrame({"w": ["None", None, "x"] * 10, "y": np.sqrt(np.arange(30))})
    prepare = load_dataset(frame).preparation.source().load().prepare
    assert prepare(frame[:3]).tolist() == [[1, 0], [0, 0], [0, 1]]


def test_numbers_keep_the_decimal_mark_and_the_gaps_of_training(tmp_path):
    path = tmp_path / "t.csv"
    path.write_text("a;y\n" + "".join(f"1.00{n},5;{n},1\nlost;{n},2\n" for n in range(9)))
    preparation = load_dataset(path, DataOptions(gaps="lost", test=0)).preparation
    prepare = preparation.source().load().prepare
    assert prepare([["1.200"], [1.2], ["lost"]]).tolist() == [[1200], [1.2], [1004.5]]
    with pytest.raises(ValueError, match=r"`1\.5` in column 0 is no number"):
        prepare([["1.5"]])


def test_truth_values_and_durations_are_numbers(tmp_path):
    random = np.random.default_rng(0)
    seconds, flags = random.integers(1, 200_000, ROWS), random.random(ROWS) < 0.5
    frame = pd.DataFrame({"on": flags, "took": pd.to_timedelta(seconds, "s"), "y": seconds / 7})
    preparation = load_dataset(frame).preparation
    prepare, expected = preparation.source().load().prepare, np.column_stack([flags, seconds])
    frame.to_csv(tmp_path / "t.csv", index=False)
    for given in (frame, pd.read_csv(tmp_path / "t.csv")):
        assert (prepare(given) == expected).all()
    assert (load_cases(tmp_path / "t.csv", None, preparation).x == expected).all()


def test_a_column_that_the_graph_never_reads_may_be_absent(tmp_path):
    random = np.random.default_rng(0)
    a, b = random.normal(size=(2, ROWS))
    frame = pd.DataFrame({"w": ["p", "q"] * 20, "a": a, "b": b, "y": 3 * b})
    run = ntc.train_architecture("start = w * x[3] + w", frame, tmp_path / "run")
    saved, expected = load_source((run.path / "model.py").read_text()), run.model.predict(frame)
    frame[["b"]].to_csv(tmp_path / "new.csv", index=False)
    result = ntc.predict_data(run, tmp_path / "new.csv")
    assert not result.notes
    for found in (saved.predict(frame[["b"]]), run.model.predict(frame[["b", "w"]])):
        np.testing.assert_array_equal(found, expected)
    np.testing.assert_allclose(result.table.prediction, expected)
    for predict in (run.model.predict, lambda table: ntc.predict_data(run, table)):
        with pytest.raises(ntc.InputError, match="lacks `b`"):
            predict(frame[["w", "a"]])


def test_a_forecast_does_without_a_driver_that_it_never_reads():
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"u": random.normal(size=60), "v": np.sin(np.arange(60) / 3)})
    architecture = "start = w * x[0] + w * x[1]"
    run = ntc.train_architecture(architecture, frame, inputs="u", lags=2, horizon=3)
    without, whole = (ntc.predict_data(run, table).table for table in (frame[["v"]], frame))
    pd.testing.assert_frame_equal(without, whole)
