"""The record of when a series has its steps."""

from dataclasses import dataclass
from typing import Literal

from ntc.diagnostics import counted

WEEKDAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")
HOUR, DAY = 3600, 86_400
UNITS = {"week": 7 * DAY, "day": DAY, "hour": HOUR, "minute": 60}
MONTH = 2_629_800
LONGEST_SEASON = 1440  # steps: the minutes of a day


@dataclass(frozen=True)
class Calendar:
    step: float
    unit: Literal["month", "second", "number"]
    regular: bool = True
    """If not, each row is one step, and `step` is the median."""
    weekdays: tuple[str, ...] = ()
    """The days that are open, where some days or hours are closed."""
    hours: tuple[float, ...] = ()
    """With `weekdays`: the times of an open day, in seconds after midnight."""

    @property
    def length(self) -> float:
        return self.step * (MONTH if self.unit == "month" else 1)

    @property
    def season(self) -> int | None:
        """The steps in a year, a week or a day."""
        if self.weekdays:
            return len(self.hours) if len(self.hours) > 1 else len(self.weekdays)
        if self.unit == "number" or not self.regular:
            return None
        if self.unit == "month":
            return 12 // round(self.step) if self.step in (1, 2, 3, 4, 6) else None
        day, step = UNITS["day"] * 10**6, round(self.step * 10**6)
        return {day: 7, 7 * day: 52}.get(step, day // step if step and day % step == 0 else None)

    @property
    def periods(self) -> tuple[int, ...]:
        """The season, and then the week of hourly rows or the year of daily ones."""
        if not (season := self.season) or not 2 <= season <= LONGEST_SEASON:
            return ()
        days = len(self.weekdays) or 7
        if self.length == UNITS["day"]:
            return season, round(365.25 * days / 7)
        has_week = self.length < UNITS["day"] and season * days <= LONGEST_SEASON
        return (season, season * days) if has_week and days > 1 else (season,)

    def __str__(self) -> str:
        text = f"{self.step:.4g}" + (" second" + "s" * (self.step != 1)) * (self.unit == "second")
        if self.unit == "month":
            years, rest = divmod(round(self.step), 12)
            text = counted(round(self.step), "month") if rest else counted(years, "year")
        for unit, size in UNITS.items() if self.unit == "second" else ():
            count = round(self.step / size)
            if count and abs(self.step / size - count) < (0.01 if self.regular else 0.25):
                text = counted(count, unit)
                break
        if len(self.hours) > 1:
            ends = (divmod(round(self.hours[at] / 60), 60) for at in (0, -1))
            text += " from " + " to ".join(f"{hour:02}:{minute:02}" for hour, minute in ends)
        if 0 < len(self.weekdays) < len(WEEKDAYS):
            text += f" on {', '.join(self.weekdays)}"
        return text if self.regular else f"about {text}"
