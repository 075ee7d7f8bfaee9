"""Logistic regression, with the ridge that cross-validation chooses."""

import numpy as np

from ntc.prepare.least_squares import Line
from ntc.prepare.threads import one_blas_thread

FOLDS = 5
FEW_ROWS = 2000
"""With more, one fold is enough to choose by."""

_RIDGES = 10.0 ** np.arange(3, -3.1, -0.5)
_ITERATIONS = 100


@one_blas_thread()
def fit_logistic(
    x: np.ndarray,
    labels: np.ndarray,
    row_weights: np.ndarray | None,
    classes: int,
    few_rows: int = FEW_ROWS,
) -> Line:
    """Gives logits. The ridge acts on the slopes of the standardised inputs."""
    shares = np.ones(len(x)) if row_weights is None else row_weights / row_weights.mean()
    centre, spread = x.mean(axis=0), x.std(axis=0)
    spread[spread <= 1e-12 * np.abs(centre)] = np.inf
    x = (x - centre) / spread
    # The ridge is the same in any rotation, and in this one the inputs are uncorrelated.
    sizes, axes = np.linalg.eigh(x.T @ x)
    columns = np.vstack([axes.T @ x.T, np.ones(len(x))])
    sizes = np.append(np.maximum(sizes, 0), len(x))
    y = (labels == np.arange(classes)[:, None]) * shares
    place = np.argsort(np.lexsort((np.random.default_rng(0).random(len(x)), labels)))
    held = [place % FOLDS == fold for fold in range(FOLDS if len(x) <= few_rows else 1)]
    fits = [np.zeros((classes, len(columns)))] * len(held)
    best = np.inf, _RIDGES[0], fits[0]
    for ridge in _RIDGES:
        fits = [
            _fitted(columns, y * ~out, sizes, ridge, fit)
            for out, fit in zip(held, fits, strict=True)
        ]
        loss = sum(
            _loss(fit @ columns[:, out], y[:, out])[0] for out, fit in zip(held, fits, strict=True)
        )
        if loss >= best[0]:
            break
        best = loss, ridge, fits[0]
    final = _fitted(columns, y, sizes, *best[1:])
    slopes = axes @ final[:, :-1].T / spread[:, None]
    return Line(final[:, -1] - centre @ slopes, slopes)


def _loss(logits: np.ndarray, y: np.ndarray) -> tuple[float, np.ndarray]:
    """The log-loss and its slopes. `y` is (classes, rows), with each row's weight at its class."""
    logits = logits - logits.max(axis=0)
    odds, shares = np.exp(logits), y.sum(axis=0)
    mass = odds.sum(axis=0)
    return shares @ np.log(mass) - np.vdot(y, logits), odds * (shares / mass) - y


def _fitted(
    columns: np.ndarray, y: np.ndarray, sizes: np.ndarray, ridge: float, start: np.ndarray
) -> np.ndarray:
    from scipy.optimize import minimize

    ridges = np.append(np.full(len(columns) - 1, ridge), 1e-3)
    units = (0.1 * sizes / len(y) + ridges) ** -0.5  # in which the curvature is about 1

    def objective(point: np.ndarray) -> tuple[float, np.ndarray]:
        slopes = point.reshape(start.shape) * units
        loss, pulls = _loss(slopes @ columns, y)
        gradient = (pulls @ columns.T + ridges * slopes) * units
        return loss + (ridges * slopes**2).sum() / 2, gradient.ravel()

    options = {"maxiter": _ITERATIONS, "ftol": 1e-5}
    with one_blas_thread():  # again, as scipy may only now be loaded
        found = minimize(
            objective, (start / units).ravel(), jac=True, method="L-BFGS-B", options=options
        )
    return found.x.reshape(start.shape) * units
