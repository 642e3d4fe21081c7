import re
from itertools import combinations
from xml.etree import ElementTree

import numpy as np
import pytest
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import TextPath

import puretree as pt
from tests.staircase import staircase

NS = "{http://www.w3.org/2000/svg}"
RNG = np.random.default_rng(0)


def cards(tree, **options):
    """Each card's lines of text, in preorder."""
    svg = ElementTree.fromstring(pt.to_svg(tree, **options).encode())
    return [["".join(t.itertext()) for t in g.iter(f"{NS}text")] for g in svg.iter(f"{NS}g")]


def test_cards_show_names_levels_shares_and_rows():
    X = {"island": ["Biscoe", "Dream", "Dream", "Dream", "Dream", None]}
    assert cards(pt.grow(pt.classification(X, list("abbbcb")), max_depth=1)) == [
        ["2 leaves", "All rows", "b (67%)", "6 rows"],
        ["island", "Biscoe", "a (100%)", "1 row"],
        ["island", "Dream or missing", "b (80%)", "5 rows"],
    ]


def test_a_shortened_threshold_keeps_the_right_side_for_its_own_value():
    split = pt.Threshold("x0", 0.15000000000000002)
    tree = pt.from_root(pt.Branch(split, pt.Leaf(1.0), pt.Leaf(2.0)))
    assert pt.predict(tree, {"x0": [0.15]}) == 1
    assert [card[1] for card in cards(tree)[1:]] == ["≤ 0.15", "> 0.15 or missing"]


def many_levels():
    levels = [f"a district with a long name, number {i}" for i in range(300)]
    return pt.grow(
        pt.regression({"W" * 200: levels}, RNG.normal(size=300) * 1e7), min_samples_level=1
    )


def many_classes():
    return pt.grow(
        pt.classification(RNG.normal(size=(300, 3)), [f"class {i % 40}" for i in range(300)])
    )


def several_outputs():
    return pt.grow(pt.regression(RNG.normal(size=(50, 2)) * 1e-7, RNG.normal(size=(50, 9))))


@pytest.mark.parametrize("make", [many_levels, many_classes, several_outputs])
def test_cards_stay_apart_inside_the_picture_and_hold_their_text(make):
    svg = ElementTree.fromstring(pt.to_svg(make(), max_depth=3))
    boxes = []
    for card in svg.iter(f"{NS}g"):
        x, y = map(float, re.findall(r"[-\d.]+", card.get("transform")))
        frame = card.find(f"{NS}rect[@rx='8']")
        w, h = float(frame.get("width")), float(frame.get("height"))
        boxes.append((x, y, x + w, y + h))
        for line in card.findall(f"{NS}text[{NS}tspan]"):
            fonts = (
                FontProperties(size=float(s.get("font-size")), weight=s.get("font-weight"))
                for s in line
            )
            spans = zip(line, fonts, strict=True)
            ink = [
                TextPath((0, 0), s.text, prop=f).vertices[:, 0].max() for s, f in spans if s.text
            ]
            assert float(line.get("x")) + sum(ink) < w
    assert np.min(boxes) > 0
    assert (np.max(boxes, axis=0)[2:] < [float(svg.get("width")), float(svg.get("height"))]).all()
    assert float(svg.get("width")) < 1400
    for a, b in combinations(boxes, 2):
        assert a[2] < b[0] or b[2] < a[0] or a[3] < b[1] or b[3] < a[1]


def test_a_long_list_of_levels_is_counted_and_given_whole_on_hover():
    tree = many_levels()
    left = tree.root.split.categories
    assert cards(tree)[1][1].endswith(f"+{len(left) - 1} more")
    tip = list(ElementTree.fromstring(pt.to_svg(tree)).iter(f"{NS}title"))[1].text
    assert all(repr(level) in tip for level in left)


def test_a_deep_tree_is_cut_and_says_what_it_hides():
    tree = staircase(1200)
    assert [t for card in cards(tree) for t in card if "below" in t] == ["1,196 leaves below"]
    assert len(cards(tree, max_depth=None)) == tree.n_nodes


def test_text_stays_text():
    name, label = 'a<b & "c", [d]', "<script>]]>"
    tree = pt.grow(pt.classification({name: ["x\0\ud800", "é", "é"]}, [label, "&amp;", "&amp;"]))
    assert cards(tree)[1] == [name, r"'x\x00\ud800'", f"{label} (100%)", "1 row"]
    assert "<script>" not in pt.combine([tree])._repr_mimebundle_()["text/html"]


def test_one_leaf_without_numbers_can_be_drawn():
    tree = pt.with_root(pt.grow(pt.regression([[1]], [1])), pt.Leaf(2.5))
    assert cards(tree) == [["1 leaf", "All rows", "2.5", "0 rows"]]
    assert "nan" not in pt.to_svg(tree)


def test_a_notebook_gets_a_drawing_or_a_summary(penguins):
    data = pt.classification(penguins, "species")
    tree = pt.grow(data)
    assert tree._repr_mimebundle_()["image/svg+xml"] == pt.to_svg(tree)
    for text in pt.gradient_boost(data, rounds=2, max_depth=1)._repr_mimebundle_().values():
        assert "2, with 4 leaves in all" in text
        assert "Adelie, Chinstrap, Gentoo" in text


def test_a_small_tree_is_drawn_whole_however_deep():
    assert len(cards(staircase(32))) == 63
    assert len(cards(staircase(33))) == len(cards(staircase(32), max_depth=4)) == 9


def test_a_chosen_class_colours_the_leaves_by_its_probability():
    leaves = [pt.Leaf((1 - p, p), 100, 100) for p in (0.002, 0.01, 0.08)]
    root = pt.Branch(pt.Threshold("x", 1), leaves[0], pt.Branch(pt.Threshold("x", 2), *leaves[1:]))
    tree = pt.with_root(pt.grow(pt.classification({"x": [0, 1]}, ["no", "yes"])), root)
    shown = [card[2] for card in cards(tree, label="yes")]
    assert shown == [f"P(yes) = {p}%" for p in ("3.1", "0.20", "4.5", "1.0", "8.0")]
    frames = ElementTree.fromstring(pt.to_svg(tree, label="yes")).findall(f"{NS}g/{NS}rect[@rx]")
    assert len({frames[leaf].get("fill") for leaf in (1, 3, 4)}) == 3
