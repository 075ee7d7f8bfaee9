"""The commands that make a run."""

import shlex
from collections.abc import Callable, Sequence
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ntc.cli import arguments as shared
from ntc.cli.command import Command
from ntc.cli.output import print_json, say
from ntc.cli.reports import compare
from ntc.data.options import DataOptions
from ntc.diagnostics import InputError
from ntc.run.search_options import BudgetOptions, SearchOptions, TrainingOptions, WorkerOptions

if TYPE_CHECKING:
    from ntc.run.run import Run

MOST_SEEDS = 1000

_output_run = shared.output(metavar="RUN", help="A new folder. By default runs/NAME-1 and so on.")


@click.command(cls=Command)
@shared.grammar
@shared.data
@_output_run
@click.option(
    "--seeds",
    metavar="A:B",
    help="Search once with each seed from A up to B, into RUN/A and so on.",
)
@shared.pins_and_bounds
@shared.epochs
@shared.options_of(
    BudgetOptions, SearchOptions, TrainingOptions, WorkerOptions, DataOptions, jobs=-1
)
def search(
    grammar: str,
    data: str,
    output: Path | None,
    seeds: str | None,
    pins: Sequence[str],
    bounds: Sequence[str],
    epochs: int | None,
    json: bool,
    **options: Any,
) -> None:
    """Search a grammar for the best model of the data.

    GRAMMAR is a .ntc file or a shipped grammar: sigma-pi for tables, symbolic for laws, forecast
    for series, signal for signals, and more. DATA is a file, a folder of recordings, or a shipped
    set: cars, co2, pulses or sunspots.

    \b
    Example:
      ntc search sigma-pi cars -o runs/cars
    """
    loaded = shared.grammar_from(grammar, pins, bounds, epochs)
    from ntc.api.runs import search_grammar
    from ntc.run.store.folder import Folder

    output = output or _new_folder(grammar)
    if seeds is None:
        return _show(_with_progress(search_grammar, json, loaded, data, output, **options), json)
    if options["seed"]:
        raise InputError("--seeds names every seed: leave out --seed")
    folders = {seed: output / str(seed) for seed in _seeds(seeds)}
    for folder in folders.values():
        Folder(folder).refuse_if_taken()
    for seed, folder in folders.items():
        say(f"Seed {seed}")
        _with_progress(search_grammar, json, loaded, data, folder, **options | {"seed": seed})
    click.get_current_context().invoke(compare, runs=list(folders.values()), json=json)


@click.command(cls=Command)
@click.argument("architecture", metavar="ARCH|RUN", type=click.Path())
@shared.data
@shared.pick
@_output_run
@shared.pins_and_bounds
@shared.epochs
@shared.options_of(TrainingOptions, DataOptions)
def train(
    architecture: str,
    data: str,
    pick: int,
    output: Path | None,
    pins: Sequence[str],
    bounds: Sequence[str],
    epochs: int | None,
    json: bool,
    **options: Any,
) -> None:
    """Train one architecture on the data, or fine-tune the model of a run on it.

    \b
    Example:
      ntc train runs/cars/architecture.ntc cars -o runs/again
    """
    if Path(architecture).is_dir():
        if bounds:
            raise InputError("--require is for an architecture: fine-tuning keeps a model's size")
        settings = shared.pinned(pins, epochs)
        from ntc.api.runs import fine_tune

        output = output or _new_folder(f"{Path(architecture).resolve().stem}-tuned")
        run = fine_tune(architecture, data, output, pick=pick, settings=settings, **options)
        return _show(run, json)
    if pick:
        raise InputError("--pick is for a run")
    loaded = shared.grammar_from(architecture, pins, bounds, epochs)
    from ntc.api.runs import train_architecture

    output = output or _new_folder(architecture)
    _show(_with_progress(train_architecture, json, loaded, data, output, **options), json)


@click.command(cls=Command)
@shared.run
@click.option("--data", type=click.Path(), help="Where the data is now, if it has moved.")
@shared.options_of(BudgetOptions, WorkerOptions, jobs=-1)
def resume(run: Path, data: str | None, json: bool, **options: Any) -> None:
    """Go on with a run that was stopped, or extend one with a new budget.

    \b
    Example:
      ntc resume runs/cars --time 30s
    """
    from ntc.api.runs import resume_run

    _show(_with_progress(resume_run, json, run, data, **options), json)


def _new_folder(name: str) -> Path:
    from ntc.run.store.folder import Folder

    folders = (Path("runs", f"{Path(name).stem}-{number}") for number in count(1))
    return next(folder for folder in folders if Folder(folder).is_free)


def _seeds(text: str) -> range:
    first, _, stop = text.partition(":")
    if not (first.isdecimal() and stop.isdecimal() and 0 < int(stop) - int(first) <= MOST_SEEDS):
        raise InputError(f"--seeds takes a range such as 0:10, of at most {MOST_SEEDS:,} seeds")
    return range(int(first), int(stop))


def _with_progress(
    stage: Callable[..., "Run"], as_json: bool, *arguments: Any, **options: Any
) -> "Run":
    from ntc.cli.progress import progress_display
    from ntc.run.runner import Interrupted

    try:
        with progress_display() as on_progress:
            return stage(*arguments, on_progress=on_progress, **options)
    except Interrupted as interrupted:
        run = interrupted.run
        _show(run, as_json)
        saved = "The best model so far is saved." if run.models else "No candidate was ready."
        if "folds" in run.record.data.options and not run.models:
            saved = "The folds so far are saved."
        command = shlex.join([str(run.path), *_plugin_options()])
        say(f"Interrupted. {saved} Go on with: ntc resume {command}")
        raise


def _plugin_options() -> list[str]:
    return [f"--plugin={path}" for path in click.get_current_context().meta["plugins"]]


def _show(run: "Run", as_json: bool) -> None:
    from ntc.cli.summary import run_lines

    if as_json:
        print_json(run.summary | {"status": run.status, "run": str(run.path)})
    elif run.summary:
        print("\n".join(run_lines(run, _plugin_options())))
