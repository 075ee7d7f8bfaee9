"""Whether a search recovers a known law, by SRBench's rule for a symbolic solution.

With numbers rounded to three digits, the difference from the law or the ratio to it must simplify
to a constant. Unlike SRBench, sympy is told which inputs are positive.
"""

import signal
import time
from contextlib import contextmanager
from functools import cache

import numpy as np
import pandas as pd
import sympy

import ntc

JUDGING_SECONDS = 5
CHECKED_ROWS = 200
NEARLY_CONSTANT = 0.02
"""Rounding may leave a spread of this share. With a larger one, sympy is not asked."""
TARGET = "target"
FUNCTIONS = {"arcsin": sympy.asin, "arccos": sympy.acos, "arctan": sympy.atan, "ln": sympy.log}


def symbols_of(inputs):
    return {
        name: sympy.Symbol(name, real=True, positive=bool((column > 0).all()) or None)
        for name, column in inputs.items()
    }


def parse(formula, inputs):
    """From text or sympy. Names such as `gamma` and `E` are inputs, where the table has them."""
    symbols = symbols_of(inputs)
    if isinstance(formula, str):
        return sympy.parse_expr(formula, FUNCTIONS | symbols)
    return formula.xreplace({old: symbols[old.name] for old in formula.free_symbols})


def evaluate(formula, inputs):
    function = sympy.lambdify([*symbols_of(inputs).values()], parse(formula, inputs), "numpy")
    with np.errstate(all="ignore"):
        return function(*inputs.to_numpy(float).T) + np.zeros(len(inputs))


def rounded(formula, is_relative):
    """SRBench keeps three decimals. With real constants, only three digits make sense."""

    def near(number):
        value = float(f"{float(number):.3g}") if is_relative else round(float(number), 3)
        return sympy.Rational(f"{value:.3g}")

    formula = formula.xreplace({sympy.pi: sympy.Float(np.pi)})
    numbers = (each for each in formula.atoms(sympy.Number) if not each.is_Integer)
    return formula.xreplace({number: near(number) for number in numbers})


@contextmanager
def time_limit(seconds):
    def give_up(*_):
        raise TimeoutError

    signal.signal(signal.SIGVTALRM, give_up)
    signal.setitimer(signal.ITIMER_VIRTUAL, seconds, 0.1)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)


def is_solution(found, law, inputs, is_relative=False):
    """`inputs` is a table of cases. `is_relative` is for constants far from 1."""
    inputs = inputs[:CHECKED_ROWS]
    both = [parse(each, inputs) for each in (found, law)]
    near = [rounded(each, is_relative) for each in both]
    is_exact = not any(each.atoms(sympy.Float) for each in both)  # rounding pi would spoil that
    return _is_alike(*near, inputs) or (is_exact and _is_alike(*both, inputs))


def _is_alike(found, law, inputs):
    if not found.free_symbols:
        return False
    ours, theirs = evaluate(found, inputs), evaluate(law, inputs)
    with np.errstate(all="ignore"):
        ratio = ours / theirs
        spreads = np.std(ratio) / abs(np.mean(ratio)), np.std(ours - theirs) / np.std(theirs)
    for rest, spread in zip((found / law, found - law), spreads, strict=True):
        try:
            with time_limit(JUDGING_SECONDS):
                if spread < NEARLY_CONSTANT and _is_constant(rest):
                    return True
        except TimeoutError:
            continue
    return False


def _is_constant(formula):
    """Sympy sees through half angles only as exponentials."""
    forms = formula, formula.rewrite(sympy.exp)
    return not formula.free_symbols or any(not sympy.simplify(f).free_symbols for f in forms)


def formula_of(model, inputs):
    """What a user is shown."""
    return parse(model.sympy(), inputs)


@cache
def warm_up(grammar):
    """Loads the libraries and kernels, so that no problem is charged for them."""
    inputs = pd.DataFrame(np.random.default_rng(0).uniform(1, 2, (64, 2)), columns=["a", "b"])
    ntc.search_grammar(grammar, inputs.assign(target=inputs.a), target=TARGET, evaluations=200)


def recover(inputs, targets, law, is_relative=False, grammar="symbolic", **options):
    """Search a table, with the options of `ntc search`, and judge the model against `law`."""
    warm_up(grammar)
    began = time.process_time()
    run = ntc.search_grammar(grammar, inputs.assign(**{TARGET: targets}), target=TARGET, **options)
    found = formula_of(run.model, inputs)
    cpu_seconds = time.process_time() - began
    return {
        "solved": is_solution(found, law, inputs, is_relative),
        "found": str(found),
        "searched": run.summary["seconds"],
        "cpu_seconds": round(cpu_seconds, 2),
        "evaluations": run.summary["evaluations"],
    }
