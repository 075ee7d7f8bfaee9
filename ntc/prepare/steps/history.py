"""What a direct forecast knows of a series' past. model.py holds `History` as it stands here.

Each method of `History` that is named as a block of the language gives that block's value, by
case and step. Changes are measured from the newest value without its season, in the `unit`.
"""

import numpy as np

from ntc.prepare.steps.past_regressions import autoregress, mean_known

LEAST_HISTORY, PLAIN_HISTORY = 40, 150


def history_for(periods: tuple[int, ...]) -> int:
    """The values to look back on: twelve of the longest season, or down to four of a long one."""
    if not (period := max(periods, default=0)):
        return PLAIN_HISTORY
    return max(LEAST_HISTORY, min(12 * period, max(4 * period, 320)))


def fill_gaps(values: np.ndarray, period: int) -> np.ndarray:
    """A gap takes the last value before it, moved as it was in up to six earlier seasons."""
    last = np.maximum.accumulate(np.where(np.isnan(values), 0, np.arange(values.shape[1])), axis=1)
    filled = np.take_along_axis(values, last, axis=1)
    if period < 2:
        return filled
    rows, gaps = np.nonzero(np.isnan(values) & ~np.isnan(filled))
    back = period * np.arange(1, 7)
    begin, end = (np.maximum(at[:, None] - back, -1) for at in (last[rows, gaps], gaps))
    old, new = values[rows[:, None], begin], values[rows[:, None], end]
    is_known = (begin >= 0) & ~np.isnan(new - old)
    old, new = (mean_known(np.where(is_known, each, np.nan))[:, 0] for each in (old, new))
    lowest, highest = np.fmin.accumulate(values, axis=1), np.fmax.accumulate(values, axis=1)
    is_factor = (lowest[rows, gaps] > 0) & (old > 0)
    growth = np.divide(filled[rows, gaps], old, out=np.ones(len(old)), where=is_factor)
    filled[rows, gaps] += growth * (new - old)
    return np.clip(filled, lowest, highest)


def seasonal_pattern(values: np.ndarray, period: int, memory: float) -> np.ndarray:
    """One period, from the next step on. Each harmonic is kept as far as it exceeds its noise."""
    changes = np.diff(values, axis=1)
    changes = np.pad(changes, ((0, 0), (-changes.shape[1] % period, 0)), constant_values=np.nan)
    changes = changes.reshape(len(values), -1, period)
    known, changes = ~np.isnan(changes), np.nan_to_num(changes)
    shares = known * memory ** np.arange(known.shape[1])[::-1, None]
    shares /= np.maximum(shares.sum(axis=1, keepdims=True), 1e-300)
    usual, cycles = (shares * changes).sum(axis=1), known.sum(axis=(1, 2))[:, None] / period
    noise = (np.abs(np.fft.rfft((changes - usual[:, None]) * known)) ** 2).sum(axis=1)[:, 1:]
    noise *= (shares**2).sum(axis=1).mean(axis=1, keepdims=True) / np.maximum(cycles - 1, 0.5)
    spectrum, orders = np.fft.rfft(usual)[:, 1:], np.arange(1, period // 2 + 1)
    near = np.abs(orders - orders[:, None]) <= 3
    near = near / near.sum(axis=0)
    noise = (cycles * noise + noise @ near) / (cycles + 1)
    ratio = np.abs(spectrum) ** 2 / (noise + 1e-12 * np.abs(spectrum) ** 2 + 1e-300)
    kept = (cycles >= 1.5) * (1 - 1 / np.maximum(0.3 * ratio + 0.7 * ratio @ near, 1))
    spectrum *= kept / (1 - np.exp(-2j * np.pi * orders / period))  # from changes back to values
    return np.fft.irfft(np.pad(spectrum, ((0, 0), (1, 0))), period)


def smooth(values: np.ndarray, steps: np.ndarray, damping: float, drift: float) -> tuple:
    """Holt's method over a grid of gains, each counting by how well it followed these values.

    It gives the forecast, and the means of the level's gain and of the absolute one-step error.
    """
    grid = np.meshgrid([0.1, 0.2, 0.35, 0.5, 0.7, 0.9, 1], [0, 0.1, 0.3] if damping else [0])
    alpha, beta = (each.reshape(-1, 1) for each in grid)
    known = ~np.isnan(values)
    times = np.where(known, np.arange(values.shape[1]), np.nan)
    times -= mean_known(times)
    slope = mean_known(times * values) / np.maximum(mean_known(times**2), 0.25)
    first = np.minimum(known.argmax(axis=1)[:, None] + np.arange(6), values.shape[1] - 1)
    early = np.take_along_axis(values, first, axis=1) - slope * np.arange(6)
    shares, slope = (1 - alpha) ** np.arange(6), drift * slope[:, 0]
    level = shares / shares.sum(axis=1, keepdims=True) @ early.T - slope
    trend, errors, count = np.zeros_like(level), np.zeros_like(level), np.zeros(len(values))
    for value, counts in zip(np.nan_to_num(values).T.copy(), known.T * 1.0, strict=True):
        trend *= damping
        level += trend + slope * counts
        error = (value - level) * counts
        level += alpha * error
        trend += alpha * beta * error
        errors, count = 0.99 * errors + np.abs(error), 0.99 * count + counts
    belief = ((errors.min(axis=0) + 1e-9) / (errors + 1e-9)) ** (0.7 * count)
    belief /= belief.sum(axis=0)
    level, trend, gain, error = (
        (belief * each).sum(axis=0)[:, None] for each in (level, trend, alpha, errors / count)
    )
    return level + slope[:, None] * steps + trend * np.cumsum(damping**steps), gain, error


class History:
    """The target's past, a case per row and oldest first, with NaN before a series begins.

    `effects` is what other columns add to those values, and then to the steps ahead.
    """

    def __init__(
        self, values: np.ndarray, periods: list[int], horizon: int, effects: np.ndarray | float = 0
    ) -> None:
        self.effects = effects + np.zeros((len(values), values.shape[1] + horizon))
        self.values = values = values[:, np.isnan(values).all(axis=0).argmin() :]
        self.steps, self.period = np.arange(1, horizon + 1), periods[0] if periods else 1
        self.count = (~np.isnan(values)).sum(axis=1, keepdims=True)
        lagged = values[:, self.period :] - values[:, : -self.period]
        step, size = mean_known(np.abs(np.diff(values, axis=1))), mean_known(np.abs(values))
        change = np.where(self.count > self.period + 2, mean_known(np.abs(lagged)), step)
        self.unit = np.maximum(change, np.maximum(0.1 * step, 1e-9 * size + 1e-100))
        self.alone = values = values - self.effects[:, -values.shape[1] - horizon : -horizon]
        self.seasons: list[tuple[np.ndarray, np.ndarray]] = []
        for period in periods:
            values = self.adjusted(values, period, 0.75 if period == periods[-1] else 0.95)
        self.newest = values[:, -1:]
        self.factor = np.ones((len(values), horizon))
        for factor, _ in self.seasons:
            self.factor *= factor
        self.past = (values - self.newest) / self.unit
        self.recent = self.past[:, -150:]
        self.known: dict[object, tuple] = {}

    def smoothed(self, damping: float, drift: float) -> tuple:
        if (damping, drift) not in self.known:
            self.known[damping, drift] = smooth(self.recent, self.steps, damping, drift)
        return self.known[damping, drift]

    def adjusted(self, values: np.ndarray, period: int, memory: float) -> np.ndarray:
        """Without one season: a factor, a sum or a blend, by which leaves the smaller changes."""
        before, ahead = np.arange(-values.shape[1], 0) % period, (self.steps - 1) % period
        if values.shape[1] < 1.5 * period:
            self.seasons.append((np.ones(len(ahead)), np.zeros(len(ahead))))
            return values
        is_positive = ~(values <= 0).any(axis=1, keepdims=True)
        factor = np.exp(seasonal_pattern(np.log(np.where(is_positive, values, 1)), period, memory))
        factor /= factor.mean(axis=1, keepdims=True)
        term = seasonal_pattern(values, period, memory)
        divided = mean_known(np.abs(np.diff(values / factor[:, before]) * factor[:, before[1:]]))
        subtracted = mean_known(np.abs(np.diff(values - term[:, before])))
        evidence = self.count * np.log(
            (subtracted + 1e-9 * self.unit) / (divided + 1e-9 * self.unit)
        )
        share = is_positive * (1 + np.tanh(0.5 + evidence / 4)) / 2
        factor, term = 1 + share * (factor - 1), (1 - share) * term
        self.seasons.append((factor[:, ahead], term[:, ahead]))
        return (values - term[:, before]) / factor[:, before]

    def season(self, number: int) -> np.ndarray:
        levels = [self.newest + 0 * self.steps]
        for factor, term in reversed(self.seasons):
            levels.insert(0, levels[0] * factor + term)
        levels += [levels[-1]] * number
        return (levels[number - 1] - levels[number]) / self.unit

    def with_seasons(self, change: np.ndarray) -> np.ndarray:
        """A change that leaves the seasons out, as a forecast in the data's units."""
        return self.newest + self.unit * (change + self.season(1) + self.season(2))

    def lag(self, lag: int) -> np.ndarray:
        """A series that is too short gives its oldest value."""
        place = self.past.shape[1] - np.minimum(lag, self.count)
        return self.factor * np.take_along_axis(self.past, place, axis=1)

    def last_season(self) -> np.ndarray:
        back = self.period - (self.steps - 1) % self.period
        place = self.values.shape[1] - np.where(back <= self.count, back, 1)
        return (np.take_along_axis(self.alone, place, axis=1) - self.newest) / self.unit

    def smoothed_forecast(self, damping: float, drift: float) -> np.ndarray:
        return self.factor * self.smoothed(damping, drift)[0]

    def log_forecast(self, damping: float, drift: float) -> np.ndarray:
        values = self.newest + self.unit * self.recent
        is_positive = ~(values <= 0).any(axis=1, keepdims=True)
        logs = np.log(np.where(is_positive, values, 1) / np.where(is_positive, self.newest, 1))
        found = smooth(np.where(is_positive, logs, self.recent), self.steps, damping, drift)[0]
        grown = np.expm1(np.minimum(found, 2)) * self.newest / self.unit
        return self.factor * np.where(is_positive, grown, found)

    def median_drift(self) -> np.ndarray:
        changes = self.past[:, self.period :] - self.past[:, : -self.period]
        changes = np.sort(np.pad(changes, ((0, 0), (0, 1)), constant_values=np.nan))
        count = np.maximum(self.count - self.period, 1)
        middle = np.take_along_axis(changes, np.hstack([(count - 1) // 2, count // 2]), axis=1)
        return self.factor * mean_known(middle) * self.steps / self.period

    def regressed(self, order: int) -> tuple:
        if order not in self.known:
            self.known[order] = autoregress(self.recent, order, len(self.steps))
        return self.known[order]

    def autoregression(self, order: int) -> np.ndarray:
        return self.factor * self.regressed(order)[0]

    def autoregression_lead(self, order: int) -> np.ndarray:
        """From 0 to 1, as its one-step errors prove smaller than those of smoothing."""
        errors = np.abs(self.regressed(order)[1])
        shares = ~np.isnan(errors) * 0.99 ** np.arange(errors.shape[1])[::-1]
        count = shares.sum(axis=1, keepdims=True)
        own = np.nansum(shares * errors, axis=1, keepdims=True) / np.maximum(count, 1)
        rival = np.minimum(self.smoothed(0, 0.5)[2], self.smoothed(0.9, 0.5)[2])
        evidence = count * np.log((rival + 1e-6) / (own + 1e-6))
        # A longer one must show more, since its chance gains go further astray when rolled on.
        return np.clip((evidence - order / 3) / 8, 0, 1) + 0 * self.steps

    def input_effect(self) -> np.ndarray:
        return self.effects[:, -len(self.steps) :] / self.unit

    def fitted_gain(self) -> np.ndarray:
        return self.smoothed(0, 0.5)[1] + 0 * self.steps

    def steps_ahead(self) -> np.ndarray:
        return self.steps + 0 * self.unit

    def spread(self) -> np.ndarray:
        """In the data's units, about how far a forecast errs. Intervals are multiples of it."""
        (theta, gain, error), damped = self.smoothed(0, 0.5), self.smoothed(0.9, 0.5)[0]
        walk = 0.4 * gain**2 * (self.steps - 1) * (1 + 3 * self.steps / self.count)
        noise = (error**2 + 1e-4) * (1 + 20 / self.count) * (1 + walk)
        trends = (theta - theta[:, :1]) ** 2 + (damped - theta) ** 2
        # A few equal values tell nothing of how a series varies, so its size stands in.
        is_flat = mean_known(np.abs(self.values - self.values[:, -1:])) == 0
        guess = is_flat * 0.25 * np.abs(self.newest) / self.count**2
        return self.unit * self.factor * np.sqrt(noise + trends) + guess


def without_season(column: np.ndarray, period: int) -> np.ndarray:
    """Of another column. Its season would pass for an effect, which the target's own season has."""
    filled = fill_gaps(column, period)
    return History(filled, [], 1).adjusted(filled, period, 0.95) if period > 1 else filled
