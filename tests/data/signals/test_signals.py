import numpy as np
import pytest

from ntc.data.loading import load_cases, load_dataset
from ntc.data.options import DataOptions
from ntc.diagnostics import InputError


def load(source, **options):
    return load_dataset(source, DataOptions(**options))


def by_id(dataset):
    parts = (dataset.train, dataset.valid, dataset.test)
    return {name: (x, y) for p in parts for name, x, y in zip(p.ids, p.x, p.y, strict=True)}


def wave(rate):
    return np.sin(2 * np.pi * np.arange(4 * rate) / rate)


@pytest.fixture
def folder(tmp_path):
    """Eight records of 4 s. 001 has twice the rate, 002 is in microvolts and 003 has a gap."""
    for number in range(8):
        name, rate = f"00{number}", 200 if number == 1 else 100
        gain = "1/uV" if number == 2 else "1000/mV"
        digital = np.column_stack([1000 * wave(rate), np.full(4 * rate, number)]).round()
        digital[25:28, 0] = -32768 if number == 3 else digital[25:28, 0]
        digital.astype("<i2").tofile(tmp_path / f"{name}.dat")
        (tmp_path / f"{name}.hea").write_text(
            f"{name} 2 {rate} {4 * rate}\n{name}.dat 16 {gain} 16 0 0 0 0 II\n"
            f"{name}.dat 16 1/NU 16 0 0 0 0 {'ABP' if number % 2 else 'PLETH'}\n"
            f"# Diagnosis: {'ill' if number % 2 else 'well'}\n# Age: {40 + number}\n"
        )
    return tmp_path


def test_records_come_in_one_unit_and_rate(folder):
    dataset = load(folder, target="diagnosis", channels="II,PLETH/ABP")
    assert (dataset.preparation.signal.rate, dataset.preparation.labels) == (100, ("ill", "well"))
    prepare = dataset.preparation.source().load().prepare
    for name, (x, _) in by_id(dataset).items():
        np.testing.assert_allclose(prepare([x])[0, 0], wave(100), atol=0.02)
        assert (x[1] == int(name)).all()
    assert "Filled 3 missing samples" in " ".join(dataset.notes)
    flat = dataset.prepare("case").train.x
    assert len(np.unique(flat[:, 1])) == len(flat)
    assert flat[:, 0].std(axis=1) == pytest.approx(1)


def test_labels_from_a_table(folder):
    rows = "".join(f"{'true' if n < 3 else 'false'};{n or '000.hea'}\n" for n in range(7))
    (folder / "labels.csv").write_text("alarm;record\n" + rows)
    dataset = load(folder, labels=folder / "labels.csv", window="1s:2s")
    assert {name for name, (_, y) in by_id(dataset).items() if y == "true"} == {"000", "001", "002"}
    assert dataset.notes[0].startswith("Skipped 1 record")
    cases = load_cases(folder, None, dataset.preparation)
    assert (cases.x.shape, cases.y) == ((8, 1, 100), None)
    cases = load_cases(folder, DataOptions(labels=folder / "labels.csv"), dataset.preparation)
    assert list(cases.y[-2:]) == ["false", None]


def test_cut_records_stay_on_one_side(folder):
    dataset = load(folder, target="Diagnosis", channels="0,1", window="0s:2s", stride="1s")
    parts = [set(part.groups) for part in (dataset.train, dataset.valid, dataset.test)]
    assert (sum(map(len, parts)), len(by_id(dataset))) == (8, 24)
    np.testing.assert_allclose(by_id(dataset)["002@100"][0][0], wave(100)[:200], atol=1e-3)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"channels": "PLETH"}, "not in 4 records, such as 001"),
        ({"window": "3s:9s"}, "lasts 4 s"),
        ({"window": "soon"}, "takes a range"),
        ({"target": "weight"}, "no record has a label"),
        ({"annotations": "atr"}, "no record has a .atr file"),
        ({"lags": 3}, "is for tables"),
    ],
)
def test_faults_are_named(folder, options, message):
    with pytest.raises(InputError, match=message):
        load(folder, **options)


def test_a_damaged_record_is_named(folder):
    (folder / "004.dat").write_bytes(b"short")
    with pytest.raises(InputError, match=r"cannot read .*004"):
        load(folder)


def test_unequal_lengths_follow_one_rule(tmp_path):
    lines = [f"{','.join(map(str, range(3 + n % 3)))}:{'ab'[n % 2]}" for n in range(12)]
    (tmp_path / "s.ts").write_text("\n".join(["@classLabel true a b", "@data", *lines]))
    prepare = load(tmp_path / "s.ts").preparation.source().load().prepare
    cases = [[[1, 2]], [[1, np.nan, 3, 4, 5, 6, 7]]]
    assert prepare(cases).tolist() == [[[1, 2, 2, 2, 2]], [[1, 1, 3, 4, 5]]]
    (tmp_path / "s.ts").write_text("@classLabel true a b\n@data\n1,oops:a")
    with pytest.raises(InputError, match=r"line 3: .*oops"):
        load(tmp_path / "s.ts")


def test_numpy_files(tmp_path):
    x, y = np.random.default_rng(0).normal(size=(20, 3, 8)), np.arange(20) % 2
    np.savez(tmp_path / "s.npz", X=x, y=y)
    dataset = load(tmp_path / "s.npz", channels="2,0", window="2:6")
    np.testing.assert_equal(by_id(dataset)[5], (x[5, [2, 0], 2:6], 1))
    np.save(tmp_path / "s.npy", x)
    assert load_cases(tmp_path / "s.npy", None, dataset.preparation).x.shape == (20, 2, 4)
    (tmp_path / "labels.csv").write_text("kind\n" + "a\nb\n" * 10)
    assert load(tmp_path / "s.npy", labels=tmp_path / "labels.csv").preparation.labels == ("a", "b")
    np.savez(tmp_path / "k.npz", x_train=x[:14], y_train=y[:14], x_test=x[14:], y_test=y[14:])
    np.testing.assert_equal(load(tmp_path / "k.npz").test.x, x[14:])
    np.savez(tmp_path / "t.npz", x=x[:, 0], y=x[:, 1, :2])
    assert load(tmp_path / "t.npz").signature.outputs == 2
    np.save(tmp_path / "p.npy", np.array([{}], dtype=object))
    with pytest.raises(InputError, match="without pickles"):
        load(tmp_path / "p.npy")


def test_originals_equal_the_cut_records(shared_data):
    folder = shared_data / "vt-alarms"
    options = {"labels": folder / "splits.csv", "split": "split0", "channels": "0,1,PLETH/ABP"}
    dataset = load(folder, **options)
    assert (len(dataset.train), len(dataset.valid), len(dataset.test)) == (174, 44, 94)
    assert dataset.preparation.labels == ("false", "true")
    full = shared_data / "vt-alarms-full"
    originals = load_cases(full, DataOptions(window="280s:300s"), dataset.preparation)
    for name, x in zip(originals.ids, originals.x, strict=True):
        np.testing.assert_equal(x, load_cases(folder / name, None, dataset.preparation).x[0])
    with pytest.raises(InputError, match="not 3x75000"):
        load_cases(full, None, dataset.preparation)


def test_beats_of_one_record_are_split_in_time(shared_data):
    dataset = load(shared_data / "wfdb-samples", annotations="atr", window="-1s:1s")
    train, valid, test = (
        [int(name.split("@")[1]) for name in part.ids]
        for part in (dataset.train, dataset.valid, dataset.test)
    )
    assert max(train) + 720 <= min(valid) < max(valid) <= min(test) - 720
    assert np.median(dataset.train.x[:, 0, 340:380].argmax(axis=1)) == pytest.approx(20, abs=2)


def test_every_wfdb_format(shared_data, tmp_path):
    records = ["03700181", "041s", "100", "3000003_0003", "test01_00s"]
    rows = "".join(f"{name},{at % 2}\n" for at, name in enumerate(records))
    (tmp_path / "labels.csv").write_text("record,kind\n" + rows)
    options = {"labels": tmp_path / "labels.csv", "window": "0s:8s", "test": 0}
    cases = by_id(load(shared_data / "wfdb-samples", **options))
    assert sorted(cases) == records
    assert cases["041s"][0].shape == (2, 4000)
    assert cases["041s"][0][0, 0] == pytest.approx(168 / 2000)
