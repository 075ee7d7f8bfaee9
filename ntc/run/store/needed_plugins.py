"""What a run records of the users' operators that it needs. Nothing recorded is ever loaded."""

import hashlib
import shlex
from dataclasses import dataclass
from typing import Literal

from ntc.diagnostics import InputError
from ntc.grammar import Grammar
from ntc.grammar import expressions as ex
from ntc.grammar.resolve.scopes import BUILT_INS
from ntc.grammar.syntax.parser import free_names
from ntc.ops import BUILT_IN, Operator, added_operators
from ntc.ops.plugins import ORIGINS, add_installed


@dataclass
class Need:
    operator: str
    digest: str
    """Empty for a run of format 1, which did not record it."""
    kind: Literal["file", "package", "program"] = "program"
    plugin: str = ""
    """The file's path, or the package's name."""

    @property
    def remedy(self) -> str:
        return {
            "file": f"pass --plugin {shlex.quote(self.plugin)}, or in Python call `load_plugin`",
            "package": f"install the package {self.plugin}",
            "program": "call `add_operator` first, or pass --plugin with a file that does",
        }[self.kind]


def needs_of(grammar: Grammar) -> list[Need]:
    uses = (each for each in grammar.expressions() if isinstance(each, ex.Apply | ex.Merge))
    used = dict.fromkeys(use.operator for use in uses)
    own = [each for each in used if not each.is_built_in]
    return [Need(each.name, _digest(each), *ORIGINS.get(each, ())) for each in own]


def refuse_unmet(needs: list[Need], grammar: str, run: object) -> None:
    """Each name in the run's grammar must mean what it did in training."""
    problems, needed = [], {need.operator for need in needs}
    if shadows := (added_operators().keys() - needed) & {*BUILT_IN, *BUILT_INS}:
        problems += [
            f"{run} was trained with the built-in `{name}`, which yours shadows: "
            "open the run without adding yours"
            for name in sorted(shadows & free_names(grammar))
        ]
    for need in needs:
        name = need.operator
        if name not in added_operators() and not add_installed(name):
            problems.append(f"{run} needs the operator `{name}`: {need.remedy}")
        elif need.digest and _digest(added_operators()[name]) != need.digest:
            problems.append(
                f"the operator `{name}` has changed since {run} was trained with it: "
                "put the original back, or search anew"
            )
    if problems:
        raise InputError("\n".join(problems))


def _digest(operator: Operator) -> str:
    """Of what it computes in training, as far as that is text. Spacing does not count."""
    texts = (operator.expression, operator.layer, operator.torch, operator.torch_helpers)
    meaning = ["".join(text.split()) if isinstance(text, str) else "" for text in texts]
    meaning += [f"{each.name}={each.default}" for each in operator.parameters]
    return hashlib.sha256("\n".join(meaning).encode()).hexdigest()
