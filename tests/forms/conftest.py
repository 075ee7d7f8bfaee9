from random import Random

import numpy as np
import pandas as pd
import pytest
import torch

import ntc
from ntc.emit import build_module, draw, emit, export, load_source, read_weights
from ntc.grammar import format_grammar, parse_grammar
from ntc.ir import Signature
from ntc.space import Space
from ntc.space.match.matching import find_derivation
from ntc.space.survey import check_space
from ntc.train.trees.evaluate import outputs


class Derived:
    """One derivation of a text, which has been written out, read back and found again."""

    def __init__(self, text, shape=(3,), outputs=1, seed=0, **options):
        signature = shape if isinstance(shape, Signature) else Signature(shape, outputs)
        self.space = space = Space(parse_grammar(text, **options), signature)
        check_space(space)
        self.candidate = space.derive(Random(seed))
        self.graph = self.candidate.graph
        printed = Space(parse_grammar(format_grammar(space.grammar)), signature)
        assert printed.derive(Random(seed)).key == self.candidate.key
        self.text = space.architecture(self.candidate.derivation)
        again = Space(parse_grammar(self.text), signature)
        copy = again.derive(Random(0))
        assert (copy.graph.rows, copy.graph.owners) == (self.graph.rows, self.graph.owners)
        assert copy.key == self.candidate.key == find_derivation(space, again).key
        assert again.architecture(copy.derivation) == self.text

    def __call__(self, x, weights=None):
        """The outputs, on which all back ends but ONNX agree."""
        graph = self.graph
        torch.manual_seed(0)
        module = build_module(graph, weights).double().eval()
        assert sum(each.numel() for each in module.parameters()) == graph.params
        y = module(torch.from_numpy(x)).detach().numpy()
        self.weights = weights = read_weights(graph, module)
        for target in ("numpy", "torch"):
            source = load_source(emit(graph, target, weights=weights))
            np.testing.assert_allclose(source.forward(x), y, rtol=1e-4, atol=1e-5)
        untrained = load_source(emit(graph, "numpy"))
        assert untrained.forward(x, untrained.init()).shape == y.shape
        if graph.is_tree:
            np.testing.assert_allclose(outputs(graph, weights, x), y, rtol=1e-4, atol=1e-5)
            for target in ("formula", "latex"):
                export(graph, weights, None, target)
        assert draw(graph, self.space.signature, weights).startswith("<svg")
        return y


@pytest.fixture
def derived():
    return Derived


@pytest.fixture
def trained():
    def train(text, x, y, **options):
        table = pd.DataFrame({**x, "y": y})
        return ntc.train_architecture(text, table, **options).model

    return train
