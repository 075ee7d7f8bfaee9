"""Fits textbook laws in their own units, beside SciPy's `curve_fit`.

python benchmarks/curve_fit.py [NAME ...] [--seed N]

Neither side is given a start, and `curve_fit` also runs from the true constants. A fit counts if
its squared error is within 0.1% of the best of the three, or its NMSE is below 1e-20.
"""

import argparse
import time
import warnings
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.optimize import curve_fit

import ntc

ROWS, NOISE = 200, 0.02


class Form(NamedTuple):
    text: str
    constants: dict[str, float]
    inputs: dict[str, tuple[float, float]]
    """Each is drawn evenly, or evenly in its logarithm if it spans over two decades."""


def form(text: str, **values: float | tuple[float, float]) -> Form:
    inputs = {name: each for name, each in values.items() if isinstance(each, tuple)}
    constants = {name: each for name, each in values.items() if not isinstance(each, tuple)}
    return Form(text, constants, inputs)


FORMS = {
    "Ideal gas": form("R * n * T / V", R=8.314, n=(0.1, 10), T=(100, 900), V=(1e-3, 1)),
    "Michaelis-Menten": form("top * S / (K + S)", top=12, K=5e-8, S=(1e-9, 1e-6)),
    "Arrhenius": form("A * exp(-E / T)", A=1e10, E=7217, T=(280, 400)),
    "Hill": form("top * c^n / (K^n + c^n)", top=95, K=3e-7, n=2.8, c=(1e-9, 1e-4)),
    "Four-parameter logistic": form(
        "low + (high - low) / (1 + (c / K)^n)", low=120, high=4.5e4, K=2e-9, n=1.3, c=(1e-12, 1e-6)
    ),
    "Antoine": form("10^(A - B / (C + T))", A=8.07131, B=1730.63, C=233.426, T=(1, 100)),
    "Logistic growth": form(
        "K / (1 + exp(-r * (t - mid)))", K=3.2e8, r=0.031, mid=1950, t=(1790, 2020)
    ),
    "Gompertz": form("K * exp(-b * exp(-c * t))", K=2e9, b=12, c=1.1e-4, t=(0, 86400)),
    "Gaussian peak": form(
        "A * exp(-(L - mid)^2 / (2 * s^2)) + B",
        **{"A": 3e-13, "mid": 6.563e-7, "s": 4e-11, "B": 5e-14, "L": (6.558e-7, 6.57e-7)},
    ),
    "Lorentzian peak": form(
        "A / (1 + ((f - mid) / g)^2)", A=2e-6, mid=9.1926e9, g=4e4, f=(9.192e9, 9.193e9)
    ),
    "Damped sine": form(
        "A * exp(-t / tau) * sin(omega * t + phi)",
        A=5e-3,
        tau=2e-3,
        omega=12e3,
        phi=0.7,
        t=(0, 5e-3),
    ),
    "Two exponentials": form(
        "A * exp(-a * t) + B * exp(-b * t)", A=8e4, a=2e9, B=1.5e4, b=2.5e8, t=(0, 2e-8)
    ),
    "Planck": form(
        "a / (L^5 * (exp(b / (L * T)) - 1))", a=1.191e-16, b=0.014388, L=(2e-7, 3e-6), T=(3e3, 6e3)
    ),
    "Van der Waals": form(
        "R * T / (V - b) - a / V^2", R=8.314, a=0.364, b=4.267e-5, T=(310, 500), V=(1e-4, 2e-3)
    ),
    "Steinhart-Hart": form(
        "1 / (A + B * log(R) + C * log(R)^3)", A=1.129e-3, B=2.341e-4, C=8.775e-8, R=(300, 3e5)
    ),
    "Shockley diode": form("I * (exp(U / v) - 1)", I=2.5e-14, v=0.0285, U=(0.45, 0.75)),
    "Photoelectric effect": form("h * f - W", h=6.626e-34, W=3.65e-19, f=(6e14, 1.5e15)),
    "Gravitation": form(
        "G * M * m / r^n", G=6.674e-11, n=2, M=(1e29, 1e30), m=(1e23, 1e25), r=(5e10, 5e11)
    ),
    "Kleiber": form("a * M^b", a=70, b=0.75, M=(0.02, 4000)),
    "Lennard-Jones": form(
        "4 * e * ((s / r)^12 - (s / r)^6)", e=1.65e-21, s=3.4e-10, r=(3.2e-10, 8e-10)
    ),
    "Morse": form(
        "D * (1 - exp(-a * (r - mid)))^2", D=7.6e-19, a=1.94e10, mid=7.4e-11, r=(4e-11, 3e-10)
    ),
    "Sellmeier": form(
        "sqrt(1 + B * L^2 / (L^2 - C) - D * L^2)", B=1.26, C=8.6e-15, D=1.1e10, L=(3e-7, 2e-6)
    ),
    "Weibull": form("1 - exp(-(t / life)^k)", life=4.3e7, k=3.4, t=(1e6, 9e7)),
    "Substrate inhibition": form(
        "top * S / (K + S + S^2 / I)", top=3e-7, K=4e-5, I=2e-3, S=(1e-6, 0.05)
    ),
    "Driven oscillator": form(
        "F / sqrt((mid^2 - f^2)^2 + (g * f)^2)", F=4e3, mid=32768, g=900, f=(2.5e4, 4e4)
    ),
}
# These five were written after the fitter, and had no part in its making.
FORMS |= {
    "Butler-Volmer": form(
        "j * (exp(a * U / T) - exp(-b * U / T))",
        j=3e-9,
        a=7100,
        b=4500,
        U=(-0.2, 0.15),
        T=(280, 340),
    ),
    "Carreau viscosity": form(
        "low + (high - low) * (1 + (tau * g)^2)^((n - 1) / 2)",
        low=0.00345,
        high=0.056,
        tau=3.313,
        n=0.3568,
        g=(1e-3, 1e4),
    ),
    "Fermi edge": form(
        "A / (exp((E - mid) / kT) + 1) + B",
        A=4.2e4,
        mid=8.8e-19,
        kT=4.1e-21,
        B=900,
        E=(8.3e-19, 9.2e-19),
    ),
    "Birch-Murnaghan": form(
        "1.5 * B * ((U / V)^(7 / 3) - (U / V)^(5 / 3))"
        " * (1 + 0.75 * (k - 4) * ((U / V)^(2 / 3) - 1))",
        B=1.6e11,
        U=7.47e-29,
        k=4.6,
        V=(5e-29, 7.4e-29),
    ),
    "Fano resonance": form(
        "A * (q * g + E - mid)^2 / (g^2 + (E - mid)^2)",
        A=1.4e-22,
        q=-2.75,
        g=0.019,
        mid=60.15,
        E=(59.8, 60.5),
    ),
}


def function_of(law: Form):
    code = compile(law.text.replace("^", "**"), "<law>", "eval")
    functions = {name: getattr(np, name) for name in ("exp", "log", "sin", "cos", "sqrt", "tanh")}

    def function(columns, *values):
        names = dict(zip([*law.inputs, *law.constants], [*columns, *values], strict=True))
        return eval(code, functions | names)

    return function


def grammar_of(law: Form) -> str:
    lines = [f"let {name} = constant" for name in law.constants]
    lines += [f'{name} = x["{name}"]' for name in law.inputs]
    return "\n".join([*lines, f"start = {law.text}"])


def cases_of(law: Form, noise: float, seed: int) -> tuple[np.ndarray, np.ndarray]:
    chance, columns = np.random.default_rng(seed), []
    for low, high in law.inputs.values():
        shares = chance.random(ROWS)
        is_wide = 0 < 100 * low < high
        columns.append(low * (high / low) ** shares if is_wide else low + (high - low) * shares)
    y = function_of(law)(columns, *law.constants.values())
    return np.array(columns), y + noise * y.std() * chance.standard_normal(ROWS)


def compare(law: Form, noise: float, seed: int) -> tuple[list[float], float, float]:
    """The three NMSEs, ntc's CPU seconds, and how far apart the two standard errors are."""
    (x, y), function = cases_of(law, noise, seed), function_of(law)
    table = pd.DataFrame(dict(zip(law.inputs, x, strict=True)) | {"y": y})
    began = time.process_time()
    run = ntc.train_architecture(grammar_of(law), table, test=0, seed=seed, task="regression")
    seconds = time.process_time() - began
    predictions, errors = [run.model.predict(x.T)], np.full(len(law.constants), np.nan)
    for start in np.ones(len(law.constants)), list(law.constants.values()):
        try:
            values, covariance = curve_fit(function, x, y, start, maxfev=20_000)
            predictions.append(function(x, *values))
            errors = np.sqrt(np.diag(covariance))
        except RuntimeError:
            predictions.append(np.inf)
    ours = {each["name"]: each["error"] or np.nan for each in run.summary["constants"]}
    apart = np.abs([ours[name] for name in law.constants] / errors - 1).max()
    scores = [np.mean((each - y) ** 2) / y.var() for each in predictions]
    return np.nan_to_num(scores, nan=np.inf, posinf=np.inf).tolist(), seconds, apart


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(FORMS))
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    compare(FORMS["Kleiber"], 0, 0)  # loads the libraries
    sides = ["ntc", "`curve_fit`", "from the truth"]
    print("| Form |", " | ".join([*sides, *(f"Noisy: {side}" for side in sides)]), "|")
    print("|---" * 7 + "|")
    counts, times, gaps = np.zeros((2, 3), int), [], {}
    for name in options.names:
        cells = []
        for row, noise in enumerate((0, NOISE)):
            scores, seconds, gaps[name] = compare(FORMS[name], noise, options.seed)
            counts[row] += np.array(scores) <= max(1.001 * min(scores), 1e-20)
            cells += [f"{score:.2e}" if noise else f"{score:.0e}" for score in scores]
            times.append(seconds)
        print(f"| {name} |", " | ".join(cells), "|", flush=True)
    print(f"| Fitted, of {len(options.names)} |", " | ".join(map(str, counts.ravel())), "|")
    print(f"\nCPU seconds for ntc: median {np.median(times):.2f}, most {max(times):.2f}")
    apart = ", ".join(f"{name} {gap:.1%}" for name, gap in gaps.items() if not gap < 0.01)
    print("Standard errors that differ from `curve_fit`'s by over 1%:", apart or "none")


if __name__ == "__main__":
    main()
