import numpy as np
import pytest

from ntc.data.loading import load_cases, load_dataset
from ntc.data.options import DataOptions
from ntc.diagnostics import InputError


def load(source, seed=0, **options):
    return load_dataset(source, DataOptions(**options), seed)


def test_numpy_files_are_not_misread(tmp_path):
    path, x, y = tmp_path / "arrays.npz", np.arange(60.0).reshape(20, 3), np.arange(20) % 2
    np.savez(path, x=x[:, None].astype(">f4"), label=y.astype(">i4"))
    assert load(path).preparation.labels == (0, 1)
    for arrays, message in (({"x": x, "sick": y}, "`sick`"), ({"x": x * 1j, "y": y}, "complex")):
        np.savez(path, **arrays)
        with pytest.raises(InputError, match=message):
            load(path)


def ts(path, cases, head="@classLabel true a b"):
    path.write_text("\n".join([head, "@data", *cases]))
    return path


def everything(dataset):
    parts = (dataset.train, dataset.valid, dataset.test)
    order = np.argsort(np.concatenate([part.ids for part in parts]))
    return (np.concatenate([getattr(part, own) for part in parts])[order] for own in "xy")


def test_a_slower_channel_is_stretched(tmp_path):
    path = ts(tmp_path / "s.ts", [f"0,1,2,{n}:0,2:{'ab'[n % 2]}" for n in range(8)])
    assert load(path).train.x[0, 1].tolist() == [0, 1, 2, 2]
    np.testing.assert_equal(load(path, old_rules=1).train.x[0, 1], [0, 2, np.nan, np.nan])


@pytest.mark.parametrize("line", ["1,2:a", "1,2:3,4", "1,2:3,4:5,6:a", "1,2"])
def test_a_faulty_line_is_named(tmp_path, line):
    with pytest.raises(InputError, match="line 3: "):
        load(ts(tmp_path / "s.ts", [line, *["1,2:3,4:a", "2,1:4,3:b"] * 4]))


def test_a_declared_class_is_no_gap(tmp_path):
    cases = [f"0,{n}:{label}" for n, label in enumerate(["NA", "EU", "?"] * 5)]
    dataset = load(ts(tmp_path / "s.ts", cases, "@classLabel true NA EU"))
    assert dataset.preparation.labels == ("EU", "NA")
    assert "Skipped 5 cases without a target." in dataset.notes


def test_time_stamps_give_the_order_and_the_rate(tmp_path):
    def stamped(name, stamp, *times):
        lines = [
            ",".join(f"({stamp.format(t)},{n + t})" for t in times[n % len(times)])
            + f":{'ab'[n % 2]}"
            for n in range(8)
        ]
        return ts(tmp_path / name, lines, "@timeStamps true\n@classLabel true a b")

    for stamp, rate in (("{}", None), ("2020-01-01 00:0{}:00", 1 / 60)):
        dataset = load(stamped("s.ts", stamp, (0, 1, 2, 3), (3, 2, 1, 0), (0, 1, 3)))
        x, _ = everything(dataset)
        assert x[:, 0].tolist() == [[n, n + 1, n + 2, n + 3] for n in range(8)]
        assert dataset.preparation.signal.rate == rate
    with pytest.raises(InputError, match=r"every 60 s, .* every 3600 s"):
        load_cases(stamped("h.ts", "2020-01-01 0{}:00:00", range(4)), None, dataset.preparation)


@pytest.mark.parametrize("name", ["s.ts", "s_TRAIN.tsv", "s_TRAIN.arff"])
def test_labels_from_a_table_are_used(tmp_path, name):
    path, labels = tmp_path / name, tmp_path / "labels.csv"
    rows = [(n % 2 + 1, f"{n}.5,1.5,0.5") for n in range(12)]
    if name.endswith(".ts"):
        ts(path, [f"{x}:{y}" for y, x in rows], "@classLabel true 1 2")
    elif name.endswith(".tsv"):
        path.write_text("".join(f"{y},{x}\n" for y, x in rows).replace(",", "\t"))
    else:
        head = [f"@attribute att{at} numeric" for at in (1, 2, 3)] + ["@attribute target {1,2}"]
        ts(path, [f"{x},{y}" for y, x in rows], "\n".join(["@relation r", *head]))
    parts = ["train"] * 8 + ["test"] * 4
    labels.write_text("kind,part\n" + "".join(f"{'uvw'[n % 3]},{parts[n]}\n" for n in range(12)))
    for options in ({}, {"target": "kind"}):
        x, y = everything(load(path, labels=labels, split="part", **options))
        assert (x[3].tolist(), "".join(y)) == ([[3.5, 1.5, 0.5]], "uvw" * 4)
    preparation = load(path, labels=labels, split="part").preparation
    assert load_cases(path, None, preparation).y is None
    labels.write_text("\n".join(["part", *parts]))
    assert load(path, labels=labels, split="part").test.y.tolist() == [1, 2, 1, 2]
    labels.write_text("kind\nu\nv\n")
    with pytest.raises(InputError, match="2 rows for 12 cases"):
        load(path, labels=labels)


def test_arff_is_a_table_that_declares_its_classes(tmp_path):
    rows = [f"{n % 5 or '?'},{['NA', 'EU', '?'][n % 3]}" for n in range(30)]
    head = "@relation r\n@attribute size numeric\n@attribute region {NA,EU}"
    dataset = load(ts(tmp_path / "t.arff", rows, head))
    assert (dataset.preparation.labels, dataset.signature.input) == (("EU", "NA"), (1,))


def test_a_level_survives_scaling_by_case(tmp_path):
    x = np.random.default_rng(0).normal(size=(20, 2, 8))
    x[:, 1], x[3, 1, 2] = 40 + 10 * (np.arange(20) % 2)[:, None], np.nan
    np.savez(tmp_path / "s.npz", x=x, y=np.arange(20) % 2)
    dataset = load(tmp_path / "s.npz")
    assert "Constant within each case: `channel 1`" in " ".join(dataset.notes)
    by_case, standard = (dataset.prepare(scale).train.x for scale in ("case", "standard"))
    np.testing.assert_allclose(by_case[:, 1], standard[:, 1])
    assert by_case[:, 0].std(axis=1) == pytest.approx(1)


def test_an_empty_column_is_a_missing_sample(tmp_path):
    path = tmp_path / "s_TRAIN.tsv"
    path.write_text("".join(f"{n % 2}\t{n}.5\tNaN\tNaN\t7.5\tNaN\n" for n in range(12)))
    dataset = load(path)
    assert dataset.signature.input == (1, 4)
    assert (dataset.train.values[:, 0, 3] == 7.5).all()
    assert load_cases(path, None, dataset.preparation).y is not None
    assert load(path, old_rules=1).signature.input == (1, 2)
