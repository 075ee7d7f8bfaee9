"""Gives each stage's values a place in one arena, which they share where their lifetimes allow."""

from collections import defaultdict
from dataclasses import dataclass
from itertools import groupby
from math import prod

import numpy as np

from ntc.ir.graph import Graph
from ntc.ir.stages import TILE, Stage, stages_of

STEP_VALUES = 256
"""About the most that a stage makes in one step of a loop. Fewer would save little, and be slow."""
LEAST_PACE = 8


@dataclass
class Place:
    """A stretch of the arena, in use from the stage `first` to the stage `last`."""

    size: int
    first: int
    last: int
    history: int = 0
    """The columns that lie before the first new one. They begin as zeros."""
    margin: int = 0
    """The columns of zeros after the very last."""
    slides: bool = False
    """Whether it holds only the newest columns and their history, and not all."""
    start: int = 0


class MemoryPlan:
    """Its tables are by each stage's result, but for `steps`, which is by level."""

    def __init__(self, graph: Graph) -> None:
        self.stages = stages_of(graph)
        self.by_result = {stage.result: stage for stage in self.stages}
        self.signals = [stage.result for stage in self.stages if stage.width or stage.window]
        """Those whose progress along the columns the C keeps track of."""
        self.steps: dict[int, int] = {}
        self.paces: dict[int, int] = {}
        """The most columns in one step, for the stages that are held to a pace."""
        self._done: dict[int, np.ndarray] = {}
        """The columns that are done before the first step, and after each."""
        self._order = {stage.result: at for at, stage in enumerate(self.stages)}
        self._loops: dict[int, tuple[int, int]] = {}
        for level, group in groupby(self.stages, lambda stage: stage.level):
            if level % 2 == 0:
                self._run_loop(level, list(group))
        users = defaultdict(list)
        for stage in self.stages:
            for operand in stage.operands:
                users[operand].append(stage)
        self.places = {each.result: self._place(each, users[each.result]) for each in self.stages}
        self.places[len(graph.rows) - 1].last = len(self.stages)
        self.scratch = {
            each.result: Place(each.scratch, *self._span(each))
            for each in self.stages
            if each.scratch
        }
        self.size = _pack([*self.places.values(), *self.scratch.values()])

    def awaited(self, stage: Stage) -> list[Stage]:
        """The operands that are made in the same loop."""
        sources = (self.by_result[each] for each in dict.fromkeys(stage.operands))
        return [each for each in sources if each.level == stage.level]

    def _run_loop(self, level: int, stages: list[Stage]) -> None:
        """Work out how far each stage gets in each step, as the C will."""
        longest = max(stage.columns for stage in stages if not self.awaited(stage))
        fitting = STEP_VALUES * longest // max(prod(stage.shape) for stage in stages)
        pace = 1 << max(LEAST_PACE, fitting).bit_length() - 1  # strides tend to divide it
        for stage in stages:
            own = -(-pace * stage.columns // (longest * TILE)) * TILE
            self._done[stage.result] = self._progress(stage, own, loops=pace < longest)
        self.steps[level] = steps = max(len(self._done[stage.result]) for stage in stages) - 1
        for stage in stages:
            self._done[stage.result] = _extended(self._done[stage.result], steps)
        if steps > 1:
            self._loops[level] = self._order[stages[0].result], self._order[stages[-1].result]

    def _progress(self, stage: Stage, pace: int, loops: bool) -> np.ndarray:
        window, sources = stage.window, self.awaited(stage)
        assert window
        steps = max((len(self._done[source.result]) for source in sources), default=0)
        steps += -(-stage.columns // pace)
        done = np.full(steps + 1, stage.columns)
        done[0] = 0
        for source in sources:
            come = _extended(self._done[source.result], steps)
            ready = -(-(come - window.lag).clip(0) * window.repeat // window.stride)
            ready = ready.clip(max=stage.columns) // window.tile * window.tile
            done = np.minimum(done, np.where(come == source.columns, stage.columns, ready))
        # A stage that lags far behind would else catch up all at once, when its operand ends.
        if not sources or (loops and window.lag * window.repeat > pace * window.stride):
            self.paces[stage.result] = pace
            steady = pace * np.arange(steps + 1)
            done = np.minimum.accumulate(done - steady) + steady
        return done[: np.searchsorted(done, stage.columns) + 1]

    def _span(self, stage: Stage) -> tuple[int, int]:
        """The first and the last stage that may run while this one is under way."""
        return self._loops.get(stage.level) or (self._order[stage.result],) * 2

    def _place(self, stage: Stage, users: list[Stage]) -> Place:
        first, last = self._span(stage)
        last = max([last, *(self._span(user)[1] for user in users)])
        if not stage.width:
            return Place(prod(stage.shape), first, last)
        before = margin = 0
        for user in users:
            if window := user.window:
                before = max(before, window.before)
                final = -(-user.columns // window.tile) * window.tile - 1
                past = window.start(final) + window.extent - stage.columns
                margin = max(margin, past * window.is_padded)
        whole = Place((before + stage.columns + margin) * stage.width, first, last, before, margin)
        if stage.level not in self._loops or any(user.level != stage.level for user in users):
            return whole
        done, history = self._done[stage.result], 0
        for user in users:
            assert user.window
            waiting = self._done[user.result]
            kept = (done - user.window.start(waiting))[waiting < user.columns]
            history = max(history, int(kept.max()))
        columns = history + int((np.diff(done) + margin * (done[1:] == stage.columns)).max())
        if not history:  # nothing is carried from one step to the next
            first = self._order[stage.result]
            last = max((self._order[user.result] for user in users), default=first)
        sliding = Place(columns * stage.width, first, last, history, margin, slides=True)
        return sliding if sliding.size < whole.size else whole


def _extended(done: np.ndarray, steps: int) -> np.ndarray:
    return done.take(np.arange(steps + 1), mode="clip")


def _pack(places: list[Place]) -> int:
    """The largest first, each in the lowest gap among those that live at the same time."""
    placed: list[Place] = []
    for place in sorted(places, key=lambda each: -each.size):
        rivals = (each for each in placed if each.first <= place.last and place.first <= each.last)
        for rival in sorted(rivals, key=lambda each: each.start):
            if place.start + place.size <= rival.start:
                break
            place.start = max(place.start, rival.start + rival.size)
        placed.append(place)
    return max(place.start + place.size for place in placed)
