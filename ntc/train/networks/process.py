"""The device, and torch's process-wide state, which training borrows and gives back."""

from collections.abc import Iterator
from contextlib import contextmanager
from threading import Lock

import torch

from ntc.diagnostics import InputError
from ntc.prepare.threads import one_torch_thread

_turn = Lock()


def find_device(name: str) -> torch.device:
    kind, _, number = name.partition(":")
    if name == "cpu":
        return torch.device(name)
    if kind != "cuda" or not (name == kind or number.isdecimal()):
        raise InputError(f"`{name}` is no device: choose cpu or cuda")
    if int(number or 0) >= torch.cuda.device_count():
        raise InputError(
            f"torch {torch.__version__} finds no device `{name}`: "
            "use `--device cpu`, or install a CUDA build of torch on a machine with a GPU"
        )
    return torch.device(kind, int(number or 0))


def seed_torch(device: torch.device, seed: int) -> None:
    gpus = [torch.cuda.default_generators[device.index]] if device.type == "cuda" else []
    for generator in [torch.default_generator, *gpus]:
        generator.manual_seed(seed % 2**64)


@contextmanager
def borrowed_torch(device: torch.device, seed: int) -> Iterator[None]:
    """One thread, float32, gradients on and seeded generators, whatever the caller had set."""
    gpus = [device.index] if device.type == "cuda" else []
    # The emitted source draws from the global generators, so threads must take turns.
    with _turn, torch.random.fork_rng(gpus), torch.inference_mode(False), torch.enable_grad():
        dtype = torch.get_default_dtype()
        seed_torch(device, seed)
        try:
            torch.set_default_dtype(torch.float32)
            with one_torch_thread():
                yield
        except RuntimeError as failure:
            # On the CPU, torch has no class of its own for this.
            if isinstance(failure, torch.OutOfMemoryError) or "allocate memory" in str(failure):
                raise MemoryError(str(failure)) from None
            raise
        finally:
            torch.set_default_dtype(dtype)
