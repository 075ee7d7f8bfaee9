"""The commands that tell how runs went."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ntc.cli import arguments as shared
from ntc.cli.command import Command
from ntc.cli.output import print_json, refuse_existing, say, table, write_new
from ntc.diagnostics import InputError
from ntc.report.words import number

if TYPE_CHECKING:
    from ntc.run.comparison import Comparison, Spread


@click.command(cls=Command)
@shared.run
def report(run: Path, json: bool) -> None:
    """Write a run's report.html again, and print its path. This needs no data.

    \b
    Example:
      ntc report runs/cars
    """
    from ntc.report.pages import run_page
    from ntc.run.run import open_run
    from ntc.run.store.folder import REPORT, Folder

    folder = Folder(run)
    with folder.locked():
        folder.write(REPORT, run_page(open_run(run)))
    if json:
        return print_json({"output": str(run / REPORT)})
    print(run / REPORT)


@click.command(cls=Command)
@click.argument("runs", metavar="RUN...", nargs=-1, required=True, type=shared.PATH)
@shared.output(metavar="FILE.html", help="Draw them in this new page.")
@shared.force
def compare(runs: Sequence[Path], output: Path | None, force: bool, json: bool) -> None:
    """Group runs that differ only by seed, and give medians, spreads and best-so-far curves.

    \b
    Example:
      ntc compare runs/gp runs/bayes -o strategies.html
    """
    from ntc.report.pages import comparison_page
    from ntc.run.comparison import compare_runs

    if output and output.suffix.lower() != ".html":
        raise InputError(f"the page is HTML, so its name must end in .html, unlike {output}")
    refuse_existing(output, force)
    comparison = compare_runs(runs)
    if output:
        write_new(output, comparison_page(comparison), force)
        say(f"Wrote {output}")
    if json:
        return print_json(comparison.to_json() | ({"output": str(output)} if output else {}))
    print("\n".join(_comparison_lines(comparison)))


def _comparison_lines(comparison: "Comparison") -> list[str]:
    def rows(label: str, spreads: "list[Spread | None]") -> list[list[str]]:
        ranges = ["..".join(number(q, 3) for q in s.quartiles) if s else "" for s in spreads]
        medians = [label, *(number(s.median if s else None) for s in spreads)]
        has_spread = any(len(spread.values) > 1 for spread in spreads if spread)
        return [medians, ["  quartiles", *ranges]] if has_spread else [medians]

    headline, checkpoints = comparison.headline, comparison.checkpoints
    results, curves = [["", *headline]], [["evaluations", *map(number, checkpoints)]]
    for group in comparison.groups:
        label = f"{group.label} ({len(group.runs)})"
        results += rows(label, [group.measures.get(name) for name in headline])
        curves += rows(label, [group.best_after(count) for count in checkpoints])
    common = ", ".join(f"{name} {value}" for name, value in comparison.shared.items())
    return [
        *([f"All have {common}.", ""] if common else []),
        "Medians of the test metrics and of the search's own score, with the number of runs:",
        *table(results),
        "",
        "Best score so far (lower is better):",
        *table(curves),
        *(["", *comparison.notes] if comparison.notes else []),
    ]
