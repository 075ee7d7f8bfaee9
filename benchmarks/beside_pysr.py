"""`symbolic` beside PySR at ten times its time, on every fourth Feynman law of the part `report`.

    micromamba create -p ENV -c conda-forge pysr=0.16.8 julia=1.9 \\
        "numpy<2" "scikit-learn<1.6" "pandas<3" "sympy<1.13"
    python benchmarks/beside_pysr.py --environment ENV --workers 2

PySR has found a law if any formula on its front is it. ntc is judged by its one model.
"""

import json
import re
import subprocess
from functools import cache, partial
from pathlib import Path

import feynman
from recovery import is_solution

MORE_TIME = 10
FITTED_SHARE = 0.75
ANSWER = "ANSWER "


@cache
def server(environment):
    """One for each worker, so that Julia compiles once. It ends when its input does."""
    script = Path(__file__).with_name("pysr_server.py")
    command = ["micromamba", "run", "--prefix", environment, "python", script]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


def run_pysr(environment, turbo, job):
    problem = feynman.problems().loc[job.name]
    inputs, targets = feynman.draw(problem, job.rows, job.noise, job.seed)
    rows, process = int(FITTED_SHARE * job.rows), server(environment)
    task = {"x": inputs[:rows].to_numpy().tolist(), "y": targets[:rows].tolist()}
    task |= {"seconds": job.seconds, "seed": job.seed, "is_clean": not job.noise, "turbo": turbo}
    print(json.dumps(task), file=process.stdin, flush=True)
    line = next((line for line in process.stdout if line.startswith(ANSWER)), None)
    if line is None:
        raise RuntimeError("PySR ended without an answer")
    answer = json.loads(line.removeprefix(ANSWER))
    best, *front = (
        re.sub(r"\bx(\d+)\b", lambda match: inputs.columns[int(match[1])], text)
        for text in (answer["best"], *answer["front"])
    )
    right = next((each for each in front if is_solution(each, problem.formula, inputs)), None)
    result = {"solved": right is not None, "found": right or best, "searched": answer["searched"]}
    return feynman.shown(job, result | {"front": front})


if __name__ == "__main__":
    parser = feynman.new_parser(__doc__)
    parser.add_argument("--environment", required=True, help="The conda environment with PySR.")
    parser.add_argument("--every", type=int, default=4, help="Take one law in so many.")
    parser.add_argument("--no-turbo", action="store_true", help="Where it crashes Julia 1.9.")
    parser.set_defaults(part=["report"])
    options = parser.parse_args()
    parts = feynman.problems().part
    parts = parts[parts.isin(options.part)].iloc[:: 1 if options.names else options.every]
    print("ntc")
    feynman.measure(feynman.run, parts, options)
    print("\nPySR")
    options.seconds *= MORE_TIME
    options.results = options.results.with_suffix(".pysr.jsonl")
    feynman.measure(partial(run_pysr, options.environment, not options.no_turbo), parts, options)
