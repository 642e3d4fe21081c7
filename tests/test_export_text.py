import datetime as dt
import re

import numpy as np
import pytest

import puretree as pt
from tests.staircase import staircase

AWKWARD = 'a<b & "c", [d]\\'


def test_text_gives_names_levels_dates_and_the_way_of_missing_values():
    X = {"town": ["Ayr", "Hull", "it's\nnew"], "seen": [dt.date(2024, 1, d) for d in (1, 2, 3)]}
    dated = pt.Branch(
        pt.Threshold("seen", dt.date(2024, 1, 2), True), pt.Leaf(1.0, 1, 1), pt.Leaf(2.0, 1, 1)
    )
    gap = pt.Branch(pt.IsMissing("seen"), pt.Leaf(0.5, 1, 1), pt.Leaf(4.0, 1000, 1))
    root = pt.Branch(pt.Subset("town", {"it's\nnew", "Ayr"}), dated, gap)
    data = pt.regression({name: [*cells, None] for name, cells in X.items()}, range(4))
    assert pt.to_text(pt.from_root(root, data)).splitlines() == [
        "all rows: 1.875 (1,003 rows)",
        """|-- town in {'Ayr', "it's\\nnew"}: 1.5 (2 rows)""",
        "|   |-- seen < 2024-01-02 or missing: 1 (1 row)",
        "|   `-- seen >= 2024-01-02: 2 (1 row)",
        """`-- town not in {'Ayr', "it's\\nnew"} or missing: 2.25 (1,001 rows)""",
        "    |-- seen is missing: 0.5 (1 row)",
        "    `-- seen is not missing: 4 (1,000 rows)",
    ]


@pytest.mark.parametrize("pair", [(0.1, 0.2), (1.7e9, 1.7e9 + 1), (1.0, 1 + 2**-52), (0, 2e-8)])
def test_the_printed_threshold_is_where_the_prediction_changes(pair):
    tree = pt.grow(pt.classification({"x": pair}, ["low", "high"]))
    printed = float(re.search(r"x < ([^ :]+)", pt.to_text(tree))[1])
    assert pt.predict(tree, {"x": [np.nextafter(printed, -1), printed]}).tolist() == ["low", "high"]


def test_missing_values_are_mentioned_where_training_or_the_row_has_them():
    data = pt.regression({"full": [0, 0, 0, 1], "gappy": [0, 1, None, 0]}, [0, 1, 1, 9])
    tree = pt.grow(data)
    for text in (pt.to_text(tree), pt.to_dot(tree), pt.to_svg(tree), str(pt.rules(tree)[1])):
        assert re.search(r"gappy (>|&gt;)= 0.5 or missing", text)
        assert not re.search(r"full \S+ 0.5 or missing", text)
    assert pt.to_svg(tree).count("> or missing<") == 1
    complete, gap = (pt.explain(tree, {"full": x, "gappy": 0}) for x in (0, None))
    assert str(complete) == "if full < 0.5 and gappy < 0.5 then 0 (1 row)"
    assert str(gap) == "if (full < 0.5 or missing) and gappy < 0.5 then 0 (1 row)"
    assert complete == gap and complete.conditions[0].missing


def test_a_tree_with_weights_but_no_counts_claims_no_rows():
    tree = pt.from_root(pt.Branch(pt.Threshold("x", 1), pt.Leaf(1.0, 0, 2), pt.Leaf(4.0, 0, 1)))
    assert pt.to_text(tree).splitlines()[:2] == ["all rows: 2", "|-- x < 1: 1"]
    assert str(pt.rules(tree)[0]) == "if x < 1 then 1" and "0 rows" not in pt.to_svg(tree)


def test_a_nearly_pure_node_does_not_claim_to_be_pure():
    tree = pt.grow(pt.classification(np.zeros((1000, 1)), [0] * 999 + [1]))
    assert pt.to_text(tree) == "all rows: 0 (>99%, 1,000 rows)"


def test_a_cut_says_how_many_leaves_it_hides(penguins):
    tree = pt.grow(pt.classification(penguins, "species"))
    for export in (pt.to_text, pt.to_dot):
        hidden = re.findall(r"(\d+) leaves below", export(tree, max_depth=1))
        below = [pt.with_root(tree, child) for child in (tree.root.left, tree.root.right)]
        assert list(map(int, hidden)) == [part.n_leaves for part in below]


def test_depth_is_no_limit():
    tree = staircase(1500)
    lines = pt.to_text(tree).splitlines()
    assert len(lines) == tree.n_nodes
    assert max(map(len, lines)) < 200
    assert any(f"[depth {tree.depth}]" in line for line in lines)
    assert pt.to_dot(tree).count(" -> ") == tree.n_nodes - 1


def test_dot_keeps_awkward_text_inside_its_strings():
    dot = pt.to_dot(pt.grow(pt.classification({AWKWARD: [1, 2]}, ['"];', "\\N &lt;"])))
    string = r'"((?:[^"\\]|\\.)*)"'
    assert '"' not in re.sub(string, "", dot)
    labels = [re.sub(r"\\(.)", r"\1", s) for s in re.findall("label=" + string, dot)]
    assert f"{AWKWARD} < 1.5".replace("&", "&amp;") in labels
    assert "\\N &amp;lt; (100%, 1 row)" in labels
    assert re.findall(r"(\d) -> (\d)", dot) == [("0", "1"), ("0", "2")]


@pytest.mark.parametrize("export", [pt.to_text, pt.to_dot, pt.to_svg])
def test_bad_arguments(export):
    data = pt.regression([[1], [2]], [1, 2])
    with pytest.raises(TypeError, match=r"members\[0\]"):
        export(pt.bag(data, size=2))
    with pytest.raises(ValueError, match="max_depth=-1"):
        export(pt.grow(data), max_depth=-1)


def rare_defaults():
    """Three defaults in 2,000 rows at the low rate, and 97 in 1,000 at the high one."""
    status = np.repeat(["bad", "good", "bad", "good"], [3, 1997, 97, 903])
    return pt.grow(pt.classification({"rate": np.repeat([5, 15], [2000, 1000])}, status))


def test_a_chosen_class_has_its_probability_on_every_line():
    assert pt.to_text(rare_defaults(), label="bad").splitlines() == [
        "all rows: P(bad) = 3.3% (3,000 rows)",
        "|-- rate < 10: P(bad) = 0.15% (2,000 rows)",
        "`-- rate >= 10: P(bad) = 9.7% (1,000 rows)",
    ]
    assert "P(good) = 99.85%" in pt.to_dot(rare_defaults(), label="good")
    rule = pt.explain(rare_defaults(), [20], label="bad")
    assert str(rule) == "if rate >= 10 then P(bad) = 9.7% (1,000 rows)"
    assert rule == pt.rules(rare_defaults(), label="bad")[1]


@pytest.mark.parametrize("label", [0, False, np.int64(0)])
def test_a_class_that_is_false_can_be_chosen(label):
    tree = pt.grow(pt.classification([[1]] * 4, [0, 1, 1, 1]))
    assert pt.to_text(tree, label=label) == "all rows: P(0) = 25.0% (4 rows)"


@pytest.mark.parametrize("draw", [pt.to_dot, pt.to_svg])
def test_leaves_that_all_predict_one_class_are_drawn_by_the_other(draw):
    assert draw(rare_defaults()) == draw(rare_defaults(), label="bad")
    mixed = pt.grow(pt.classification([[1], [2]], ["bad", "good"]))
    assert "P(" not in draw(mixed)


@pytest.mark.parametrize("show", [pt.to_text, pt.to_dot, pt.to_svg, pt.rules])
def test_a_label_must_be_a_class(show):
    with pytest.raises(ValueError, match=r"label='Bad'.*'bad', 'good'"):
        show(rare_defaults(), label="Bad")
    with pytest.raises(ValueError, match="the model has none"):
        show(staircase(3), label=1)
