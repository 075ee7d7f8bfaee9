"""A graph as SVG. Trees run from left to right, and networks from top to bottom."""

from collections import Counter
from html import escape
from itertools import accumulate, pairwise
from unicodedata import east_asian_width

from ntc.emit.backend import ModelSpec
from ntc.emit.picture.diagram import Arrow, Box, Diagram
from ntc.emit.picture.graph_layout import lay_out
from ntc.ir import Graph, Signature, Weights

Point = tuple[float, float]

MARGIN, LINE, CAPTION, PADDING = 20, 16, 13, 6
INK, FAINT, EDGE, POSITIVE, NEGATIVE = "#1f2937", "#64748b", "#94a3b8", "#2563eb", "#c2410c"
COLOURS = {
    "input": ("#ecfdf5", "#34a37a"),
    "layer": ("#eff6ff", "#5b8def"),
    "merge": ("#fffbeb", "#d9a032"),
    "plain": ("#f8fafc", "#94a3b8"),
    "end": ("#f5f3ff", "#8b74e0"),
}


def draw(graph: Graph, signature: Signature | None = None, weights: Weights | None = None) -> str:
    """The weights on a tree's arrows act on prepared values."""
    return _Picture(Diagram(ModelSpec(graph, weights, signature=signature))).svg()


class _Picture:
    """Positions are (along the flow, across it) until `_point` turns them into (x, y)."""

    def __init__(self, diagram: Diagram) -> None:
        self.diagram, self.sideways = diagram, diagram.is_tree
        self.sizes = [self._point(*_size(box)) for box in diagram.boxes]
        edges = [(arrow.source, arrow.target) for arrow in diagram.arrows]
        self.leaving = Counter(source for source, _ in edges)
        ends = [at for at, box in enumerate(diagram.boxes) if box.kind == "end"]
        edges += [(end, len(self.sizes)) for end in ends]  # the layout needs one last node
        breadths = [across for _, across in self.sizes]
        self.layout = lay_out([*breadths, 0], edges, 8 if self.sideways else 22)
        layers, gap = self.layout.layers[:-1], 112 if self.sideways else 46
        lengths = [max(self._extent(place) for place in layer) for layer in layers]
        starts = accumulate((length + gap for length in lengths), initial=0.0)
        self.bands = {
            place: (start, start + length)
            for layer, start, length in zip(layers, starts, lengths, strict=False)
            for place in layer
        }
        far = max(
            centre + (breadths[at] / 2 if at < len(breadths) else 30)
            for at, centre in enumerate(self.layout.across)
        )
        self.size = self._point(max(stop for _, stop in self.bands.values()), far)

    def svg(self) -> str:
        width, height = (round(each + 2 * MARGIN) for each in self.size)
        routes = list(zip(self.diagram.arrows, self.layout.routes, strict=False))
        parts = [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
            f'viewBox="0 0 {width} {height}" role="img" text-anchor="middle" '
            "font-family=\"ui-monospace, Menlo, Consolas, 'DejaVu Sans Mono', monospace\">",
            f"<title>A {'tree' if self.sideways else 'network'}, drawn by ntc</title>",
            f'<rect width="{width}" height="{height}" fill="#fff"/>',
            f'<g transform="translate({MARGIN} {MARGIN})">',
            *(self._arrow(*each) for each in routes),
            *dict.fromkeys(label for each in routes for label in self._labels(*each)),
            *(self._box(at, box) for at, box in enumerate(self.diagram.boxes)),
            "</g>",
            "</svg>",
        ]
        return "\n".join(parts) + "\n"

    def _point(self, along: float, across: float) -> Point:
        return (along, across) if self.sideways else (across, along)

    def _extent(self, place: int) -> float:
        return self.sizes[place][0] if place < len(self.sizes) else 0

    def _span(self, box: int) -> tuple[float, float]:
        """Where a box starts and stops along the flow."""
        start, stop = self.bands[box]
        if not self.sideways:
            stop = (start + stop + self._extent(box)) / 2
        return stop - self._extent(box), stop

    def _at(self, along: float, place: int, aside: float = 0.0) -> str:
        return "{:.1f} {:.1f}".format(*self._point(along, self.layout.across[place] + aside))

    def _arrow(self, arrow: Arrow, route: list[int]) -> str:
        path = f"M{self._at(self._span(arrow.source)[1], arrow.source)}"
        for source, target in pairwise(route):
            leave = self.bands[source][1] + (56 if self.sideways else 16)
            enter = self.bands[target][0] - 5
            middle = (leave + enter) / 2
            path += f" L{self._at(leave, source)} C{self._at(middle, source)} "
            path += f"{self._at(middle, target)} {self._at(enter, target)}"
        tip, end = self._span(arrow.target)[0], arrow.target
        head = f"M{self._at(tip, end)} L{self._at(tip - 6, end, 3)} L{self._at(tip - 6, end, -3)}Z"
        stroke = f'stroke="{_colour(arrow, EDGE)}" stroke-width="1.2" stroke-opacity="0.7"'
        line = f'<path d="{path} L{self._at(tip - 5, end)}" fill="none" {stroke}/>'
        return f'{line}<path d="{head}" fill="{EDGE}"/>'

    def _labels(self, arrow: Arrow, route: list[int]) -> list[str]:
        across, leave = self.layout.across, self.bands[arrow.source][1]
        labels = []
        if arrow.shape:
            along = self._span(arrow.source)[1] + 10
            labels.append(_tag(arrow.shape, self._point(along, across[arrow.source]), FAINT))
        if arrow.weight:
            point = (leave + 10 + _width(arrow.weight, 10) / 2, across[arrow.source])
            if not self.sideways or self.leaving[arrow.source] > 1:
                middle = (leave + self.bands[route[1]][0]) / 2 + (20 if self.sideways else 4)
                point = (middle, (across[arrow.source] + across[route[1]]) / 2)
            labels.append(_tag(arrow.weight, self._point(*point), _colour(arrow, INK)))
        return labels

    def _box(self, at: int, box: Box) -> str:
        x, y = self._point(sum(self._span(at)) / 2, self.layout.across[at])
        (width, height), (fill, stroke) = _size(box), COLOURS[box.kind]
        top = y - height / 2
        parts = [
            f'<rect x="{x - width / 2:.1f}" y="{top:.1f}" width="{width:.1f}" height="{height}" '
            f'rx="6" fill="{fill}" stroke="{stroke}"/>'
        ]
        top += PADDING
        if box.rule:
            parts.append(_text(box.rule, (x, top + CAPTION / 2 - 1), 10, FAINT))
            top += CAPTION
        parts += [_text(t, (x, top + (n + 0.5) * LINE), 12, INK) for n, t in enumerate(box.lines)]
        return "".join(parts)


def _colour(arrow: Arrow, neutral: str) -> str:
    if not arrow.weight.lstrip("-")[:1].isdigit():
        return neutral
    return NEGATIVE if arrow.weight.startswith("-") else POSITIVE


def _size(box: Box) -> Point:
    width = max(_width(box.rule, 10), *(_width(line, 12) for line in box.lines))
    return width + 20, 2 * PADDING + LINE * len(box.lines) + CAPTION * bool(box.rule)


def _width(text: str, size: int) -> float:
    return size * sum(1.0 if east_asian_width(c) in "WF" else 0.61 for c in text)


def _text(text: str, centre: Point, size: int, colour: str) -> str:
    x, y = centre[0], centre[1] + 0.35 * size
    return f'<text x="{x:.1f}" y="{y:.1f}" font-size="{size}" fill="{colour}">{escape(text)}</text>'


def _tag(text: str, centre: Point, colour: str) -> str:
    """Text on a white patch, which keeps the line under it from striking it through."""
    width = _width(text, 10) + 4
    corner = f'x="{centre[0] - width / 2:.1f}" y="{centre[1] - 6:.1f}"'
    patch = f'<rect {corner} width="{width:.1f}" height="12" fill="#fff"/>'
    return patch + _text(text, centre, 10, colour)
