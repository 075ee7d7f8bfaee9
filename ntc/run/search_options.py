"""The settings of a search, as Python and the command line take them and run.json records them."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from importlib.util import find_spec
from math import inf, isfinite
from numbers import Integral, Real
from typing import Any

from ntc.data.options import described
from ntc.diagnostics import InputError, suggest
from ntc.search.budget import Budget
from ntc.search.strategies import STRATEGIES, Strategy, find_strategy
from ntc.tasks.metrics import choices, metrics_for

AUTO = "auto"
NETWORKS = 8
TREE_EVALUATIONS, NETWORK_EVALUATIONS = 20_000, 48
MOST_POPULATION = 100_000
MOST_JOBS = 512
MOST_COMMITTEE = 32

_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "min": 60, "h": 3600, "d": 86_400}


@dataclass(frozen=True)
class SearchOptions:
    """With the grammar, the data and the number of evaluations, these decide the result."""

    strategy: str = described(
        "NAME",
        "; ".join(f"{n}: {d.summary}" for n, d in STRATEGIES.items())
        + f"; {AUTO}: the grammar's, or else gp.",
        AUTO,
    )
    population: int | None = described(
        "N",
        f"Candidates in a generation. By default {NETWORKS} networks; "
        f"{STRATEGIES['gp'].tree_population} trees under gp and gp-bayes, "
        f"{STRATEGIES['grow'].tree_population} spurts under grow, "
        f"and else {Strategy.tree_population}.",
    )
    start: str | None = described(
        "ARCH", "Begin with this architecture, or a run's best, as a candidate."
    )
    committee: int | None = described("N", "Make the model the mean of the N best distinct trees.")

    truncation: float | None = described("SHARE", "For breeder: the share that mates (0.5).")
    crossover: float | None = described("SHARE", "For breeder: the rate of crossover (0.95).")
    mutation: float | None = described("SHARE", "For breeder: the rate of mutation (0.1).")
    penalty: float | None = described("X", "For breeder: the weight of complexity (1).")
    reuse: float | None = described("SHARE", "For breeder: the rate of library subtrees (0).")
    timeout: str | None = described("30s", "Give up on a network that trains for longer.")

    def __post_init__(self) -> None:
        _check_count(self, "population", 2, MOST_POPULATION)
        _check_count(self, "committee", 2, MOST_COMMITTEE)
        own = () if self.strategy == AUTO else find_strategy(self.strategy).option_names
        for name in self.breeding:
            _check_number(self, name, inf if name == "penalty" else 1)
            if name not in own:
                owner = next(n for n, each in STRATEGIES.items() if name in each.option_names)
                raise InputError(f"`{name}` is a setting of --strategy {owner}")
        if self.truncation == 0:
            raise InputError("a `truncation` of 0 leaves none to mate")
        if self.timeout is not None:
            object.__setattr__(self, "timeout", f"{parse_seconds(self.timeout):f}s")

    def completed(self, is_tree: bool, has_choices: bool) -> "SearchOptions":
        """With the defaults for this kind of grammar. What does not apply to it is refused."""
        if self.committee and not is_tree:
            raise InputError(
                "--committee averages trees, and this grammar has networks: write "
                "`committee(...)` in it, or for `signal` give --set members=N"
            )
        if self.committee and not has_choices:
            raise InputError(
                "--committee averages trees, and this grammar has no choices: leave it out"
            )
        if self.timeout and is_tree:
            raise InputError("--timeout limits networks, and this grammar has trees: leave it out")
        trees = STRATEGIES[self.strategy].tree_population
        return replace(self, population=self.population or (trees if is_tree else NETWORKS))

    @property
    def breeding(self) -> dict[str, float]:
        """The strategies' own settings that were given."""
        names = [name for each in STRATEGIES.values() for name in each.option_names]
        return {name: value for name in names if (value := getattr(self, name)) is not None}


@dataclass(frozen=True)
class TrainingOptions:
    seed: int = described("N", "Decides the split of the data and every draw.", 0)
    device: str = described("cpu|cuda", "Where networks train.", "cpu")
    metric: str | None = described("NAME", f"What to make best: {', '.join(choices())}.")
    sensitivity: float | None = described(
        "SHARE", "Of two classes: set the threshold to find this share of the positive cases."
    )
    positive: str | None = described(
        "LABEL", "Of two classes: the one to find. By default 1, true or yes, or else the rarer."
    )

    def __post_init__(self) -> None:
        _check_count(self, "seed", 0, 2**32 - 1)
        if self.device not in ("cpu", "cuda"):
            raise InputError(f"the device is `cpu` or `cuda`, not `{self.device}`")
        if self.metric not in (None, *(metrics := choices())):
            raise InputError(f"there is no metric `{self.metric}`: choose {', '.join(metrics)}")
        _check_number(self, "sensitivity", 1)
        if self.positive is not None:
            object.__setattr__(self, "positive", str(self.positive))
        if self.sensitivity == 0:
            raise InputError("a `sensitivity` of 0 asks for no positive case to be found")

    def check_against(self, labels: Sequence[object], multi_label: bool = False) -> None:
        """`labels` are the data's classes, and empty where it has numbers or several labels."""
        has = f"{len(labels)} classes" if labels else "numbers as targets"
        metrics = choices(metrics_for(len(labels)))
        if multi_label:
            has, metrics = "several labels for each case", ["log_loss"]
        if self.metric not in (None, *metrics):
            raise InputError(f"the data has {has}, so the metric is one of {', '.join(metrics)}")
        if self.sensitivity and len(labels) != 2:
            raise InputError(f"--sensitivity needs two classes, and the data has {has}")
        if self.positive is not None and len(labels) != 2:
            raise InputError(f"--positive needs two classes, and the data has {has}")


@dataclass(frozen=True)
class BudgetOptions:
    evaluations: int | None = described(
        "N",
        "Stop at this many candidates in all, duplicates included. Without any budget, "
        f"{TREE_EVALUATIONS:,} trees (fewer for many outputs) or {NETWORK_EVALUATIONS} networks.",
    )
    generations: int | None = described("N", "Stop at this many generations in all.")
    time: str | None = described("30s|8m|2h", "End the run, final training included, in this long.")

    def __post_init__(self) -> None:
        _check_count(self, "evaluations", 1)
        _check_count(self, "generations", 1)
        self.budget()

    def budget(self, seconds_spent: float = 0.0) -> Budget:
        seconds = None if self.time is None else seconds_spent + parse_seconds(self.time)
        return Budget(self.evaluations, self.generations, seconds)


@dataclass(frozen=True)
class WorkerOptions:
    """These never change the result."""

    jobs: int = described("N", "Worker processes; -1 for one on each core, -2 for one fewer.", 1)
    cluster: str | None = described("ADDRESS", "Train on the workers of this Dask scheduler.")

    def __post_init__(self) -> None:
        _check_count(self, "jobs", -MOST_JOBS, MOST_JOBS)
        if self.jobs == 0:
            raise InputError("`jobs` cannot be 0: give 1 for no workers, or -1 for all cores")
        if self.cluster and not find_spec("distributed"):
            raise InputError("--cluster needs the extra `cluster`: run `pip install distributed`")

    @property
    def processes(self) -> int:
        """Negative numbers count back from the cores, as in scikit-learn."""
        if self.jobs > 0:
            return self.jobs
        from loky import cpu_count

        return max(1, cpu_count() + 1 + self.jobs)


def sort_options(options: Mapping[str, Any], *groups: Any) -> list[Any]:
    """An instance of each dataclass in `groups`, with the options that it declares."""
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


def _check_number(options: object, name: str, most: float) -> None:
    if (value := getattr(options, name)) is None:
        return
    if not (isinstance(value, Real) and 0 <= float(value) <= most and isfinite(value)):
        span = "from 0" + (f" to {most}" if most < inf else "")
        raise InputError(f"`{name}` is a number {span}, not {value!r}")
    object.__setattr__(options, name, float(value))


def parse_seconds(time: str | float) -> float:
    written = re.fullmatch(r"((?:\d+\.?\d*|\.\d+)(?:e-\d+)?)\s*([a-z]*)", str(time).strip().lower())
    if not written or (written[2] or "s") not in _SECONDS or not float(written[1]):
        raise InputError(f"a time is written like 30s, 8m or 2h, and is above zero, not `{time}`")
    return float(written[1]) * _SECONDS[written[2] or "s"]
