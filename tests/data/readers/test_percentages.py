"""A percentage is 12 in text and 0.12 in a workbook, and a model takes either."""

import numpy as np
import openpyxl
import pandas as pd
import pytest

import ntc

RATES = np.random.default_rng(0).integers(1, 60, 40)


def save(path, number_format="0%", divisor=100):
    if path.suffix == ".csv":
        path.write_text("rate,y\n" + "".join(f"{rate}%,{2 * rate}%\n" for rate in RATES))
        return path
    book = openpyxl.Workbook()
    book.active.append([None, "rate", "y"])
    for rate in RATES.tolist():
        book.active.append([None, rate / divisor, 2 * rate / divisor])
    for row in book.active.iter_rows(min_row=2):
        for cell in row:
            cell.number_format = number_format
    book.save(path)
    return path


@pytest.mark.parametrize(("trained", "unit"), [("a.csv", 1), ("a.xlsx", 0.01)])
def test_percentages_are_read_as_in_training(tmp_path, trained, unit):
    run = ntc.train_architecture("start = w * x[0] + w", save(tmp_path / trained), tmp_path / "run")
    run, right = ntc.open_run(run.path), pytest.approx(2 * RATES * unit, rel=1e-4)
    frame = pd.read_csv(save(tmp_path / "b.csv"))
    for data in (tmp_path / "b.csv", save(tmp_path / "b.xlsx"), frame):
        predictions = ntc.predict_data(run, data)
        assert predictions.table["prediction"].to_numpy() == right
        assert "was fitted on" in " ".join(predictions.notes)
    assert run.model.predict(frame) == right


def test_a_quoted_percent_sign_is_only_a_suffix(tmp_path):
    run = ntc.train_architecture("start = w * x[0] + w", save(tmp_path / "a.csv"))
    table = ntc.predict_data(run, save(tmp_path / "b.xlsx", '0"%"', 1)).table
    assert table["prediction"].to_numpy() == pytest.approx(2 * RATES, rel=1e-4)
