"""Shares out the time of a run among its search, its final training and its scoring."""

from collections.abc import Iterator
from contextlib import contextmanager
from math import inf
from time import time

from ntc.run.selection.selection import Selection
from ntc.search.trials import Trial
from ntc.tasks.assessment import RESAMPLES

WRITING_SHARE, WRITING_SECONDS = 0.08, 1.0
"""For the summary and the files: the lesser of the two."""
TIMED_SHARE, LEAST_TIMED = 20, 48
"""For each so many test cases, one case is predicted to tell how long they will take."""
MOST_RESAMPLING = 5.0
"""In seconds. Many cases are resampled less often."""
TREE_READINGS = 4
"""A tree's formula, interval and front take about so many times as long as reading it back."""


class Clock:
    """It starts when it is made."""

    def __init__(self) -> None:
        self.began, self.ends_at = time(), inf
        self._searching_since = self._candidate = self._scoring = self._finishing = 0.0
        self._is_measured = False

    @contextmanager
    def without_compiling(self) -> Iterator[None]:
        """Kernels compile once for an installation, and no run is charged for that."""
        from numba.core.event import install_timer

        def excuse(seconds: float) -> None:
            self.began += seconds

        with install_timer("numba:compile", excuse):
            yield

    def charge(self, seconds: float) -> None:
        """For work that came before it was made."""
        self.began -= seconds

    def allow(self, seconds: float) -> None:
        self.ends_at = self.began + seconds - min(WRITING_SHARE * seconds, WRITING_SECONDS)
        self._searching_since = time()

    @property
    def training_ends_at(self) -> float:
        return self.ends_at - self._scoring

    def is_time_to_finish(self, selection: Selection, best: Trial | None, is_costly: bool) -> bool:
        """Asked after each batch. The first network tells how long others will take."""
        if best is None:
            return time() >= self.ends_at
        searched = time() - self._searching_since
        if not self._is_measured and (is_costly or searched >= self.ends_at - time()):
            self._is_measured = True
            self._candidate = searched * is_costly
            self._finishing = selection.finishing_seconds(best, searched)
            self._scoring = _scoring_seconds(selection, best)
        return time() + self._candidate / 2 + self._finishing >= self.training_ends_at


def _scoring_seconds(selection: Selection, best: Trial) -> float:
    """The model is tried on some training cases."""
    if not (count := len(selection.dataset.test)):
        return 0.0
    _ = selection.dataset.signal_baselines  # now, while the search can still make room
    began, model = time(), selection.model(best)
    sample = selection.dataset.train.thinned(max(LEAST_TIMED, count // TIMED_SHARE))
    task, _ = model.task, model.standalone
    loaded, predicted = time(), task.predict(model, sample)
    predicting, scoring = time() - loaded, time()
    task.score(sample, predicted)
    resampling = RESAMPLES * (time() - scoring)
    predicting *= count / len(sample)
    describing = (loaded - began) * (TREE_READINGS if model.graph.is_tree else 1)
    return describing + predicting + min(resampling, MOST_RESAMPLING)
