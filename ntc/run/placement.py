"""Whether a search is one of trees or of networks, and where its candidates train."""

import logging
from random import Random

from ntc.grammar import expressions as ex
from ntc.ops import STRUCTURE
from ntc.run.search_options import WorkerOptions
from ntc.space import Candidate, Space

NODES, NODES_WITH_LAYERS = 500, 20_000
"""Trees of so many nodes in all are drawn before a grammar is taken to give no network."""


def telling_candidate(space: Space) -> Candidate:
    """A network if the grammar gives any, and else a tree. The search's seed has no say."""
    uses = (each for each in space.grammar.expressions() if isinstance(each, ex.Apply | ex.Merge))
    has_layers = not all(use.operator.expression or use.operator in STRUCTURE for use in uses)
    rng, left = Random(0), NODES_WITH_LAYERS if has_layers else NODES
    while True:
        candidate = space.derive(rng)
        left -= len(candidate.graph.rows)
        if left <= 0 or not (candidate.graph.is_tree and space.grammar.sites):
            return candidate


def local_processes(workers: WorkerOptions, trains_on_gpu: bool) -> int:
    """Each process would take its own share of the GPU's memory, so cores are not counted."""
    return 1 if trains_on_gpu and workers.jobs < 0 else workers.processes


def coordinator_device(workers: WorkerOptions, device: str) -> str:
    """A cluster's coordinator trains only the chosen network, and need not have a GPU."""
    if device == "cpu" or not workers.cluster:
        return device
    import torch

    if torch.cuda.device_count():
        return device
    logging.getLogger("ntc").info("This machine has no GPU, so the final training uses its CPU.")
    return "cpu"
