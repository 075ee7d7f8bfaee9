import numpy as np
import pytest

from ntc.ir import GraphBuilder
from ntc.ops import CONCAT, INDEX, OPERATORS
from ntc.ops.operator import find_operator
from ntc.prepare.preparation import Column, Preparation
from ntc.prepare.prepared import Part, Prepared
from ntc.train.trees import TreeTrainer


@pytest.fixture(scope="session")
def build():
    """Makes a graph from outputs such as `("sum", "w", ("prod", "w", 0))`.

    An int is a feature and a float a constant. A list is built once, however often it is used.
    """

    def graph_of(features, *outputs):
        builder, shared = GraphBuilder((features,)), {}

        def add(form):
            if form == "w":
                return builder.weight()
            if isinstance(form, int):
                return builder.apply(INDEX, 0, (form,))
            if isinstance(form, float):
                return builder.constant(form)
            if isinstance(form, list):
                if id(form) not in shared:
                    shared[id(form)] = add(form[0])
                return shared[id(form)]
            operator, operands = find_operator(form[0]), tuple(map(add, form[1:]))
            if operator.merges:
                return builder.merge(operator, operands)
            return builder.apply(operator, *operands)

        return builder.finish(builder.merge(CONCAT, tuple(map(add, outputs))))

    return graph_of


@pytest.fixture(scope="session")
def trainer_for():
    def make(x, y, valid=0, ordered=False, kind=TreeTrainer):
        x, has_classes = x.astype(np.float32), y.dtype.kind == "i"
        y = y if has_classes else y.reshape(len(y), -1).astype(np.float32)
        preparation = Preparation(
            tuple(Column(f"x{index}") for index in range(x.shape[1])),
            ("y",) if has_classes else tuple(f"y{index}" for index in range(y.shape[1])),
            tuple(range(y.max() + 1)) if has_classes else (),
        )
        cut = len(x) - valid
        parts = Part(x[:cut], y[:cut]), Part(x[cut:], y[cut:])
        return kind(Prepared(preparation, *parts, ordered))

    return make


@pytest.fixture
def own_operators():
    before = dict(OPERATORS)
    yield
    OPERATORS.clear()
    OPERATORS.update(before)
