"""Convert between the units that recordings state."""

import re
import unicodedata

PREFIXES = {"p": 1e-12, "n": 1e-9, "u": 1e-6, "m": 1e-3, "c": 1e-2, "d": 0.1, "h": 100.0, "k": 1e3}
LARGE_PREFIXES = {"M": 1e6, "G": 1e9}
PASCALS = {
    "pa": 1.0,
    "bar": 1e5,
    "mhg": 133_322.387415,
    "torr": 101_325 / 760,
    "mh2o": 9806.65,
    "psi": 6894.757293168,
}
STANDARD_GRAVITY = 9.80665
SYNONYMS = {
    **dict.fromkeys(("c", "\N{DEGREE SIGN}c", "celsius"), "degc"),
    **dict.fromkeys(("f", "\N{DEGREE SIGN}f", "fahrenheit"), "degf"),
    **dict.fromkeys(("au", "a.u.", "adu"), "nu"),
    **dict.fromkeys(("/min", "1/min", "beats/min"), "bpm"),
    "percent": "%",
    "ohms": "ohm",
}
"""Other spellings of one unit. `NU` and its like say that the values have none."""
UNPREFIXED = {"nu", "min", "pa", "ph", "ppm", "cpm", "psi", "degc", "degf"}
ALWAYS_MILLI = {"mv", "mmhg", "mmh2o", "mbar"}
"""Nobody records megavolts, so `MV` is `mV` in capitals."""


def factor(own: str, wanted: str) -> float | None:
    """What turns values in one unit into the other, or None where nothing is known to."""
    if own == wanted or not own or not wanted:
        return 1.0
    (top, *below), (wanted_top, *wanted_below) = _terms(own), _terms(wanted)
    if not below and wanted_below == ["s2"] and (in_g := _term_factor(top, "g")):
        return (rest := factor("m/s2", wanted)) and in_g * STANDARD_GRAVITY * rest
    if below == ["s2"] and not wanted_below:
        return (back := factor(wanted, own)) and 1 / back
    result = _term_factor(top, wanted_top) if len(below) == len(wanted_below) else None
    for divisor in map(_term_factor, below, wanted_below):
        result = result / divisor if result and divisor else None
    return result


def _terms(unit: str) -> list[str]:
    """NFKC makes one letter of the two signs for micro, and plain digits of raised ones."""
    plain = unicodedata.normalize("NFKC", unit).replace("\N{GREEK SMALL LETTER MU}", "u")
    plain = re.sub(r"[\^_ ]", "", plain)
    return SYNONYMS.get(plain.casefold(), plain).split("/")


def _term_factor(own: str, wanted: str) -> float | None:
    if own.casefold() == wanted.casefold():
        may_be_mega = {own[:1], wanted[:1]} == {"m", "M"} and own.casefold() not in ALWAYS_MILLI
        return None if may_be_mega else 1.0
    sizes, wanted_sizes = _sizes(own), _sizes(wanted)
    return next((sizes[base] / wanted_sizes[base] for base in sizes if base in wanted_sizes), None)


def _sizes(term: str) -> dict[str, float]:
    """The term's size in each base unit that it may have: itself, or what follows a prefix."""
    folded = term.casefold()
    sizes = {folded: 1.0}
    prefix = PREFIXES.get(folded[:1])
    if folded not in ALWAYS_MILLI:
        prefix = LARGE_PREFIXES.get(term[:1], prefix)
    if prefix and folded[1:2].isalpha() and folded not in UNPREFIXED:
        power = re.fullmatch(r"[a-z]+([23])", folded)
        sizes[folded[1:]] = prefix ** (int(power[1]) if power else 1)
    for base in sizes.keys() & PASCALS:
        sizes["pa"] = sizes[base] * PASCALS[base]
    return sizes
