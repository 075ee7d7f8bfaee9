"""A bar on a terminal, and a line now and then in a log."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from rich import progress as bars
from rich.console import Console

from ntc.cli.output import say
from ntc.diagnostics import counted
from ntc.run.runner import OnProgress, Progress

LOG_SECONDS = 10


@contextmanager
def progress_display() -> Iterator[OnProgress]:
    due = 0.0

    def log(progress: Progress) -> None:
        nonlocal due
        if progress.is_finishing or time.monotonic() >= due:
            due = time.monotonic() + LOG_SECONDS
            say(f"{progress.share:4.0%} {_describe(progress)}")

    console = Console(stderr=True)
    if not console.is_terminal:
        yield log
        return
    columns = bars.SpinnerColumn(), bars.BarColumn(24), bars.TimeElapsedColumn()
    with bars.Progress(*columns, "{task.description}", console=console, transient=True) as bar:
        task = bar.add_task("Starting", total=1.001)  # a full bar would stop its clock
        yield lambda now: bar.update(task, completed=now.share, description=_describe(now))


def _describe(progress: Progress) -> str:
    stage = progress.stage and f"{progress.stage}: "
    if progress.is_finishing:
        return f"{stage}Final training of the best one"
    counts, best = progress.counts, progress.best
    text = f"{stage}generation {counts.generations + 1}, {counts.evaluations:,} tried"
    return text + (f", best {best.score:.4g} with {counted(best.params, 'param')}" if best else "")
