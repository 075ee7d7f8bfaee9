"""Parse trees to expressions: looks up every name and matches arguments to parameters."""

from collections.abc import Sequence
from typing import Any

from ntc.diagnostics import MOST_SHOWN, Diagnostic, InputError, Source, Span, error, suggest
from ntc.grammar import expressions as ex
from ntc.grammar.constraints import RejectionError, reject
from ntc.grammar.definitions import Definition
from ntc.grammar.limits import MAX_PARAMETERS, MAX_POWERS
from ntc.grammar.numbers import FUNCTIONS, Number, NumberError, parse_number
from ntc.grammar.resolve.arguments import bind_arguments
from ntc.grammar.resolve.scopes import Declaration, Scope
from ntc.grammar.resolve.undefined import help_for_undefined
from ntc.grammar.syntax.files import text_of
from ntc.grammar.syntax.parser import span_of
from ntc.ops import OPERATORS, SLICE
from ntc.ops.data_blocks import DATA_BLOCKS
from ntc.ops.plugins import add_installed

_LET_FORMS = {
    "shared": "write `let f = shared(...)`, and then use `f`; a choice goes inside the parentheses",
    "constant": "write `let K = constant`, and then use `K`; for a single use, `w` will do",
}


class Resolver:
    """Resolves the expressions of one source, adding what is wrong with them to `errors`."""

    def __init__(
        self, source: Source, scope: Scope, unread_names: set[str], errors: list[Diagnostic]
    ) -> None:
        self.source = source
        self.scope = scope
        self.unread_names = unread_names
        self.errors = errors
        self.locals: list[tuple[str, str | ex.Expression | None]] = []
        """Each name with its rule, or the value that braces give it, or None for an index."""
        self.words: Sequence[str] = ()

    def resolve(
        self, tree: Any, owner: Declaration | None = None, words: Sequence[str] = ()
    ) -> ex.Expression:
        """`words` are the bare names that stand for themselves, as a setting's values do."""
        self.locals = [(name, owner.name) for name in owner.parameters] if owner else []
        self.words = words
        return self._expression(tree)

    def let(self, name: str, span: Span, tree: Any) -> Definition:
        """`shared` and `constant` have a meaning only here, and only if the names are free."""
        form, *arguments = tree.children if tree.data in ("name", "call") else [None]
        if form not in _LET_FORMS or form in self.scope or form in OPERATORS:
            return Definition(name, span, self.resolve(tree))
        self.locals, self.words, whole = [], (), self.span(tree)
        try:
            if form == "shared":
                body = self._bind(whole, form, arguments, ("block",), 1)["block"]
            else:
                given = self._bind(whole, form, arguments, ("start", "min", "max"), 0)
                body = ex.Constant(whole, tuple(given.values()), str(form), tuple(given))
        except RejectionError as mistake:
            self.errors.append(mistake.diagnostic)
            body = ex.Invalid(whole)
        return Definition(name, span, body, is_shared=True)

    def span(self, node: Any) -> Span:
        return span_of(self.source, node)

    def report(self, code: str, message: str, node: Any, help: str = "") -> None:
        self.errors.append(error(code, message, self.span(node), help))

    def number(self, token: Any) -> Number:
        try:
            return parse_number(token)
        except NumberError as failure:
            self.report("limit", str(failure), token)
            return 1

    def prior(self, token: Any) -> Number:
        if token is None:
            return 1
        if not (prior := self.number(token)):
            help = "delete the alternative, or give it a small weight such as `@0.01`"
            self.report("weight", "a weight must be above zero", token, help)
        return prior

    def text(self, token: Any) -> str:
        try:
            return text_of(token)
        except InputError as failure:
            self.report("syntax", str(failure), token)
            return ""

    def _expression(self, tree: Any) -> ex.Expression:
        span = self.span(tree)
        try:
            return self._build(span, tree.data, tree.children)
        except RejectionError as mistake:
            self.errors.append(mistake.diagnostic)
            return ex.Invalid(span)

    def _each(self, trees: Sequence[Any]) -> tuple[ex.Expression, ...]:
        return tuple([self._expression(tree) for tree in trees if tree is not None])

    def _build(self, span: Span, form: str, children: list[Any]) -> ex.Expression:
        match form:
            case "number":
                return ex.Literal(span, self.number(children[0]))
            case "string":
                return ex.Literal(span, self.text(children[0]))
            case "name" | "call":
                return self._application(span, children[0], children[1:])
            case "pick" | "slice":
                return self._pick(span, form, children[0], children[1:])
            case "negate":
                return _negated(span, self._expression(children[1]))
            case "power":
                return self._power(span, children)
            case "sum" | "product":
                symbols = tuple(map(str, children[1::2]))
                return ex.Arithmetic(span, self._each(children[::2]), symbols)
            case "series":
                return ex.Series(span, self._each(children))
            case "range":
                return ex.Range(span, self._each(children))
            case "choice":
                return self._choice(span, children)
            case "braces":
                return self._braces(span, children)
            case "keyword":
                raise reject("argument", f"`{children[0]}=` does not belong here", span)
        help = "only `sum`, `prod`, `concat`, `committee` and `seq` take any number of arguments"
        raise reject("argument", "`{...}` cannot repeat this argument", span, help)

    def _choice(self, span: Span, options: list[Any]) -> ex.Expression:
        labels: list[str | None] = []
        taken = set()
        items, priors = [], []
        for option in options:
            label, item, prior = None, option, None
            if option.data == "marked":
                label, item, prior = option.children
            elif option.data == "weighted":
                item, prior = option.children
            if label and label in taken:
                self.report("duplicate", f"two alternatives are labelled `{label}`", label)
            taken.add(label)
            labels.append(label and str(label))
            items.append(item)
            priors.append(self.prior(prior))
        return ex.Choice(span, self._each(items), tuple(labels), tuple(priors))

    def _braces(self, span: Span, children: list[Any]) -> ex.Expression:
        *named, result = children
        usage = "write `{ a = e, b = f, g }`; to repeat, write `sum(e{3})` or `seq(e{3})`"
        if result.data == "keyword":
            help = f"end them with what they yield, as in `, {result.children[0]} }}`"
            raise reject("syntax", "these braces have no result", self.span(result), help)
        if not named:
            raise reject("syntax", "these braces name no value", span, usage)
        if len(named) > MAX_PARAMETERS:
            raise reject("limit", f"braces may name at most {MAX_PARAMETERS} values", span)
        if nameless := [each for each in named if each.data != "keyword"]:
            message = "only the last expression in braces goes without a name"
            raise reject("syntax", message, self.span(nameless[0]), usage)
        outer, names, items = self.locals, [], []
        for name, tree in (each.children for each in named):
            if name in names:
                self.report("duplicate", f"two values are named `{name}`", name)
            elif name == "x":
                self.report("duplicate", "`x` is what flows in", name, "choose another name")
            names.append(str(name))
            items.append(self._expression(tree))
            self.locals = [*self.locals, (names[-1], items[-1])]
        items.append(self._expression(result))
        self.locals = outer
        return ex.Braces(span, tuple(items), tuple(names))

    def _power(self, span: Span, children: list[Any]) -> ex.Expression:
        """From the right. A minus takes all that follows it."""
        if children.count("^") > MAX_POWERS:
            raise reject("limit", f"a chain may have at most {MAX_POWERS} powers", span)
        *rest, last = children
        result = self._expression(last)
        for child in reversed(rest):
            reach = Span(self.source, self.span(child).start, span.stop)
            if child == "-":
                result = _negated(reach, result)
            elif child != "^":
                whole = span if child is children[0] else reach
                result = ex.Arithmetic(whole, (self._expression(child), result), ("^",))
        return result

    def _pick(self, span: Span, form: str, name: Any, arguments: list[Any]) -> ex.Expression:
        if name == "covariates" and (whole := self._bare(self.span(name), str(name))):
            return ex.Series(span, (whole, self._pick(span, form, "x", arguments)))
        if name != "x":
            help = f"to pick from its result, write `{name} -> x[...]`"
            if name in ("w", "X", "input", "inputs"):
                help = "every `w` is a fresh weight" if name == "w" else "did you mean `x`?"
            raise reject("argument", "only `x` takes `[...]`", self.span(name), help)
        if ends := self._each(arguments) if form == "slice" else self._named_ends(arguments):
            return ex.Slice(span, ends, "x", ("start", "stop"), SLICE)
        given = self._bind(span, "x[...]", arguments, ("position", "lag"), 1)
        if isinstance(size := given["position"], ex.Size) and size.name in ex.DATA_SIZES:
            help = f'a column\'s name goes in quotes: `x["{size.name}"]`'
            raise reject("argument", f"the data's `{size.name}` is no position", size.span, help)
        return ex.Pick(span, given["position"], given.get("lag"))

    def _named_ends(self, arguments: list[Any]) -> tuple[ex.Expression, ...]:
        """The parser takes the `n` of `x[n:8]` for the label of a lone alternative."""
        options = arguments[0].children if arguments[0].data == "choice" else []
        if len(arguments) > 1 or len(options) != 1 or options[0].data != "marked":
            return ()
        label, stop, prior = options[0].children
        start = None if prior else self._bare(self.span(label), str(label))
        is_name = isinstance(start, ex.Local | ex.LetUse | ex.Size | ex.Call)
        return (start, self._expression(stop)) if start and is_name else ()

    def _application(self, span: Span, token: Any, arguments: list[Any]) -> ex.Expression:
        name = str(token)
        if bare := self._bare(self.span(token) if arguments else span, name):
            return self._piped(span, name, bare, arguments)
        if declaration := self.scope.get(name):
            parameters = declaration.parameters
            given = self._bind(span, name, arguments, parameters, len(parameters))
            return ex.Call(span, tuple(given.values()), declaration.name, parameters)
        if name in FUNCTIONS:
            parameters = FUNCTIONS[name][1]
            if len(parameters) == 2:  # `min` and `max` take as many as are given
                parameters += tuple(f"n{place}" for place in range(3, len(arguments) + 1))
            given = self._bind(span, name, arguments, parameters, len(parameters))
            return ex.Function(span, tuple(given.values()), name, parameters)
        if name == "seq":
            return ex.Series(span, self._repeatable(arguments))
        operator = OPERATORS.get(name)
        if operator is None and name in DATA_BLOCKS:
            kinds, optional = DATA_BLOCKS[name]
            given = self._bind(span, name, arguments, tuple(kinds), len(kinds) - optional)
            return ex.DataBlock(span, tuple(given.values()), name, tuple(given))
        if operator is None and name in _LET_FORMS:
            raise reject("let", f"`{name}` must be the whole of a `let`", span, _LET_FORMS[name])
        if operator is None:
            if not self.words and add_installed(name):
                return self._application(span, token, arguments)
            self._repeatable([each for each in arguments if each.data != "keyword"])
            raise self._undefined(token)
        if operator.merges:
            if not arguments:
                message = f"`{name}` needs at least one branch"
                raise reject("argument", message, span, f"write `{name}(a, b)`")
            return ex.Merge(span, self._repeatable(arguments), operator)
        parameters = tuple(parameter.name for parameter in operator.parameters)
        needed = sum(parameter.default is None for parameter in operator.parameters)
        given = self._bind(span, name, arguments, parameters, needed)
        return ex.Apply(span, tuple(given.values()), name, tuple(given), operator)

    def _bare(self, span: Span, name: str) -> ex.Expression | None:
        """What a name means, if that takes no arguments."""
        if name in self.words:
            return ex.Literal(span, name)
        for slot, (local, origin) in reversed(list(enumerate(self.locals))):
            if local == name and isinstance(origin, ex.Expression):
                return ex.NamedValue(span, name, slot, "", origin)
            if local == name and not isinstance(origin, ex.Expression):
                return ex.Local(span, name, slot, origin)
        if declaration := self.scope.get(name):
            if declaration.is_let:
                return ex.LetUse(span, declaration.name)
            return None if declaration.parameters else ex.Call(span, (), declaration.name, ())
        if name in ex.SIZES and name not in OPERATORS:
            return ex.Size(span, name)
        if name in ("x", "w"):
            return ex.Incoming(span) if name == "x" else ex.Weight(span)
        operator = OPERATORS.get(name)
        if operator and not operator.parameters and not operator.merges:
            return ex.Apply(span, (), name, (), operator)
        if not operator and name in DATA_BLOCKS and not DATA_BLOCKS[name].kinds:
            return ex.DataBlock(span, (), name, ())
        unknown = not operator and name not in FUNCTIONS and name != "seq"
        return ex.Invalid(span) if unknown and name in self.unread_names else None

    def _piped(
        self, span: Span, name: str, block: ex.Expression, arguments: list[Any]
    ) -> ex.Expression:
        """`sin(e)` means `e -> sin`."""
        if not arguments or isinstance(block, ex.Invalid):
            return block
        if isinstance(block, ex.Incoming | ex.Weight):
            help = "pick a feature with `x[0]`" if name == "x" else "multiply with `w * (...)`"
            raise reject("argument", f"`{name}` takes no arguments", span, help)
        if isinstance(block, ex.DataBlock) and name == "covariates":
            raise reject("argument", f"`{name}` takes no arguments", span, f'write `{name}["age"]`')
        if len(arguments) > 1 or arguments[0].data in ("keyword", "repeat"):
            help = f"`{name}(e)` only means `e -> {name}`"
            raise reject("argument", f"`{name}` takes no arguments", span, help)
        return ex.Piped(span, (*self._each(arguments), block))

    def _repeatable(self, arguments: list[Any]) -> tuple[ex.Expression, ...]:
        resolve = {"repeat": self._repeat}
        return tuple([resolve.get(each.data, self._expression)(each) for each in arguments])

    def _repeat(self, tree: Any) -> ex.Expression:
        item_tree, index, count_tree = tree.children
        count = self._expression(count_tree)
        outer = self.locals
        self.locals = [*outer, (str(index), None)] if index else outer
        item = self._expression(item_tree)
        self.locals = outer
        return ex.Repeat(self.span(tree), count, item, index and str(index))

    def _bind(
        self, span: Span, name: str, arguments: list[Any], parameters: Sequence[str], needed: int
    ) -> dict[str, ex.Expression]:
        return bind_arguments(span, name, arguments, parameters, needed, self._expression)

    def _undefined(self, token: Any) -> RejectionError:
        if self.words:
            help = suggest(token, self.words) or f"choose from {', '.join(self.words)}"
        else:
            is_shown = len(self.errors) < MOST_SHOWN
            known = [*self.scope, *(name for name, _ in self.locals)] if is_shown else None
            help = help_for_undefined(self.span(token), known)
        return reject("undefined", f"`{token}` is not defined", self.span(token), help)


def _negated(span: Span, item: ex.Expression) -> ex.Expression:
    if isinstance(item, ex.Literal) and not isinstance(item.value, str):
        return ex.Literal(span, -item.value)
    return ex.Negate(span, (item,))
