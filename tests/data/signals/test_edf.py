"""EDF, EDF+ and BDF recordings."""

import datetime

import edfio
import numpy as np
import pandas as pd
import pytest

from ntc.data.loading import load_cases, load_dataset
from ntc.data.options import DataOptions
from ntc.diagnostics import InputError

STAGES = [(0, 4, "W"), (4, 2, "N2"), (6, 6, "REM")]
START = {"starttime": datetime.time(23, 59, 58)}


def write(path, level=0, marks=None, unit="uV", patient="X", rate=10):
    """12 s of an EEG that counts the seconds from `level`, and a slower, level channel."""
    file, signal = (
        (edfio.Bdf, edfio.BdfSignal) if path.suffix == ".bdf" else (edfio.Edf, edfio.EdfSignal)
    )
    factor = 0.001 if unit == "mV" else 1
    eeg = (level + np.arange(12 * rate) / rate) * factor
    signals = [
        signal(eeg, rate, label="EEG", physical_dimension=unit),
        signal(np.full(24, 37.0), 2, label="Temp", physical_dimension="degC"),
    ]
    marks = [edfio.EdfAnnotation(*mark) for mark in marks or ()]
    file(signals, patient=edfio.Patient(code=patient), annotations=marks, **START).write(path)
    return path


def add_pause(path):
    raw = path.read_bytes().replace(b"EDF+C", b"EDF+D")
    for second in range(11, 4, -1):  # two seconds pass before the sixth
        old, new = ((b"+%d\x14\x14" % at).ljust(6, b"\0") for at in (second, second + 2))
        raw = raw.replace(old, new)
    path.write_bytes(raw)


def write_marks(path, marks, **start):
    marks = [edfio.EdfAnnotation(*mark) for mark in marks]
    edfio.Edf([], annotations=marks, **START | start).write(path)


def load(source, **options):
    return load_dataset(source, DataOptions(**{"test": 0} | options))


def seconds_and_labels(cases):
    return [(round(float(x[0, 0]), 2), y) for x, y in zip(cases.x, cases.y, strict=True)]


@pytest.fixture
def staged(tmp_path):
    for at in range(4):
        write(tmp_path / f"SC40{at}1E0-PSG.edf", 100 * at, [(1, None, "Lights off")])
        write_marks(tmp_path / f"SC40{at}1E{'CHJP'[at]}-Hypnogram.edf", STAGES)
    return load(tmp_path, annotations="edf", window="0s:2s").preparation


def test_stages_of_a_hypnogram_are_cut_into_epochs(staged, tmp_path):
    assert [(own.name, own.unit) for own in staged.inputs] == [("EEG", "uV"), ("Temp", "degC")]
    assert (staged.signal.rate, staged.covariates) == (10, None)
    cases = load_cases(tmp_path / "SC4011E0-PSG.edf", None, staged)
    labels = ["W", "W", "N2", "REM", "REM", "REM"]
    assert seconds_and_labels(cases) == list(zip(range(100, 112, 2), labels, strict=True))
    np.testing.assert_allclose(cases.x[:, 1], 37, atol=1e-3)
    halves = load_cases(
        tmp_path / "SC4011E0-PSG.edf", DataOptions(annotations="edf", stride="1s"), staged
    )
    assert [at - 100 for at, _ in seconds_and_labels(halves)] == [0, 1, 2, 4, 6, 7, 8, 9, 10]


def test_a_hypnogram_counts_from_its_own_start(staged, tmp_path):
    write_marks(
        tmp_path / "SC4001EC-Hypnogram.edf", [(0, 2, "W")], starttime=datetime.time(0, 0, 1)
    )
    assert seconds_and_labels(load_cases(tmp_path / "SC4001E0-PSG.edf", None, staged)) == [(3, "W")]


def test_no_hypnogram_is_guessed(staged, tmp_path):
    (tmp_path / "SC4001EC-Hypnogram.edf").unlink()
    notes = load(tmp_path, annotations="edf", window="0s:2s").notes
    assert "Skipped 1 record without a .edf file of annotations: `SC4001E0-PSG`." in notes
    write_marks(tmp_path / "SC4011EH-second.edf", [(0, 2, "N2")])
    with pytest.raises(InputError, match="all annotate SC4011E0-PSG"):
        load(tmp_path, annotations="edf", window="0s:2s")
    chosen = load_cases(tmp_path, DataOptions(annotations="second"), staged)
    assert seconds_and_labels(chosen) == [(100, "N2")]


@pytest.mark.parametrize("name", ["new.EDF", "new.bdf"])
def test_new_records_are_converted_and_slid_along(staged, tmp_path, name):
    path = write(tmp_path / name, unit="mV", rate=20)
    cases = load_cases(path, DataOptions(stride="4s"), staged)
    assert cases.y is None
    np.testing.assert_allclose(cases.x[1, 0], 4 + np.arange(20) / 10, atol=0.02)


def test_no_case_spans_a_pause(staged, tmp_path):
    (folder := tmp_path / "paused").mkdir()
    write_marks(folder / "a-stages.edf", [(1, 2, "W"), (4, 2, "W"), (5.5, 2, "W"), (8, 2, "N2")])
    path = write(folder / "a.edf", marks=[(0, None, "Lights off")])
    add_pause(path)
    assert seconds_and_labels(load_cases(path, None, staged)) == [(1, "W"), (6, "N2")]
    slid = load_cases(path, DataOptions(stride="2s"), staged)
    np.testing.assert_allclose(slid.x[:, 0, 0], [0, 2, 5, 7, 9], atol=0.01)


def test_the_covariates_of_beats_begin_anew_after_a_pause(tmp_path):
    seconds = np.array([1, 2, 2.6, 4, 8, 8.7, 10, 11])
    (folder := tmp_path / "beats").mkdir()
    for at in range(4):
        signal = edfio.EdfSignal(np.random.default_rng(at).normal(size=120), 10, label="II")
        edfio.Edf([signal], annotations=[], **START).write(folder / f"r{at}.edf")
        add_pause(folder / f"r{at}.edf")
        write_marks(folder / f"r{at}-beats.edf", zip(seconds, [None] * 8, "NNVN" * 2, strict=True))
    dataset = load_dataset(folder, DataOptions(annotations="edf", window="-3:3"))
    new = load_cases(folder / "r1.edf", None, dataset.preparation)
    intervals = dataset.task.model(None).intervals
    exported = [intervals(seconds[own], new.x[own]) for own in (slice(4), slice(4, 8))]
    np.testing.assert_allclose(np.vstack(exported), new.covariates.x, atol=2e-6)
    with pytest.raises(ValueError, match="a window for each beat"):
        intervals(seconds, new.x[1:])


def test_beats_covariates_and_patients(tmp_path):
    beats = [(1, None, "N"), (2, None, "N"), (2.2, None, "noise"), (2.5, None, "V"), (4, None, "N")]
    for at in range(8):
        write(tmp_path / f"r{at}.edf", 100 * at, beats, patient=f"P{at // 2}")
    table = pd.DataFrame({"file": [f"r{at}.edf" for at in range(8)], "age": np.arange(8) * 3 + 20})
    table.to_csv(labels := tmp_path / "ages.csv", index=False)
    options = {"annotations": "edf", "window": "-2:2", "labels": labels}
    dataset = load(tmp_path, **options, inputs="age", test=0.25, intervals="all")
    patients = [{int(x[0, 0]) // 200 for x in part.x} for part in (*dataset.fitted, dataset.test)]
    assert sum(map(len, patients)) == 4
    new = load_cases(tmp_path / "r1.edf", DataOptions(labels=labels), dataset.preparation)
    np.testing.assert_allclose(new.covariates.x[2, :3], [23, *np.log([0.5, 1.5])], atol=1e-5)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda raw: raw[:-30], "holds 11 data records, and its header says 12"),
        (lambda raw: b"time,EEG\n" + raw, "does not begin as EDF does"),
        (lambda raw: raw[:300], "cannot read .* as EDF"),
        (lambda raw: raw.replace(b"32767 ", b"-32768"), "gives `EEG` a minimum that equals"),
    ],
)
def test_damaged_files_are_named(staged, tmp_path, damage, message):
    path = write(tmp_path / "new.edf")
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(InputError, match=message):
        load_cases(path, DataOptions(stride="2s"), staged)
