"""Write pulses.npz, a synthetic set of signals in three classes. Run: python data/make_pulses.py"""

from pathlib import Path

import numpy as np

CASES_PER_CLASS = 120
SAMPLES = 128
KINDS = ("single", "notched", "ringing")


def pulse(kind: str, time: np.ndarray) -> np.ndarray:
    """`time` is in pulse widths from the centre."""
    if kind == "notched":
        return np.exp(-3 * (time - 0.9) ** 2) + np.exp(-3 * (time + 0.9) ** 2)
    envelope = np.exp(-0.5 * time**2)
    return envelope * np.cos(2.5 * time) if kind == "ringing" else envelope


def signal(kind: str, random: np.random.Generator) -> np.ndarray:
    """Pulses of either sign at random places, on two channels with drift and noise."""
    time = np.arange(SAMPLES)
    centres = random.uniform(12, 28) + np.arange(3) * random.uniform(34, 44)
    width = random.uniform(3, 5)
    clean = sum(pulse(kind, (time - centre) / width) for centre in centres)
    gains = random.uniform(0.6, 1.4, (2, 1)) * random.choice([-1, 1], (2, 1))
    drift = np.sin(time / random.uniform(15, 40, (2, 1)) + random.uniform(0, 2 * np.pi, (2, 1)))
    return gains * clean + 0.5 * drift + random.normal(0, 0.25, (2, SAMPLES))


def make_pulses() -> dict[str, np.ndarray]:
    random = np.random.default_rng(0)
    y = random.permutation(np.repeat(KINDS, CASES_PER_CLASS))
    return {"x": np.array([signal(kind, random) for kind in y], dtype=np.float16), "y": y}


if __name__ == "__main__":
    arrays = make_pulses()
    np.savez_compressed(Path(__file__).with_name("pulses.npz"), x=arrays["x"], y=arrays["y"])
