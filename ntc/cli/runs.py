"""The commands that make a run."""

import shlex
from collections.abc import Callable
from itertools import count
from pathlib import Path
from typing import Annotated, Any

import typer

from ntc.api.options import BudgetOptions, SearchOptions, TrainingOptions, WorkerOptions
from ntc.cli import arguments as shared
from ntc.cli.output import print_json, say
from ntc.cli.summary import run_lines
from ntc.data.options import DataOptions

OutputRun = Annotated[
    Path | None,
    typer.Option(
        "-o", "--output", metavar="RUN", help="A new folder. By default runs/NAME-1 and so on."
    ),
]


@shared.with_options(
    BudgetOptions, SearchOptions, TrainingOptions, WorkerOptions, DataOptions, jobs=-1
)
def search(
    grammar: shared.GrammarName,
    data: shared.DataName,
    output: OutputRun = None,
    pins: shared.Pins = None,
    bounds: shared.Bounds = None,
    epochs: shared.Epochs = None,
    json: shared.Json = False,
    **options: Any,
) -> None:
    """Search a grammar for the best model of the data.

    Example: ntc search sigma-pi sunspots --lags 9 --time 5s -o runs/sunspots
    """
    loaded = shared.grammar_from(grammar, pins, bounds, epochs)
    from ntc.api.runs import search_grammar

    _conduct(search_grammar, json, loaded, data, output or _new_folder(grammar), **options)


@shared.with_options(TrainingOptions, DataOptions)
def train(
    architecture: Annotated[str, typer.Argument(metavar="ARCH", help="A grammar without choices.")],
    data: shared.DataName,
    output: OutputRun = None,
    pins: shared.Pins = None,
    bounds: shared.Bounds = None,
    epochs: shared.Epochs = None,
    json: shared.Json = False,
    **options: Any,
) -> None:
    """Train one architecture on the data.

    Example: ntc train runs/sunspots/architecture.ntc sunspots --lags 9 -o runs/again
    """
    loaded = shared.grammar_from(architecture, pins, bounds, epochs)
    from ntc.api.runs import train_architecture

    _conduct(train_architecture, json, loaded, data, output or _new_folder(architecture), **options)


@shared.with_options(BudgetOptions, WorkerOptions, jobs=-1)
def resume(
    run: shared.RunPath,
    data: Annotated[
        str | None, typer.Option(metavar="PATH", help="Where the data is now, if it has moved.")
    ] = None,
    json: shared.Json = False,
    **options: Any,
) -> None:
    """Go on with a run that was stopped, or extend one with a new budget.

    Example: ntc resume runs/sunspots --time 30s
    """
    from ntc.api.runs import resume_run

    _conduct(resume_run, json, run, data, **options)


def _new_folder(name: str) -> Path:
    folders = (Path("runs", f"{Path(name).stem}-{number}") for number in count(1))
    return next(folder for folder in folders if not folder.exists())


def _conduct(stage: Callable[..., Any], as_json: bool, *arguments: Any, **options: Any) -> None:
    from ntc.api.session import Interrupted
    from ntc.cli.progress import progress_display

    def show(run: Any) -> None:
        if as_json:
            print_json(run.summary | {"status": run.status, "run": str(run.path)})
        elif run.summary:
            print("\n".join(run_lines(run)))

    try:
        with progress_display() as on_progress:
            run = stage(*arguments, on_progress=on_progress, **options)
    except Interrupted as interrupted:
        run = interrupted.run
        show(run)
        saved = "The best model so far is saved." if run.models else "No candidate was ready."
        say(f"Interrupted. {saved} Go on with: ntc resume {shlex.quote(str(run.path))}")
        raise
    show(run)
