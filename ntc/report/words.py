"""Numbers and names as a reader wants them."""

from math import floor, log10

from ntc.tasks.metrics import METRICS


def number(value: float | None, digits: int = 4) -> str:
    if value is None:
        return "-"
    return f"{value:,.0f}" if 999.5 <= abs(value) < 1e12 else f"{value:.{digits}g}"


def estimate(value: float, error: float | None) -> str:
    """To the second digit of its standard error, and from four digits to twelve."""
    digits = floor(log10(abs(value))) - floor(log10(error)) + 2 if value and error else 6
    return f"{value:.{min(max(digits, 4), 12)}g}"


def percent(share: float) -> str:
    """Rounding never turns a chance into a certainty, or into none."""
    return "<1%" if 0 < share < 0.01 else ">99%" if 0.99 < share < 1 else f"{share:.0%}"


def spoken(name: str) -> str:
    """Of a metric, a baseline or a setting."""
    return (name in METRICS and METRICS[name].spoken) or name.replace("_", " ")
