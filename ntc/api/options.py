"""The settings of a search, as Python and the command line take them and run.json records them."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, fields
from numbers import Integral
from typing import Any

from ntc.data.options import described
from ntc.diagnostics import InputError, suggest
from ntc.search import STRATEGIES, Budget

BRED_TREES, DRAWN_TREES, NETWORKS = 64, 200, 16
TREE_EVALUATIONS, NETWORK_EVALUATIONS = 20_000, 48
MOST_POPULATION = 100_000
MOST_JOBS = 512
MOST_COMMITTEE = 32

_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "min": 60, "h": 3600, "d": 86_400}


@dataclass(frozen=True)
class SearchOptions:
    """With the grammar, the data and the number of evaluations, these decide the result."""

    strategy: str = described(
        "NAME", "; ".join(f"{n}: {d.summary}" for n, d in STRATEGIES.items()) + ".", "gp"
    )
    population: int | None = described(
        "N",
        f"Candidates in a generation. By default {NETWORKS} networks; {BRED_TREES} trees "
        f"under gp, and else {DRAWN_TREES}.",
    )
    start: str | None = described("ARCH", "Begin with this architecture among the candidates.")
    committee: int | None = described("N", "Make the model the mean of the N best distinct trees.")

    def __post_init__(self) -> None:
        _check_count(self, "population", 2, MOST_POPULATION)
        _check_count(self, "committee", 2, MOST_COMMITTEE)


@dataclass(frozen=True)
class TrainingOptions:
    seed: int = described("N", "Decides the split of the data and every draw.", 0)
    device: str = described("cpu|cuda", "Where networks train.", "cpu")

    def __post_init__(self) -> None:
        _check_count(self, "seed", 0, 2**32 - 1)
        if self.device not in ("cpu", "cuda"):
            raise InputError(f"the device is `cpu` or `cuda`, not `{self.device}`")


@dataclass(frozen=True)
class BudgetOptions:
    evaluations: int | None = described(
        "N",
        "Stop at this many candidates in all, duplicates included. Without any budget, "
        f"{TREE_EVALUATIONS:,} trees or {NETWORK_EVALUATIONS} networks.",
    )
    generations: int | None = described("N", "Stop at this many generations in all.")
    time: str | None = described("30s|8m|2h", "Start no new candidate after this long from now.")

    def __post_init__(self) -> None:
        _check_count(self, "evaluations", 1)
        _check_count(self, "generations", 1)
        self.budget()

    def budget(self, seconds_spent: float = 0.0) -> Budget:
        seconds = None if self.time is None else seconds_spent + _seconds(self.time)
        return Budget(self.evaluations, self.generations, seconds)


@dataclass(frozen=True)
class WorkerOptions:
    """These never change the result."""

    jobs: int = described("N", "Worker processes; -1 for one on each core.", 1)
    cluster: str | None = described("ADDRESS", "Train on the workers of this Dask scheduler.")

    def __post_init__(self) -> None:
        if self.jobs != -1:
            _check_count(self, "jobs", 1, MOST_JOBS)

    @property
    def processes(self) -> int:
        if self.jobs != -1:
            return self.jobs
        from loky import cpu_count

        return cpu_count()


def sort_options(options: Mapping[str, Any], *groups: Any) -> list[Any]:
    """The options, dealt out to the dataclasses that declare them."""
    owners = {each.name: group for group in groups for each in fields(group)}
    for name in options.keys() - owners.keys():
        raise InputError(f"there is no option `{name}` here. {suggest(name, owners)}".strip())
    given = {name: value for name, value in options.items() if value is not None}
    return [group(**{n: v for n, v in given.items() if owners[n] is group}) for group in groups]


def _check_count(options: object, name: str, least: int, most: int | None = None) -> None:
    """A numpy integer, as a grid of settings gives it, is stored as a plain one."""
    value: Any = getattr(options, name)
    if isinstance(value, Integral) and not isinstance(value, bool):
        object.__setattr__(options, name, value := int(value))
    if value is not None and (type(value) is not int or not least <= value <= (most or value)):
        span = f"from {least}" + (f" to {most:,}" if most else "")
        raise InputError(f"`{name}` is a whole number {span}, not {value!r}")


def _seconds(time: str | float) -> float:
    written = re.fullmatch(r"((?:\d+\.?\d*|\.\d+)(?:e-\d+)?)\s*([a-z]*)", str(time).strip().lower())
    if not written or (written[2] or "s") not in _SECONDS or not float(written[1]):
        raise InputError(f"a time is written like 30s, 8m or 2h, and is above zero, not `{time}`")
    return float(written[1]) * _SECONDS[written[2] or "s"]
