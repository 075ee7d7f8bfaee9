"""What the default split keeps apart, and the ordinary data that it leaves alone."""

import numpy as np
import pandas as pd
import pytest

from ntc.data.loading import dataset_from_arrays, load_cases, load_dataset
from ntc.data.options import DataOptions
from ntc.diagnostics import InputError
from ntc.tasks.assessment import assess

N = 200
RANDOM = np.random.default_rng(0)
A, B, NOISE = RANDOM.normal(size=(3, N))
COUNT = np.arange(N)
SORTED_CLASSES = np.repeat(["ill", "well"], N // 2)
SHUFFLE = RANDOM.permutation(N)
WHO = COUNT // 5
EFFECT = RANDOM.normal(size=N // 5)[WHO]
NAMES = np.array(["".join(RANDOM.choice(list("klmnoprst"), 6)) for _ in range(N // 5)])


def load(source, seed=0, **options):
    return load_dataset(source, DataOptions(**options), seed)


def inputs(dataset):
    return [column.name for column in dataset.preparation.inputs]


def said(dataset, words):
    return words in " ".join(dataset.notes)


def shared(dataset, at=0):
    """How many values of an input lie in more than one part."""
    parts = [set(part.values[:, at]) for part in (dataset.train, dataset.valid, dataset.test)]
    return sum(map(len, parts)) - len(set.union(*parts))


NUMBERS = {
    "from one": COUNT + 1,
    "from 5000": COUNT + 5000,
    "falling": 900 - COUNT,
    "by tens": 10 * COUNT,
    "small gaps": np.cumsum(RANDOM.integers(1, 4, N)),
    "wide gaps": np.cumsum(RANDOM.integers(1, 90, N)),
    "a repeat": np.where(COUNT == 7, 6, COUNT),
    "a blank": np.where(COUNT == 7, np.nan, COUNT),
    "two series": COUNT + 1000 + 1000 * (COUNT >= N // 2),
}


@pytest.mark.parametrize("y", [SORTED_CLASSES, np.sort(NOISE)], ids=["classes", "numbers"])
@pytest.mark.parametrize("kind", NUMBERS)
def test_a_running_number_is_no_input(kind, y):
    frame = pd.DataFrame({"a": A, "n": NUMBERS[kind], "y": y})
    assert inputs(dataset := load(frame)) == ["a"]
    assert said(dataset, "running numbers: `n`")
    assert (
        inputs(load(frame, inputs="a,n")) == inputs(load(frame, splitting="random")) == ["a", "n"]
    )


def test_running_numbers_that_are_shuffled_copied_or_idle():
    frame = pd.DataFrame({"n": COUNT + 1, "a": A, "y": SORTED_CLASSES})
    assert inputs(load(frame.iloc[SHUFFLE])) == ["a"]
    assert inputs(load(pd.concat([frame] * 3))) == ["a"]
    assert inputs(load(frame.assign(y=A + NOISE))) == ["a"]
    assert inputs(load(frame.assign(a=SORTED_CLASSES, y=NOISE + 5 * (COUNT > 99)))) == ["a"]
    assert inputs(load(frame.assign(a=np.sort(A), y=np.sort(A) ** 3 + NOISE))) == ["a"]
    assert inputs(load(frame.assign(n=SHUFFLE**2).rename(columns={"n": "CaseID"}))) == ["a"]


@pytest.mark.parametrize(
    ("name", "x", "y"),
    [
        ("dose", 5 * COUNT, np.log1p(COUNT) + NOISE / 9),
        ("dose", 5 * COUNT, NOISE + COUNT / 40 > 2.5),
        ("temperature", COUNT - 20, NOISE + COUNT / 40 > 2.5),
        ("temperature", COUNT + 273, np.sin(COUNT / 5) + NOISE / 9),
        ("x", COUNT, COUNT**2.0),
        ("x", COUNT + 1, 3 * COUNT + A / 2),
        ("x", COUNT + 1, A * COUNT),
        ("day", COUNT + 1, 50 * A + COUNT / 20 + NOISE),
        ("x", COUNT / 10, NOISE),
        ("year", COUNT + 1820, np.cumsum(np.abs(NOISE))),
        ("price", np.sort(RANDOM.integers(1e5, 9e5, N)), A + NOISE),
        ("age", RANDOM.integers(18, 90, N), SORTED_CLASSES),
        ("NO", B, NOISE),
        ("index", B, NOISE),
        ("sales_to_date", B + 90, NOISE),
    ],
)
def test_a_quantity_stays_an_input(name, x, y):
    for seed in range(3):
        assert inputs(load(pd.DataFrame({name: x, "a": A, "y": y}), seed)) == [name, "a"]


def test_the_only_input_stays():
    assert inputs(load(pd.DataFrame({"x": COUNT, "y": np.sort(NOISE)}))) == ["x"]


@pytest.mark.parametrize(
    ("name", "who", "y", "rows"),
    [
        ("patient_id", [f"P{n}" for n in WHO], EFFECT > 0, COUNT),
        ("Subject", WHO // 6, NOISE, SHUFFLE),
        ("deviceId", WHO * 37 + 11, NOISE, SHUFFLE),
        ("who", [f"S-{n:03}" for n in WHO], EFFECT + NOISE, SHUFFLE),
        ("who", NAMES[WHO], EFFECT > 0, SHUFFLE[:170]),
        ("who", NAMES[WHO], EFFECT > 0, COUNT),
        ("who", [f"R{n}" for n in np.minimum(COUNT, N - 2)], NOISE, COUNT[-90:]),
        ("k", WHO + 700, EFFECT > 0, SHUFFLE[:170]),
        ("k", WHO, SORTED_CLASSES, COUNT),
        ("k", WHO, EFFECT + NOISE / 2, COUNT),
    ],
)
def test_a_subject_groups_the_rows(name, who, y, rows):
    frame = pd.DataFrame({name: who, "a": A, "y": y}).iloc[rows]
    assert (dataset := load(frame)).digest == load(frame, group=name).digest
    assert said(dataset, f"Rows with the same `{name}` stay on one side")
    assert load(frame, drop=name).digest == dataset.digest
    for options in ({"inputs": [name, "a"]}, {"categories": name}, {"splitting": "random"}):
        assert name in inputs(load(frame, **options))


@pytest.mark.parametrize(
    ("name", "x", "y"),
    [
        ("region", NAMES[RANDOM.integers(20, size=N)], NOISE),
        ("state", NAMES[WHO // 2], EFFECT + NOISE),
        ("kind", [f"c{n}" for n in RANDOM.integers(15, size=N)], NOISE),
        ("category_id", COUNT % 6, NOISE),
        ("hour", COUNT % 20, np.sin(COUNT % 20 / 3) + NOISE / 5),
        ("dose", 10 * WHO, WHO + NOISE),
        ("age", 20 + WHO, WHO > 25),
    ],
)
def test_a_category_or_a_setting_is_no_subject(name, x, y):
    frame = pd.DataFrame({name: x, "a": A, "y": y})
    assert load(frame).digest == load(frame, splitting="random").digest


def test_subjects_that_the_user_split_are_noted(tmp_path):
    frame = pd.DataFrame({"patient": WHO, "a": A, "y": NOISE})
    marked = frame.assign(part=np.where(COUNT % 5, "train", "test"))
    assert said(load(marked, split="part", target="y"), "nothing about new subjects")
    frame[::5].to_csv(tmp_path / "test.csv", index=False)
    dataset = load(frame[COUNT % 5 > 0], test=tmp_path / "test.csv")
    assert said(dataset, "shares 40 values of `patient`")


@pytest.mark.parametrize(
    "frame",
    [
        pd.DataFrame({"a": A[WHO], "b": B[WHO], "y": EFFECT > 0}),
        pd.DataFrame({"a": A[WHO], "b": B[WHO], "y": EFFECT + NOISE}),
        pd.DataFrame({"a": A[WHO], "y": EFFECT}),
        pd.DataFrame({"a": A[WHO], "n": COUNT, "b": B[WHO], "y": EFFECT > 0}),
        pd.DataFrame({"a": A[WHO], "k": SHUFFLE[WHO], "y": EFFECT > 0}),
        pd.DataFrame({"a": A[WHO], "b": B[WHO], "patient": COUNT // 2, "y": EFFECT}),
    ],
)
def test_copies_stay_on_one_side(frame):
    dataset = load(frame.iloc[SHUFFLE])
    assert shared(dataset) == 0
    assert said(dataset, "Copies stay on one side")
    assert "k" not in frame or "k" in inputs(dataset)
    assert shared(load(frame.iloc[SHUFFLE], splitting="random")) > 20
    prepared = dataset.prepare()
    x = np.concatenate([prepared.train.x[:, 0], prepared.valid.x[:, 0]])
    assert pd.Series(prepared.fold_order).groupby(x).nunique().max() == 1


@pytest.mark.parametrize("shape", [(3,), (2, 16)])
def test_arrays_keep_copies_together_and_every_column(shape):
    x = np.random.default_rng(0).normal(size=(N // 5, *shape))[WHO]
    dataset = dataset_from_arrays(x, EFFECT > 0, classification=True)
    assert not set(dataset.train.values.ravel()) & set(dataset.valid.values.ravel())
    assert len(inputs(dataset_from_arrays(np.c_[COUNT, A], COUNT > 99, classification=True))) == 2


@pytest.mark.parametrize("levels", [(2, 2), (3, 4, 2), (6, 6)])
@pytest.mark.parametrize("noise", [0, 1])
def test_rows_that_repeat_by_chance_are_split_at_random(levels, noise):
    x = np.random.default_rng(0).integers(levels, size=(N, len(levels)))
    frame = pd.DataFrame(x).add_prefix("c").assign(y=x.sum(axis=1) + noise * NOISE > 1)
    assert load(frame).digest == load(frame, splitting="random").digest


def test_the_design_effect_counts_rows_that_repeat_each_other():
    copies = pd.DataFrame({"a": A[WHO], "b": B[WHO], "y": EFFECT})
    assert load(copies).prepare().design_effect == pytest.approx(5)
    assert load(copies, splitting="random").prepare().design_effect == 1
    unrelated = pd.DataFrame({"patient": WHO, "a": A, "y": NOISE})
    assert load(unrelated).prepare().design_effect == pytest.approx(1, abs=0.1)


def test_dated_rows_split_in_time():
    days = pd.date_range("2020-01-01", periods=N)
    frame = pd.DataFrame({"born": days[SHUFFLE], "seen": days, "a": A, "y": NOISE}).iloc[SHUFFLE]
    for table in (frame, frame.assign(seen=frame.seen.dt.strftime("%d %b %Y"))):
        assert (dataset := load(table)).digest == load(table, date="seen").digest
        assert dataset.ordered
        assert said(dataset, "order of `seen`")
    assert load(frame, drop="seen").digest == load(frame, splitting="random").digest
    assert not load(frame.assign(seen=[f"{n % 24:02}:30" for n in COUNT])).ordered
    gappy = load(frame.assign(seen=frame.seen.mask(frame.seen == days[-1])))
    assert (gappy.train.y[0], gappy.test.y[-1]) == (NOISE[-1], NOISE[-2])


def test_a_users_validation_cases_allow_no_folds():
    frame = pd.DataFrame({"part": np.where(COUNT % 4, "train", "valid"), "a": A, "y": NOISE})
    assert load(frame, split="part").prepare().fold_order is None
    assert load(frame).prepare().fold_order is not None


@pytest.mark.parametrize(
    ("leak", "y"),
    [
        (2 * NOISE, NOISE),
        (np.exp(-NOISE).round(2), NOISE),
        (np.where(COUNT == 3, np.nan, NOISE), NOISE),
        (NOISE, NOISE > 0.5),
        (np.where(NOISE > 0, "paid", "open"), NOISE > 0),
        (np.where(NOISE > 0, B, np.nan), NOISE > 0),
        (NAMES[SHUFFLE % 6], np.array(list("abcabc"))[SHUFFLE % 6]),
    ],
)
def test_a_column_that_gives_the_target_is_named(leak, y):
    frame = pd.DataFrame({"a": A, "b": NOISE + B / 4, "leak": leak, "y": y})
    assert said(load(frame), "`leak` alone gives the target `y`")
    assert not said(load(frame, drop="leak"), "give")


@pytest.mark.parametrize("value", [1, 2.5, "ok"])
def test_a_constant_last_column_is_named(value):
    with pytest.raises(InputError, match=r"`site`, has one value.*--target"):
        load(pd.DataFrame({"a": A, "y": B, "site": value}))


def walks(count, rows=600):
    return np.random.default_rng(3).normal(size=(count, rows)).cumsum(axis=1)


@pytest.mark.parametrize("clock", [np.arange(600), 5000 + np.arange(600), np.arange(600) / 10])
@pytest.mark.parametrize("name", ["sample", "id"])
def test_a_log_without_dates_is_split_in_its_order(name, clock):
    a, y = walks(2)
    frame = pd.DataFrame({name: clock, "a": a, "y": y})
    dataset = load(frame)
    assert inputs(dataset) == ["a"]
    assert dataset.test.y.tolist() == y[450:].tolist()
    assert said(dataset, f"`{name}` is taken for time")
    assert load(frame, drop=name).ordered
    assert not load(frame, splitting="random").ordered
    assert not load(frame, inputs=f"{name},a").ordered


def test_classes_that_come_in_spells_make_a_log():
    frame = pd.DataFrame({"n": np.arange(600), "a": walks(1)[0], "y": np.arange(600) // 60 % 2})
    assert load(frame).ordered


STEPS = np.linspace(0, 1, N)
CURVES = {
    "line": STEPS,
    "saturation": STEPS / (0.1 + STEPS),
    "peak": 1 / (1 + ((STEPS - 0.4) / 0.05) ** 2),
    "wave": np.sin(9 * STEPS),
}


@pytest.mark.parametrize("noise", [0, 0.003, 0.1])
@pytest.mark.parametrize("curve", CURVES)
def test_a_sweep_is_no_log(curve, noise):
    dataset = load(pd.DataFrame({"volts": COUNT + 20, "a": A, "y": CURVES[curve] + noise * NOISE}))
    assert not dataset.ordered
    assert inputs(dataset) == ["volts", "a"]


def test_a_table_that_is_sorted_by_a_category_is_no_log():
    shelves = pd.DataFrame(
        {"n": COUNT, "kind": WHO // 2, "a": A, "y": EFFECT[WHO // 2 * 5] + NOISE / 5}
    )
    assert not load(shelves, categories="kind").ordered


@pytest.mark.parametrize("name", ["animal", "Customer", "subject"])
def test_a_few_plain_words_are_kinds_under_any_name(name):
    kinds = np.array(["cat", "dog", "cow"])[(A > 0) * 1 + (A > 1)][SHUFFLE]
    kinds[:40] = "hen"
    dataset = load(pd.DataFrame({name: kinds, "a": A, "y": NOISE}))
    assert inputs(dataset) == [name, "a"]
    assert dataset.train.groups is None


def test_round_settings_are_no_subjects():
    hertz = 100 * (COUNT // 10 + 1)
    dataset = load(pd.DataFrame({"hertz": hertz, "a": A, "y": np.sin(hertz / 60) + A / 10}))
    assert inputs(dataset) == ["hertz", "a"]


DAYS = pd.date_range("2021-01-01", periods=N).strftime("%Y-%m-%d").to_numpy()


@pytest.mark.parametrize("word", ["unknown", "0000-00-00"])
def test_a_word_among_dates_is_a_row_without_a_date(word):
    dataset = load(pd.DataFrame({"seen": np.where(COUNT == 190, word, DAYS), "a": A, "y": NOISE}))
    assert said(dataset, "with 1 row without a date first")
    assert dataset.train.y[0] == NOISE[190]


@pytest.mark.parametrize("name", ["pt_dob", "PatientDOB"])
def test_dates_of_birth_order_nothing(name):
    assert not load(pd.DataFrame({name: DAYS[SHUFFLE], "a": A, "y": NOISE})).ordered


def test_classes_that_follow_each_other_in_time_are_pointed_out():
    frame = pd.DataFrame({"when": DAYS, "a": A, "y": SORTED_CLASSES})
    assert said(load(frame), "The latest rows are all `well`")
    frame["y"] = np.where(COUNT < 170, "well", "ill")
    with pytest.raises(InputError, match=r"`ill` occurs only in the latest.*--splitting random"):
        load(frame)


def test_valid_rows_without_test_rows_are_said_to_give_no_score():
    frame = pd.DataFrame({"part": np.repeat(["train", "valid"], N // 2), "a": A, "y": NOISE})
    assert said(load(frame, split="part"), "they give no score")
    assert not said(load(frame, split="part", test="0.25"), "they give no score")


def test_a_sweep_with_coarse_readings_keeps_its_setting():
    frame = pd.DataFrame({"degrees": COUNT + 20, "a": A, "y": (0.037 * COUNT).round(1)})
    assert inputs(load(frame)) == ["degrees", "a"]
    frame["y"] = np.sort(np.random.default_rng(1).integers(0, 74, N)) / 10
    assert inputs(load(frame)) == ["a"]


def test_copies_that_link_all_groups_are_left_out_of_the_test():
    source = np.where(COUNT % 5 == 0, (COUNT + 6) % N, COUNT)
    frame = pd.DataFrame({"a": A[source], "b": B[source], "ward": WHO, "y": NOISE[source]})
    dataset = load(frame, group="ward")
    fitted = {*dataset.train.values[:, 0], *dataset.valid.values[:, 0]}
    assert len(dataset.test) >= 30
    assert not fitted & set(dataset.test.values[:, 0])
    assert said(dataset, "out of the test, as copies")
    with pytest.raises(InputError, match="has the inputs of a training case"):
        load(frame.iloc[COUNT % 50].assign(ward=COUNT // 50), group="ward")


@pytest.mark.parametrize("options", [{}, {"date": "day"}])
def test_later_rows_in_any_order_get_the_intervals_of_the_test(options):
    frame = pd.DataFrame({"day": pd.date_range("2020", periods=N), "a": A, "y": NOISE.cumsum()})
    dataset = load(frame, **options)
    task, model = dataset.task, dataset.task.linear_model(dataset.fitted)
    later = load_cases(frame[150:].sample(frac=1, random_state=0), None, dataset.preparation)
    intervals = dataset.assess(model, dataset.preparation)["intervals"]
    found = assess(task, task.predict(model, later), later)["intervals"]
    assert found["rmse"] == pytest.approx(intervals["rmse"])


def test_what_the_grammar_names_is_no_leak_and_no_target():
    frame = pd.DataFrame({"a": A, "y": 2 * NOISE, "x": NOISE})
    dataset = load(frame, in_grammar="x")
    assert not said(dataset, "alone gives")
    assert said(dataset, "The target is `y`, since the grammar reads the last column, `x`")


def test_categories_that_differ_only_in_case_are_named():
    frame = pd.DataFrame({"a": A, "area": np.where(COUNT % 7, "North", "north"), "y": NOISE})
    assert said(load(frame), "`area` has both `North` and `north`")
