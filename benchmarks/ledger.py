"""What the long benchmarks share: jobs that run once, a file of their results, and tables.

Results are appended to a JSON-lines file, and a job that it holds already is not run again. So a
benchmark can be stopped and go on, and its tables show all that the file has.
"""

import json
import os
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor, as_completed
from multiprocessing import get_context
from pathlib import Path

from ntc.search.jobs import WORKER_ENVIRONMENT

DATA = Path(__file__).parents[2] / "shared" / "data"


def add_options(parser):
    name = Path(sys.argv[0]).stem
    parser.add_argument("--workers", type=int, default=1, help="Runs at once.")
    parser.add_argument(
        "--results", type=Path, default=Path(tempfile.gettempdir()) / f"{name}.jsonl"
    )


def read_results(path):
    return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []


def run_jobs(run, jobs, options):
    """`run` measures a job, which is a named tuple, on one thread. Gives all results so far."""
    done = read_results(options.results)
    waiting = [
        job
        for job in dict.fromkeys(jobs)
        if not any(job._asdict().items() <= result.items() for result in done)
    ]
    os.environ.update(WORKER_ENVIRONMENT)
    pool = ProcessPoolExecutor(options.workers, get_context("spawn"))
    try:
        futures = {pool.submit(run, job): job for job in waiting}
        for future in as_completed(futures):
            with options.results.open("a") as file:
                print(json.dumps(futures[future]._asdict() | future.result()), file=file)
    finally:
        pool.shutdown(cancel_futures=True)
    return read_results(options.results)


def print_table(title, head, rows):
    print(f"\n{title}\n")
    for row in (head, ["---"] * len(head), *rows):
        print(f"| {' | '.join(row)} |")
