from random import Random

import pytest

from ntc.grammar import parse_grammar
from ntc.ir import Signature
from ntc.space import Space


@pytest.fixture
def graph_of():
    def derive(start, shape, outputs=2):
        space = Space(parse_grammar(f"start = {start}"), Signature(shape, outputs))
        return space.derive(Random(0)).graph

    return derive
