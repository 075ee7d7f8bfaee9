"""What lies around the graph in C: the preparation of raw values, and the task's predictions."""

from collections.abc import Sequence
from math import inf, prod

from ntc.emit.c.expressions import write_tree
from ntc.emit.c.forecasts import write_forecast
from ntc.emit.c.networks.site import Layout
from ntc.emit.c.networks.writer import NetworkWriter
from ntc.emit.c.text import Block, linear
from ntc.emit.c.unit import Unit
from ntc.emit.outline import Outline
from ntc.ir import Feature, Graph, Weights
from ntc.ir.footprint import features_read
from ntc.prepare.preparation import Preparation
from ntc.prepare.steps.bounds import Bounds


def raw_size(preparation: Preparation) -> int:
    """Of the array `input`, without the covariates that follow a signal."""
    return len(preparation.slots) * prod(preparation.signal.size if preparation.signal else ())


def _limits(bounds: Bounds, at: int) -> tuple[float, float]:
    return (bounds.low[at], bounds.high[at]) if bounds else (-inf, inf)


def _sources(preparation: Preparation) -> dict[Feature, tuple[int, int]]:
    """For each feature, its place among the raw values, and its category's code or else -1."""
    return {
        Feature(name, lag): (at, code if column.categories else -1)
        for at, (column, lag) in enumerate(preparation.slots)
        for code, name in enumerate(column.feature_names())
    }


class PredictionWriter:
    def __init__(
        self, unit: Unit, graph: Graph, weights: Weights, preparation: Preparation
    ) -> None:
        self.unit, self.graph, self.weights, self.preparation = unit, graph, weights, preparation
        self._raw = unit.real if preparation.forecast else "float"

    def write(self) -> int:
        """Define the public functions, and give the size of the arena."""
        unit, preparation, body = self.unit, self.preparation, Block()
        forward, outputs, size = self._tree() if self.graph.is_tree else self._network()
        body.add(f"{unit.real} *const y = {unit.arena} + {outputs};")
        if preparation.forecast:
            write_forecast(unit, body, preparation, forward, self._targets(), size)
        else:
            body.add(f"{forward}(input);")
            if preparation.labels:
                body.add(f"softmax(y, {preparation.outputs});")
            value = "sigmoid(y[i])" if preparation.multi_label else "y[i]"
            if not preparation.classifies:
                value = f"in_units(y[i], &{self._targets()}[i])"
            body.add(f"for (int i = 0; i < {preparation.outputs}; i++) output[i] = (float){value};")
        head = f"void {unit.name}_predict(const float *input, float *output)"
        unit.definitions.append(body.function(head))
        if preparation.labels:
            self._decision()
        return size + preparation.signature.reserved[0]

    def _tree(self) -> tuple[str, int, int]:
        """The function that goes from raw values to outputs, their place, and the values in use."""
        unit, body, read = self.unit, Block(), features_read(self.graph)
        names = [str(each) for each in self.preparation.signature.features]
        size = write_tree(unit, Outline(self.graph, self.weights, training=False), names)
        if read:
            self._features(body, "features", self.preparation, read, unit.arena)
        else:
            body.add("(void)input;")
        body.add(f"tree({unit.arena}, {unit.arena} + {len(read)});")
        unit.definitions.append(body.function(f"static void forward(const {self._raw} *input)"))
        return "forward", len(read), size

    def _network(self) -> tuple[str, int, int]:
        outline = Outline(self.graph, self.weights, training=False)
        writer = NetworkWriter(self.unit, outline, self._read, self._raw)
        return "network", writer.write(), writer.plan.size

    def _read(self, node: int, body: Block) -> None:
        preparation = self.preparation
        if node:
            table = preparation.covariates
            assert table
            every = range(len(table.encoded))
            self._features(body, "covariates", table, every, "y", raw_size(preparation))
        elif preparation.signal:
            self._signal(body, preparation.signal.levels)
        else:
            self._features(body, "features", preparation, range(self.graph.shapes[0][0]), "y")

    def _features(
        self, body: Block, name: str, table: Preparation, read: Sequence[int], y: str, skip: int = 0
    ) -> None:
        sources, records = _sources(table), []
        for at in read:
            raw, code = sources[table.signature.features[at]]
            numbers = *_limits(table.input_bounds, at), *table.input_scaling.at(at)
            records.append(self.unit.record((table.slots[raw][0].fill, *numbers), skip + raw, code))
        body.add(
            f"const Feature *features = {self.unit.store(name, 'Feature', records)};",
            f"for (int i = 0; i < {len(read)}; i++)",
            f"    {y}[i] = prepared(input[features[i].raw], &features[i]);",
        )

    def _signal(self, body: Block, levels: Sequence[int]) -> None:
        preparation, x = self.preparation, Layout.of(self.graph.shapes[0])
        records = [
            self.unit.record(
                (column.fill, *preparation.input_scaling.at(at)),
                int(preparation.per_case and at not in levels),
            )
            for at, column in enumerate(preparation.inputs)
        ]
        channels = self.unit.store("channels", "Channel", records)
        carries, size = len(self.graph.shapes[0]) == 2, x.rows * x.columns
        with body.under(f"for (int c = 0; c < {x.channels}; c++)"):
            body.add(
                f"const float *x = input + {size} * c;",
                "float *state = scratch + 3 * c;",
                f"if (first == 0) begin_channel(x, {size}, {carries:d}, &{channels}[c], state);",
            )
            body.add("float last = state[0];")
            with body.loop("row", x.rows) as row, body.loop("t", "count"):
                value = f"filled(x[{linear((row, x.columns), 'first', 't')}], last)"
                body.add(f"const float value = {'last = ' * carries}{value};")
                place = linear(("t", x.width), (row, x.channels), "c")
                body.add(f"y[{place}] = (value - state[1]) * state[2];")
            body.add(*["state[0] = last;"] * carries)

    def _targets(self) -> str:
        preparation = self.preparation
        bounds, scaling = preparation.target_bounds, preparation.target_scaling
        records = [
            self.unit.record((*_limits(bounds, at), *scaling.at(at)))
            for at in range(preparation.outputs)
        ]
        return self.unit.store("targets", "Target", records)

    def _decision(self) -> None:
        unit, count, body = self.unit, self.preparation.outputs, Block()
        factors = unit.array("class_weights", self.preparation.class_weights or [1.0] * count)
        body.add(
            f"const {unit.real} *factors = {factors};",
            "int best = 0;",
            f"for (int i = 1; i < {count}; i++)",
            "    if (output[i] * factors[i] > output[best] * factors[best]) best = i;",
            "return isnan(output[best]) ? -1 : best;",
        )
        unit.definitions.append(body.function(f"int {unit.name}_decide(const float *output)"))
