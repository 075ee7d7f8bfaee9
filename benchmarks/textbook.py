"""How many laws of other fields `symbolic` recovers: `python benchmarks/textbook.py --workers 2`.

The noise is normal, and `--noise` is its share of each value. `--check` tests the judge.
"""

import re
from itertools import count
from zlib import crc32

import numpy as np
import pandas as pd
import sympy
from feynman import measure, new_parser, shown
from recovery import evaluate, parse, recover, rounded, symbols_of
from scipy.optimize import least_squares
from textbook_laws import LAWS, PARTS

SAME_FORM = 1e-8
"""The largest relative difference, on any row, from the law with its constants refitted."""
TOLERANCE = 0.1
"""The share by which each refitted constant may differ from the law's."""
JUDGED_ROWS = 500
CONSTANT = re.compile(r"\d+\.\d+(?:e-?\d+)?")


def draw(name, rows, noise, seed):
    chance = np.random.default_rng([crc32(name.encode()), seed])
    formula, ranges = LAWS[name]
    inputs = pd.DataFrame({column: each.draw(chance, rows) for column, each in ranges.items()})
    return inputs, evaluate(formula, inputs) * chance.normal(1, noise, rows)


def refitted(law, inputs, targets):
    """The factors on the law's constants that fit best, and the relative errors that are left."""
    places, size = count(), len(CONSTANT.findall(law))
    form = CONSTANT.sub(lambda number: f"({number[0]}*factor{next(places)})", law)
    named = inputs.assign(**{f"factor{at}": 1.0 for at in range(size)})
    function = sympy.lambdify([*symbols_of(named).values()], parse(form, named))
    columns, sizes = inputs.to_numpy().T, abs(evaluate(law, inputs))

    def errors(factors):
        with np.errstate(all="ignore"):
            return np.nan_to_num((function(*columns, *factors) - targets) / sizes, nan=1e9)

    best = np.ones(size)
    if size:
        best = least_squares(errors, best, method="lm", xtol=1e-15, ftol=1e-15, gtol=1e-15).x
    return best, errors(best)


def is_law(found, law, inputs):
    """Whether it is the law with slightly other constants, as it stands or in three digits."""
    inputs = inputs[:JUDGED_ROWS]
    found = parse(found, inputs)
    for formula in (found, rounded(found, is_relative=True)):
        factors, errors = refitted(law, inputs, evaluate(formula, inputs).clip(-1e100, 1e100))
        if abs(errors).max() < SAME_FORM and (abs(factors - 1) <= TOLERANCE).all():
            return True
    return False


def run(job):
    law = LAWS[job.name][0]
    inputs, targets = draw(job.name, job.rows, job.noise, job.seed)
    result = recover(inputs, targets, law, is_relative=True, time=job.seconds, seed=job.seed)
    verdicts = {"solved": is_law(result["found"], law, inputs), "by_srbench": result["solved"]}
    return shown(job, result | verdicts)


def check(options):
    """The judge must pass each law as fitted to noisy rows, and fail near misses of it."""
    for name, (law, ranges) in LAWS.items():
        inputs, targets = draw(name, options.rows * 3 // 4, 0.01, options.seed)
        factors = iter(refitted(law, inputs, targets)[0])
        fitted = CONSTANT.sub(lambda n, f=factors: f"({float(n[0]) * next(f):.4g})", law)
        assert is_law(fitted, law, inputs), name
        x, size = next(iter(ranges)), inputs.iloc[:, 0].abs().max()
        for wrong in (
            f"1.3*({law})",
            f"{law} + {0.01 * np.median(abs(targets))}",
            f"({law})*(1 + 0.001*tanh({x}/{size}))",
            f"({law})*Abs({x}/{size})**0.01*exp({x}/{1000 * size})",
        ):
            assert not is_law(wrong, law, inputs), (name, wrong)
    print(f"The judge passed {len(LAWS)} fitted laws, and failed four near misses of each.")


if __name__ == "__main__":
    parser = new_parser(__doc__)
    parser.add_argument("--check", action="store_true", help="Test the judge, and search nothing.")
    parser.set_defaults(noise=[0.0, 0.01], rows=1000)
    if (options := parser.parse_args()).check:
        check(options)
    else:
        measure(run, pd.Series(PARTS), options)
