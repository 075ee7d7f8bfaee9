from itertools import combinations
from xml.etree import ElementTree

import pytest

from ntc.emit import draw
from ntc.ir import Feature, Signature

SVG = "{http://www.w3.org/2000/svg}"
NETWORK = """
    start = cell -> cell -> global_avg -> dense(outputs)
    cell = concat((x | unit | unit -> unit | x + w * unit){3}) -> conv(4, 1)
    unit = conv(channels, 3, dilation=2) -> relu
"""


def texts(svg):
    return [each.text for each in ElementTree.fromstring(svg).iter(f"{SVG}text")]


def test_a_tree_shows_weights_rules_and_the_order_of_a_quotient(derive):
    graph, _ = derive("start = w * unit / x[1] \n unit = w * x[0] + w -> tanh")
    shown = texts(draw(graph, None, [2.0, -0.12345, -0.5]))
    expected = ["-0.123", "2 (a)", "(b)", "x[0]", "unit", "sum - 0.5", "tanh", "x[1]", "a / b"]
    assert sorted(shown) == sorted([*expected, "y[0]"])


def test_a_network_shows_shapes_and_arguments(derive):
    shown = texts(draw(derive(NETWORK, (3, 9), 2)[0]))
    assert {"3x9", "4x9", "cell", "unit", "conv(4, 3, dilation=2)", "dense(2)"} <= set(shown)


def test_a_weight_that_is_drawn_twice_says_that_it_is_shared(derive):
    graph, _ = derive("let f = shared(w * x)  start = x[0] -> f -> sin -> f -> tanh -> w * x")
    shown = texts(draw(graph))
    assert (shown.count("w (shared)"), shown.count("w")) == (2, 1)


def test_names_stay_text(derive, awkward_names):
    count = len(awkward_names)
    graph, _ = derive(f"start = sum(x[i - 1]{{i: {count}}})", (count,))
    shown = texts(draw(graph, Signature((count,), 1, tuple(map(Feature, awkward_names)))))
    assert {"heart rate (%)", awkward_names[6]} <= set(shown)


@pytest.mark.parametrize("seed", range(10))
def test_boxes_lie_apart_and_within_the_picture(derive, awkward_trees, seed):
    for graph, weights in (derive(awkward_trees, (3,), 3, seed), derive(NETWORK, (3, 9), 2, seed)):
        root = ElementTree.fromstring(draw(graph, None, weights))
        boxes = [
            [float(each.get(key)) for key in ("x", "y", "width", "height")]
            for each in root.iter(f"{SVG}rect")
            if each.get("rx")
        ]
        width, height = float(root.get("width")), float(root.get("height"))
        assert all(-1 < x < width - w - 20 and -1 < y < height - h - 20 for x, y, w, h in boxes)
        for (x, y, w, h), (u, v, s, t) in combinations(boxes, 2):
            assert x + w <= u or u + s <= x or y + h <= v or v + t <= y


def test_like_members_of_a_committee_are_drawn_once(derive):
    members = "(dense(7) -> dense(outputs)){3}, dense(5) -> dense(outputs)"
    shown = texts(draw(derive(f"start = committee({members})", (4,), 2)[0]))
    assert [shown.count(each) for each in ("dense(7)", "dense(5)", "(3 times)")] == [1, 1, 1]
