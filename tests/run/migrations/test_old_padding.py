"""The run in format_1_strided was saved by the first release, and is never made again."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import ntc
from ntc.data.loading import load_dataset
from ntc.data.options import DataOptions
from ntc.ops.tensors.convolution import Convolution
from ntc.ops.tensors.resampling import pool_axes
from ntc.run.migrations import upgrading
from ntc.run.migrations.old_padding import MARK, with_old_padding
from ntc.run.start import find_start

STORED = Path(__file__).parents[1] / "format_1_strided"


def test_a_run_whose_windows_missed_samples_predicts_what_it_did(monkeypatch):
    run = ntc.open_run(STORED)
    test = load_dataset("pulses", DataOptions.from_json(run.record.data.options)).test
    stored = run.test_cases.predicted
    assert run.model.architecture.count("centred=1") == 2
    np.testing.assert_allclose(run.model.predict_proba(test.x), stored, rtol=1e-4, atol=1e-6)
    monkeypatch.setattr(upgrading, "with_old_padding", str)
    assert np.abs(ntc.open_run(STORED).model.predict_proba(test.x) - stored).max() > 1e-3


def test_it_resumes_with_its_old_windows(tmp_path):
    folder = shutil.copytree(STORED, tmp_path / "run")
    for total in (3, 4):
        assert ntc.resume_run(folder, "pulses", evaluations=total).summary["evaluations"] == total
        run = ntc.open_run(folder)
        assert run.grammar.count("centred=1") == run.model.architecture.count("centred=1") == 2


@pytest.mark.parametrize(
    "text",
    [
        "start = conv(8, 16, stride=16<) -> conv(8, 15, stride=8) -> conv(8, 16) -> maxpool(8)",
        "start = (conv(8, 3 | 5, 4, groups=(1 | 2)<)) + conv(8, 3 | 5, stride=2)",
        "let s = 2..4\nstart = avgpool(stride=s, size=5<) -> f(conv(8, 7, stride=s<))\nf(g) = g",
        "conv(a, b, c) = maxpool(b, c<)\nstart = conv(8, 16, 16)",
        'start = x["conv(8, 16, 16)"]',
    ],
)
def test_only_calls_that_may_have_moved_are_marked(text):
    assert with_old_padding(text.replace("<", "")) == text.replace("<", ", centred=1")


def test_a_call_with_plain_numbers_is_marked_just_if_it_moves_at_some_length():
    for size, stride in np.ndindex(12, 12):
        size, stride = size + 1, stride + 1
        shape = (1, 3 * stride)
        convs = {Convolution(1, size, stride, centred=on).axes(shape)[0] for on in (0, 1)}
        pools = {pool_axes(shape, size, stride, 0, 0, on) for on in (0, 1)}
        for call, places in (("conv(1, ", convs), ("maxpool(", pools)):
            marked = "centred" in with_old_padding(f"start = {call}{size}, {stride})")
            assert marked == (len(places) == 2)


@pytest.mark.parametrize(("in_grammar", "in_start"), [("", MARK), (MARK, "")])
def test_a_search_starts_from_an_architecture_whichever_was_marked(in_grammar, in_start):
    text = "start = conv({}, 16, stride=16{}) -> global_avg -> dense(2)"
    space = ntc.bind(text.format("2..9", in_grammar), "1x64", 2)
    found = find_start(space, ntc.parse_grammar(text.format(7, in_start)))
    assert f"conv(7, 16, stride=16{in_grammar})" in space.architecture(found.derivation)
    with pytest.raises(ntc.GrammarError):
        find_start(space, ntc.parse_grammar(text.format(10, in_start)))
