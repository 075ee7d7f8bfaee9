"""A forecast in C. The raw values are copied to `x`, and move on there by a place at each step."""

from ntc.emit.c.text import Block, comment, linear
from ntc.emit.c.unit import Unit
from ntc.ir import Feature
from ntc.prepare import floors
from ntc.prepare.preparation import Forecast, Preparation


def write_forecast(
    unit: Unit, body: Block, preparation: Preparation, forward: str, targets: str, start: int
) -> None:
    """`forward` leaves the graph's outputs in `y`. The arena is free from `start` on."""
    forecast = preparation.forecast
    assert forecast
    raw = [Feature(column.name, lag) for column, lag in preparation.slots]
    window, outputs, rolls = len(forecast.window), preparation.outputs, forecast.horizon > 1
    body.add(f"{unit.real} *const x = {unit.arena} + {start};")
    body.add(f"for (int i = 0; i < {len(raw)}; i++) x[i] = input[i];")
    for at, column in enumerate(preparation.lagged):
        body.add(f"fill_lags(x + {at * window}, {window}, {unit.number(column.fill)});")
    moving = preparation.targets + preparation.drivers if rolls else ()
    newest = [raw.index(Feature(name, 1)) for name in moving]
    if rolls:
        body.add(
            f"{unit.real} *const origin = x + {len(raw)}, *const next = origin + {len(moving)};"
        )
        body.add(*(f"origin[{at}] = x[{place}];" for at, place in enumerate(newest)))
    values, each = "next" if rolls else "y", f"for (int i = 0; i < {outputs}; i++)"
    with body.loop("step", forecast.horizon) as step:
        body.add(f"{forward}(x);", f"{each} {values}[i] = in_units(y[i], &{targets}[i]);")
        if rolls:
            _drive(unit, body, forecast, newest, outputs)
            _bound(unit, body, forecast)
        for at, lags in floors.own_lags(preparation, raw).items():
            lifted = " || ".join(f"input[{lag}] < 0" for lag in lags)
            body.add(comment("A floor of 0, which a negative lag lifts."))
            body.add(f"if ({values}[{at}] < 0 && !({lifted})) {values}[{at}] = 0;")
        body.add(f"{each} output[{linear((step, outputs), 'i')}] = (float){values}[i];")
        body.add(*(f"push(x + {place}, {window}, next[{at}]);" for at, place in enumerate(newest)))
        for today, feature in enumerate(raw if rolls else ()):
            if feature.lag == 0:  # of a column that is known in advance
                if (past := Feature(feature.name, 1)) in raw:
                    body.add(f"push(x + {raw.index(past)}, {window}, x[{today}]);")
                last = today + forecast.horizon - 1
                body.add(f"for (int i = {today}; i < {last}; i++) x[i] = x[i + 1];")


def _drive(unit: Unit, body: Block, forecast: Forecast, newest: list[int], outputs: int) -> None:
    for at, line in enumerate(forecast.autoregressions, outputs):
        stored = unit.array(f"driver_{at}", line, "a constant, then a factor for each lag")
        body.add(
            comment("This input goes on by linear autoregression."),
            f"next[{at}] = {stored}[0];",
            f"for (int i = 0; i < {len(line) - 1}; i++)",
            f"    next[{at}] += {stored}[1 + i] * x[{linear(newest[at], 'i')}];",
        )


def _bound(unit: Unit, body: Block, forecast: Forecast) -> None:
    why = "how far each step may lie from the newest value"
    reach = unit.array("reach", [each for step in forecast.reach for each in step], why)
    peak, count = unit.array("peak", forecast.peak), len(forecast.peak)
    f = "f" * (unit.real == "float")
    with body.under(f"for (int i = 0; i < {count}; i++)"):
        body.add(
            f"const {unit.real} growth = larger(fabs{f}(origin[i]) / {peak}[i], 1);",
            f"const {unit.real} reach = growth * {reach}[{linear(('step', count), 'i')}];",
            "next[i] = smaller(larger(next[i], origin[i] - reach), origin[i] + reach);",
        )
