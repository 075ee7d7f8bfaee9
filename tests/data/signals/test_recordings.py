"""Units, rates, channels and annotations of WFDB records."""

import numpy as np
import pytest
import wfdb

from ntc.data.loading import load_cases, load_dataset
from ntc.data.options import DataOptions
from ntc.data.readers.units import factor
from ntc.diagnostics import InputError
from ntc.run.migrations.upgrading import upgrade

RAMP = np.arange(40)


def write(folder, name, channels, label="a", rate=10, head=""):
    """`channels` maps `NAME GAIN/UNIT` to digital samples."""
    folder.mkdir(exist_ok=True)
    digital = np.column_stack(list(channels.values()))
    digital.astype("<i2").tofile(folder / f"{name}.dat")
    lines = [head or f"{name} {len(channels)} {rate} {len(digital)}"]
    lines += [f"{name}.dat 16 {key.split()[1]} 16 0 0 0 0 {key.split()[0]}" for key in channels]
    (folder / f"{name}.hea").write_text("\n".join([*lines, f"# {label}\n"]), encoding="utf-8")


def records(folder, channels=None):
    for at in range(8):
        write(folder, f"r{at}", channels or {"II 1/mV": RAMP + at}, "ab"[at % 2])
    return folder


def load(source, **options):
    return load_dataset(source, DataOptions(test=0, **options))


def by_id(dataset):
    return {n: x for p in (dataset.train, dataset.valid) for n, x in zip(p.ids, p.x, strict=True)}


@pytest.mark.parametrize(
    ("own", "wanted", "right"),
    [
        *((micro, "mV", 1e-3) for micro in ("uV", "uv", "UV", "\u00b5V", "\u03bcV")),
        ("nV", "mV", 1e-6),
        ("MV", "V", 1e-3),
        ("MV", "mV", 1),
        ("kPa", "mmHg", 7.50062),
        ("cmH2O", "MMHG", 0.735559),
        ("cmH\u2082O", "mbar", 0.980665),
        ("MPa", "hPa", 1e4),
        ("kOhm", "ohm", 1e3),
        ("mL/min", "L/min", 1e-3),
        ("mg/dL", "g/L", 0.01),
        ("cm2", "m^2", 1e-4),
        ("mm", "m", 1e-3),
        ("mg", "m/s^2", 9.80665e-3),
        ("cm/s\u00b2", "g", 1.019716e-3),
        ("g", "V/s2", None),
        *((a, b, None) for a, b in [("mV", "mmHg"), ("NU", "mV"), ("min", "in"), ("NU", "U")]),
        *(
            (a, b, None)
            for a, b in [("MW", "mW"), ("degC", "degF"), ("L/min", "L/s"), ("L/s", "L")]
        ),
        ("Deg_C", "\N{DEGREE SIGN}C", 1),
        ("degF", "C", None),
        ("mm_Hg", "mmHg", 1),
        ("a.u.", "NU", 1),
        ("/min", "BPM", 1),
        ("percent", "%", 1),
    ],
)
def test_units_convert(own, wanted, right):
    assert factor(own, wanted) == (right and pytest.approx(right, rel=1e-5))


def test_records_agree_on_a_unit_or_are_refused(tmp_path):
    records(tmp_path, {"ABP 1/mmHg": RAMP})
    write(tmp_path, "r0", {"ABP 7.50062/kPa": RAMP})
    dataset = load(tmp_path)
    np.testing.assert_allclose(by_id(dataset)["r0"][0], RAMP, rtol=1e-5)
    assert by_id(load(tmp_path, old_rules=1))["r0"].max() == pytest.approx(39 / 7.50062)
    write(tmp_path, "r3", {"ABP 1/mV": RAMP})
    with pytest.raises(InputError, match="in mV in record r3"):
        load(tmp_path)
    with pytest.raises(InputError, match="r3 has `ABP` in mV, which cannot be converted"):
        load_cases(tmp_path, None, dataset.preparation)


def test_segments_are_converted_one_by_one(tmp_path):
    records(tmp_path)
    write(tmp_path, "m_1", {"II 1/uV": 1000 * RAMP[:10]})
    write(tmp_path, "m_2", {"V 1/mV": RAMP[:10], "II 1/mV": RAMP[10:20]})
    write(tmp_path, "m_3", {"V 1/mV": RAMP[:10]})
    signals = "".join(f"~ 0 1/mV 16 0 0 0 0 {name}\n" for name in ("II", "V"))
    (tmp_path / "m_0.hea").write_text("m_0 2 10 0\n" + signals)
    (tmp_path / "m.hea").write_text("m/5 2 10 40\nm_0 0\n~ 10\nm_1 10\nm_2 10\nm_3 10\n# a\n")
    right = np.r_[[np.nan] * 10, RAMP[:20], [np.nan] * 10]
    np.testing.assert_allclose(by_id(load(tmp_path))["m"][0], right)
    np.testing.assert_allclose(by_id(load(tmp_path, window="15:25"))["m"][0], right[15:25])
    write(tmp_path, "m_2", {"II 1/mmHg": RAMP[:10]})
    with pytest.raises(InputError, match="in mmHg in the segment m_2"):
        load(tmp_path)


@pytest.mark.parametrize(
    "head", ["r3 1 10 0", "r3 1 10", "\ufeffr3 1 10 40", "\ufeff#\nr3 1 10 0 9:00"]
)
def test_odd_headers_are_read_and_empty_records_skipped(tmp_path, head):
    records(tmp_path)
    write(tmp_path, "r3", {"II 1/mV": RAMP}, head=head)
    (tmp_path / "r8.hea").write_text("r8 0 10 40\n# a\n")
    dataset = load(tmp_path)
    assert (len(by_id(dataset)), by_id(dataset)["r3"].tolist()) == (8, [RAMP.tolist()])
    assert "Skipped 1 record without signals: `r8`." in dataset.notes


@pytest.fixture
def by_position(tmp_path):
    for at in range(8):
        names = ["II 1/mV", "V 1/mV", "PLETH 1/NU"] if at else ["I 1/mV", "III 1/mV", "ABP 1/mmHg"]
        channels = {name: RAMP + place for place, name in enumerate(names)}
        write(tmp_path / "train", f"r{at}", channels, "ab"[at % 2])
    return load(tmp_path / "train").preparation


@pytest.mark.parametrize(
    ("channels", "right"),
    [
        ("II/mV V/mV PLETH/NU", [0, 1, 2]),
        ("PLETH/NU v/mV II/mV", [2, 1, 0]),
        ("V/mV II/mV ABP/mmHg", [1, 0, 2]),
        ("III/mV I/mV ABP/mmHg", [1, 0, 2]),
        ("RESP/NU II/mV V/mV PLETH/NU", [1, 2, 3]),
        ("PLETH/NU aVR/mV V/mV", [1, 2, 0]),
        ("Pulse/NU A/mV B/mV", [1, 2, 0]),
        ("II/mV PLETH/NU ABP/mmHg", None),
        ("II/mV PLETH/mV ABP/mmHg", None),
    ],
)
def test_channels_come_in_the_order_of_training(by_position, tmp_path, channels, right):
    keys = [each.replace("/", " 1/") for each in channels.split()]
    write(tmp_path, "new", {key: RAMP + at for at, key in enumerate(keys)})
    if right is None:
        with pytest.raises(InputError, match="not among the channels of record new"):
            load_cases(tmp_path / "new", None, by_position)
    else:
        assert load_cases(tmp_path / "new", None, by_position).x[0, :, 0].tolist() == right


def test_channels_that_are_given_win(by_position, tmp_path):
    write(tmp_path, "new", {"II 1/mV": RAMP, "V 1/mV": RAMP + 1, "PLETH 1/NU": RAMP + 2})
    cases = load_cases(tmp_path / "new", DataOptions(channels="V,II,2"), by_position)
    assert cases.x[0, :, 0].tolist() == [1, 0, 2]
    with pytest.raises(InputError, match="`PLETH` in NU, which cannot be converted"):
        load_cases(tmp_path / "new", DataOptions(channels="2,1,0"), by_position)


def test_training_records_do_not_swap_quantities(by_position, tmp_path):
    write(tmp_path / "train", "r1", {"PLETH 1/NU": RAMP, "III 1/mV": RAMP, "V 1/mV": RAMP})
    with pytest.raises(InputError, match="changes its place"):
        load(tmp_path / "train")


@pytest.mark.parametrize("rate", [249.89, 250.07, 127.913])
def test_beats_do_not_drift_at_an_odd_rate(tmp_path, rate):
    beats = np.arange(500, 60_000, 6000)
    wave = 1000 * np.exp(-(((np.arange(60_000) - 500 + 3000) % 6000 - 3000) ** 2) / 18)
    for name, own in (("a", 250), ("b", 250), ("c", rate)):
        write(tmp_path, name, {"II 1000/mV": wave}, rate=own)
        wfdb.wrann(name, "atr", beats, ["N", "?"] * 5, write_dir=str(tmp_path))
    dataset = load(tmp_path, annotations="atr", window="-100:100", intervals="none")
    assert dataset.preparation.labels == ("?", "N")
    assert [x.argmax() for x in by_id(dataset).values()] == pytest.approx([100] * 30, abs=1)
    slid = load_cases(tmp_path / "a", DataOptions(stride="20000"), dataset.preparation)
    assert (list(slid.ids), slid.y) == (["a@100", "a@20100", "a@40100"], None)
    np.testing.assert_allclose(slid.x[0, 0], wave[:200].astype(int) / 1000)


def test_rhythms_are_labelled_by_their_text(tmp_path):
    records(tmp_path)
    for at in range(8):
        marks = {"symbol": ["+", "+", "~"], "aux_note": ["(N\0", "(AFIB", ""]}
        wfdb.wrann(f"r{at}", "atr", np.array([5, 15, 25]), **marks, write_dir=str(tmp_path))
    options = {"annotations": "atr", "window": "0s:1s"}
    assert load(tmp_path, **options).preparation.labels == ("(AFIB", "(N", "~")
    data = {"source": str(tmp_path), "options": options, "digest": ""}
    stored = {"settings": {"search": {}}, "summary": {}, "data": data}
    old = upgrade(tmp_path / "run.json", stored, 1)["data"]["options"]
    assert load_dataset(tmp_path, DataOptions(**old)).preparation.labels == ("+", "~")
