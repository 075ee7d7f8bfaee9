"""How many candidates a search tries where it is given no budget."""

from ntc.data.dataset import Dataset
from ntc.ops.settings import setting
from ntc.run.search_options import NETWORK_EVALUATIONS, TREE_EVALUATIONS
from ntc.space import Candidate, Space

DIRECT_EVALUATIONS = 1000
"""A direct forecast's summaries do most of the work, and leave little to search for."""
FEW_OUTPUTS, FEW_WEIGHTS, LEAST_TREES = 10, 100, 200


def default_evaluations(space: Space, dataset: Dataset, probe: Candidate, grows: bool) -> int:
    """`probe` tells whether the grammar gives trees."""
    if not probe.graph.is_tree:
        return NETWORK_EVALUATIONS
    if dataset.preparation.direct:
        return DIRECT_EVALUATIONS
    # Each output has its own tree, so with many a candidate costs far more.
    share = FEW_OUTPUTS / max(space.signature.outputs, FEW_OUTPUTS)
    is_sized_to_grow = setting(probe.settings, "strategy") == "grow"
    if is_sized_to_grow and not grows and share == 1:
        share = min(1, max(0.2, FEW_WEIGHTS / space.most_params))
    return max(LEAST_TREES, int(TREE_EVALUATIONS * share ** (1 if grows else 2)))
