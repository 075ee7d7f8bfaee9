"""A training step as a CUDA graph, since small networks spend their time launching kernels."""

from collections.abc import Callable

import torch
from torch import Tensor

EAGER_STEPS = 10
"""They warm the libraries up, and batch norm's momentum has settled after them."""

Step = Callable[[Tensor, Tensor], Tensor | None]
"""From a batch's cases and a learning rate to the loss."""


class Replayed:
    """Takes the first steps as they are, records the next, and replays that from then on."""

    def __init__(self, step: Step, device: torch.device) -> None:
        self.step = step
        self.stream = torch.cuda.Stream(device)
        self.taken = 0
        self.graph: torch.cuda.CUDAGraph | None = None

    def __call__(self, batch: Tensor, rate: Tensor) -> Tensor | None:
        """`rate` is one tensor throughout, which the caller fills."""
        self.taken += 1
        if self.taken == EAGER_STEPS + 1:
            self._record(batch, rate)
        if self.graph is not None:
            self.batch.copy_(batch)
            self.graph.replay()
            return self.loss
        # Warming up has to happen on the stream that will be recorded.
        self.stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self.stream):
            loss = self.step(batch, rate)
        torch.cuda.current_stream().wait_stream(self.stream)
        return loss

    def _record(self, batch: Tensor, rate: Tensor) -> None:
        """Recording runs nothing. An operator that copies from the host cannot be recorded."""
        self.batch, graph = batch.clone(), torch.cuda.CUDAGraph()
        try:
            with torch.cuda.graph(graph, stream=self.stream):
                self.loss = self.step(self.batch, rate)
        except torch.OutOfMemoryError:
            raise
        except RuntimeError:
            return
        self.graph = graph
