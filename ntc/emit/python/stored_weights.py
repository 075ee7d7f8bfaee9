"""Trained weights as source, exact to the last bit."""

from base64 import b64encode
from textwrap import indent

import numpy as np

from ntc.emit.names import quoted
from ntc.emit.python.wrapping import INDENT

LINE = 84

UNPACK = """
def unpack(dtype, shape, text):
    return np.frombuffer(b64decode(text), dtype).reshape(shape)
"""


def entry(name: str, array: np.ndarray) -> str:
    """One item of a dictionary, which `unpack` turns back into the array."""
    array = np.asarray(array, array.dtype.newbyteorder("<"))
    text = b64encode(array.tobytes()).decode()
    arguments = [f'"{array.dtype.str}"', str(array.shape)]
    if len(line := f'{quoted(name)}: unpack({", ".join(arguments)}, "{text}"),') <= LINE:
        return line
    pieces = "\n".join(f'"{text[start : start + LINE]}"' for start in range(0, len(text), LINE))
    return enclosed(f"{quoted(name)}: unpack(", [f"{each}," for each in (*arguments, pieces)], "),")


def enclosed(opening: str, items: list[str], closing: str) -> str:
    return "\n".join([opening, *(indent(item, INDENT) for item in items), closing])
