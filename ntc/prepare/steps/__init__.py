"""The steps of a preparation. Each writes its own source."""

from typing import Any, Protocol

from ntc.prepare.source import Source


class Step(Protocol):
    def numpy(self, source: Source) -> list[str]:
        """Statements that replace the batch `x`. What they need is added to `source`."""


class Arithmetic(Step, Protocol):
    """A step on numbers without gaps. ONNX takes only such numbers, and so has only these steps."""

    def torch(self, x: Any) -> Any: ...
