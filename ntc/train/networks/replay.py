"""A training step as a CUDA graph, since small networks spend their time launching kernels."""

from collections.abc import Callable
from contextlib import suppress
from warnings import catch_warnings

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
        self.is_recordable = False
        self.graph: torch.cuda.CUDAGraph | None = None

    def __call__(self, batch: Tensor, rate: Tensor) -> Tensor | None:
        """`rate` is one tensor throughout, which the caller fills."""
        self.taken += 1
        if self.taken == EAGER_STEPS + 1 and self.is_recordable:
            self.batch, self.graph = batch.clone(), torch.cuda.CUDAGraph()
            with torch.cuda.graph(self.graph, stream=self.stream):  # recording runs nothing
                self.loss = self.step(self.batch, rate)
        if self.graph is not None:
            self.batch.copy_(batch)
            self.graph.replay()
            return self.loss
        # Warming up has to happen on the stream that will be recorded.
        self.stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self.stream):
            loss = (self._rehearse if self.taken == EAGER_STEPS else self.step)(batch, rate)
        torch.cuda.current_stream().wait_stream(self.stream)
        return loss

    def _rehearse(self, batch: Tensor, rate: Tensor) -> Tensor | None:
        """A step that waits for the host cannot be recorded, and a failed recording has no undo."""
        mode = torch.cuda.get_sync_debug_mode()
        with catch_warnings(action="ignore"):  # torch says that the mode is a prototype
            torch.cuda.set_sync_debug_mode("error")
        try:
            with suppress(RuntimeError):  # any other cause comes up again below
                loss, self.is_recordable = self.step(batch, rate), True
        finally:
            torch.cuda.set_sync_debug_mode(mode)
        return loss if self.is_recordable else self.step(batch, rate)
