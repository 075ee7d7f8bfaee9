from random import Random

import numpy as np
import pytest

import ntc
from ntc.data.loading import dataset_from_arrays
from ntc.ir import Signature
from ntc.run.selection.linear_start import linear_candidate
from ntc.space import Space
from ntc.train.trees import TreeTrainer, many_classes


def clusters(classes, inputs, rows, spread):
    random = np.random.default_rng(0)
    y = np.arange(rows) % classes
    return spread * random.normal(size=(classes, inputs))[y] + random.normal(size=(rows, inputs)), y


@pytest.mark.parametrize("outputs", [1, 10, 11, 26, 200])
def test_the_default_size_follows_the_outputs(outputs):
    space = Space(ntc.load_grammar("sigma-pi"), Signature((6,), outputs))
    [limit] = map(space.program.limit, (each for each in space.grammar.bounds if not each.rule))
    assert limit == 67 * outputs if outputs <= 32 else limit > 7 * outputs
    assert space.derive(Random(0)).graph.params <= limit


@pytest.mark.parametrize("slopes", [1 << 25, 1 << 18])
def test_conjugate_gradients_score_as_the_whole_hessian_does(monkeypatch, slopes):
    dataset = dataset_from_arrays(*clusters(40, 8, 1500, 1), classification=True)
    linear = linear_candidate(Space(ntc.load_grammar("sigma-pi"), dataset.signature))
    trainer = TreeTrainer(dataset.prepare())
    monkeypatch.setattr(many_classes, "MOST_SLOPES", slopes)
    fit = trainer.train(linear.graph, {}, linear.inherited, 0)
    monkeypatch.setattr(many_classes, "FEW_WEIGHTS", 10**6)
    exact = trainer.train(linear.graph, {}, linear.inherited, 0)
    assert fit.weights != exact.weights
    assert fit.score == pytest.approx(exact.score, rel=0.03 if slopes == 1 << 25 else 0.2)


@pytest.mark.parametrize("classes", [26, 200])
def test_many_classes_work_by_default(classes):
    x, y = clusters(classes, 6, 10 * classes, 5)
    cut = 8 * classes
    model = ntc.GrammarClassifier(max_evaluations=2).fit(x[:cut], y[:cut])
    assert model.score(x[cut:], y[cut:]) > 0.9
