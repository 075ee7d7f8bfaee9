"""The numbers that a grammar reads from its data, and what stands in for them without any."""

from collections.abc import Iterator

from ntc.diagnostics import Diagnostic, GrammarError, Label, error
from ntc.grammar import Grammar
from ntc.grammar.numbers import Number, parse_number
from ntc.ir import Signature

ASSUMED = {"cases": 1000, "rate": 100}


def data_sizes(grammar: Grammar, signature: Signature) -> dict[str, Number]:
    sizes: dict[str, Number] = {"inputs": signature.inputs, "outputs": signature.outputs}
    sizes["logits"] = 1 if signature.has_classes and signature.outputs == 2 else signature.outputs
    sizes["lags"] = len({each.lag for each in signature.features if each.lag and each.lag > 0})
    sizes["covariate_count"] = len(signature.covariates)
    if signature.cases is None:
        sizes |= ASSUMED
    else:
        sizes["cases"] = signature.cases
    if signature.rate:
        sizes["rate"] = parse_number(repr(float(signature.rate)))
    elif "rate" not in sizes and (use := grammar.sizes_used().get("rate")):
        help = "give it in samples per second, as in `--set rate=250`"
        raise GrammarError(error("rate", "this data has no sampling rate", use.span, help))
    return sizes


def assumed_sizes(grammar: Grammar, signature: Signature) -> Iterator[Diagnostic]:
    for name, use in grammar.sizes_used().items():
        if name in ASSUMED and getattr(signature, name) is None:
            message = f"without data, `{name}` is taken to be {ASSUMED[name]}"
            help = f"give yours with `--set {name}=N`"
            yield Diagnostic("assumed", message, (Label(use.span),), help, "note")
