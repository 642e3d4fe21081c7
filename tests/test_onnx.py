import datetime as dt
import math
import subprocess
import sys
from functools import reduce

import attrs
import numpy as np
import onnx
import pytest
from onnx.reference import ReferenceEvaluator
from sklearn.linear_model import LinearRegression

import puretree as pt
from tests.engines import assert_same_in_onnx, onnx_session
from tests.exported import (
    INF,
    MODELS,
    NAN,
    NUMBERS,
    ORDERED_COLUMNS,
    PLUS_FIVE,
    SUBSETS,
    THREE,
    THRESHOLDS,
    ZONES_AND_DURATIONS,
    X,
    constant,
    has_link,
    model_named,
    own_rows,
    stump,
)
from tests.staircase import staircase


def answers(model, cells):
    """The predictions for a feed that a caller wrote by hand."""
    column = np.array(cells, object if isinstance(cells[0], str) else float)
    return onnx_session(model).run(["prediction"], {"x": column})[0].tolist()


@pytest.mark.parametrize("name", MODELS)
def test_every_kind_of_model_gives_exactly_predict(name):
    model = model_named(name)
    assert_same_in_onnx(model, X, rtol=1e-14 if has_link(model) else 0)


@pytest.mark.parametrize("name", ["forest", "adaboost", "softmax", "stack"])
def test_the_standards_own_evaluator_agrees(name):
    model = model_named(name)
    found = ReferenceEvaluator(pt.to_onnx(model)).run(None, pt.onnx_inputs(model, X))
    expected = (pt.predict_proba if model.classes else pt.predict)(model, X)
    np.testing.assert_allclose(found[-1], expected, rtol=1e-14)


@pytest.mark.parametrize("rows", [0, 1, 60, 600])
def test_many_trees_are_added_in_order_for_any_batch(rows):
    trees = pt.random_forest(THREE, size=10, min_samples_leaf=3).members * 10
    model = pt.combine(trees, weights=np.random.default_rng(0).random(100))
    assert_same_in_onnx(
        model, pt.take(THREE, np.arange(rows) % 60) if rows else dict.fromkeys(X, ())
    )


def test_a_log_link_is_bounded_as_in_predict():
    for score in (-1e4, 1e4):
        model = pt.Ensemble(NUMBERS.features, None, [constant(score)], [1], "sum", [0], "log")
        assert_same_in_onnx(model, X, rtol=1e-14)


@pytest.mark.parametrize("missing_left", [False, True])
@pytest.mark.parametrize("at", THRESHOLDS)
def test_a_threshold_is_exact_and_nan_is_missing(at, missing_left):
    near = [math.nextafter(at, -INF), at, math.nextafter(at, INF), -INF, INF, NAN, None]
    assert_same_in_onnx(stump([0.0, 1.0], pt.Threshold("x", at, missing_left)), {"x": near})


@pytest.mark.parametrize("column", ORDERED_COLUMNS + ZONES_AND_DURATIONS)
def test_ordered_columns_of_each_kind(column):
    assert_same_in_onnx(own_rows(column), {"x": column})
    assert_same_in_onnx(stump(column, pt.IsMissing("x")), {"x": column})


@pytest.mark.parametrize("missing_left", [False, True])
@pytest.mark.parametrize(
    ("column", "left"),
    [*SUBSETS, (["a", 2.5, dt.date(2024, 1, 1), None], {2.5}), (["a\0b", "a", None], {"a"})],
)
def test_subsets_take_any_levels(column, left, missing_left):
    assert_same_in_onnx(stump(column, pt.Subset("x", left, missing_left)), {"x": column})


@pytest.mark.parametrize("count", [3, 29, 30, 31, 32, 33, 64, 65, 300])
def test_sets_of_any_size(count):
    """The runtime keeps small sets as bit masks, and others as hash tables."""
    levels = [f"level {i:03}" for i in range(count)]
    for left in (levels[:-1], levels[1::2], levels[-1:], levels[:1]):
        assert_same_in_onnx(stump(levels, pt.Subset("x", left)), {"x": [*levels, "new", None]})


def test_sets_in_a_row_keep_their_own_ways_for_missing_values():
    inner = pt.Branch(pt.Subset("x", {"c"}, True), pt.Leaf(1.0), pt.Leaf(2.0))
    root = pt.Branch(pt.Subset("x", {"b"}, False), pt.Leaf(1.0), inner)
    tree = pt.with_root(own_rows(list("abc")), root)
    assert_same_in_onnx(tree, {"x": [*"abc", None]})


def shapes(leaves):
    """Every tree that tells these numbers apart."""
    if len(leaves) == 1:
        return [pt.Leaf(leaves[0])]
    return [
        pt.Branch(pt.Threshold("x", leaves[cut]), left, right)
        for cut in range(1, len(leaves))
        for left in shapes(leaves[:cut])
        for right in shapes(leaves[cut:])
    ]


def test_every_small_shape_of_tree():
    trees = [pt.with_root(own_rows([0, 1]), root) for n in range(1, 6) for root in shapes(range(n))]
    for model in (*trees, pt.combine(trees)):
        assert_same_in_onnx(model, {"x": list(range(5))})


def test_deep_trees_are_loaded_in_pieces():
    steps = [pt.Threshold("x0", -x - 0.5) for x in range(600)]
    leftwards = reduce(
        lambda node, s: pt.Branch(s, node, pt.Leaf(s.threshold)), steps[::-1], pt.Leaf(7.0)
    )
    forked = pt.from_root(pt.Branch(pt.Threshold("x0", 0), leftwards, staircase(700).root))
    rows = {"x0": [*range(-610, 3010), None]}
    assert_same_in_onnx(
        pt.combine([staircase(257), staircase(3000), forked], weights=[1, 2, 4]), rows
    )
    assert_same_in_onnx(staircase(258), rows)
    (operator,) = (n for n in pt.to_onnx(staircase(3000)).graph.node if n.op_type == "TreeEnsemble")
    assert len(onnx.helper.get_node_attr_value(operator, "tree_roots")) == 12


# What a caller writes by hand.


def test_missing_text_is_a_marker_and_empty_text_is_not_missing():
    tree = stump(["a", "b"], pt.Subset("x", {"a"}, True))
    assert answers(tree, ["a", "b", "new", "<missing>", ""]) == [1, 2, 2, 1, 2]
    assert answers(tree, [""]) == [2]


def test_a_level_that_looks_like_a_marker_stays_a_level():
    tree = stump(["a", "<missing>", "<unseen>"], pt.Subset("x", {"a", "<unseen>"}, True))
    assert answers(tree, ["<missing>", "<<missing>>"]) == [2, 1]
    assert "<<missing>>" in pt.to_onnx(tree).graph.input[0].doc_string
    assert_same_in_onnx(tree, {"x": ["<missing>", "<unseen>", "new", None]})


def test_an_unseen_number_is_not_a_level():
    assert_same_in_onnx(stump([0, 1, 3], pt.Subset("x", {0, 1, 3}, True)), {"x": [9, 0, None]})


@pytest.mark.parametrize("levels", [["a b", "c"], [" a b", " c"], ["a b", "c", " c"]])
def test_spaces_are_stripped_in_the_graph(levels):
    tree, cells = stump(levels, pt.Subset("x", levels[:1])), ["a b", "  a b ", " c", " a  b."]
    assert answers(tree, cells) == pt.predict(tree, {"x": cells}).tolist() == [1, 1, 2, 2]


@pytest.mark.parametrize("cell", ["\ta", " a\u00a0 ", "\ufeffa"])
def test_other_padding_is_stripped_by_onnx_inputs_and_refused_by_the_graph(cell):
    tree = stump(["a", "b"], pt.Subset("x", {"a"}))
    assert_same_in_onnx(tree, {"x": [cell]})
    with pytest.raises(Exception, match="Column 'x' holds text padded with tabs"):
        answers(tree, ["b", cell])


def test_an_ordered_column_refuses_a_level_outside_its_order():
    data = pt.regression({"x": ["low", "high"]}, [1, 2], ordered={"x": ["low", "high", "top"]})
    assert answers(pt.grow(data), ["low", "high", "top"]) == [1, 2, 2]
    with pytest.raises(Exception, match="Column 'x' holds a level that has no place"):
        answers(pt.grow(data), ["low", "new"])


@pytest.mark.parametrize(
    ("at", "microseconds"),
    [
        (dt.date(2024, 3, 1), 1_709_251_200 * 10**6),
        (dt.datetime(2024, 3, 1, 5, tzinfo=PLUS_FIVE), 1_709_251_200 * 10**6),
        (dt.timedelta(minutes=-1), -60 * 10**6),
        (dt.time(1), 3600 * 10**6),
    ],
)
def test_times_are_microseconds(at, microseconds):
    cells = [microseconds - 1, microseconds, NAN]
    assert answers(stump([at], pt.Threshold("x", at, True)), cells) == [1, 2, 1]
    assert answers(stump([at], pt.Subset("x", [at], True)), cells) == [2, 1, 1]


# The file.


def test_the_inputs_are_the_users_columns(penguins, tmp_path):
    model = pt.random_forest(pt.classification(penguins, "species"), size=3)
    onnx.save(pt.to_onnx(model), tmp_path / "model.onnx")
    onnx.checker.check_model(tmp_path / "model.onnx", full_check=True)
    session, columns = onnx_session(model), penguins.drop(columns="species")
    assert [port.name for port in session.get_inputs()] == list(columns)
    assert [(port.name, port.type, port.shape) for port in session.get_outputs()] == [
        ("prediction", "tensor(string)", ["rows"]),
        ("probabilities", "tensor(double)", ["rows", 3]),
    ]
    text = {name: columns[name].fillna("<missing>").to_numpy(object) for name in ("island", "sex")}
    numbers = {name: columns[name].to_numpy(float) for name in columns if name not in text}
    assert_same_in_onnx(model, penguins, text | numbers)


def test_the_versions_are_the_oldest_that_serve_and_the_bytes_repeat():
    exported = pt.to_onnx(model_named("stack"))
    assert exported.ir_version == 10
    assert {opset.domain: opset.version for opset in exported.opset_import} == {
        "": 21,
        "ai.onnx.ml": 5,
    }
    assert exported.SerializeToString() == pt.to_onnx(MODELS["stack"]()).SerializeToString()


@pytest.mark.parametrize("classes", [(False, True), (-1, 2**62), (0.0, 2.0), ("é", "b\n")])
def test_classes_keep_their_type(classes):
    found = answers(with_classes(*classes), [0, 1])
    assert [(type(label), label) for label in found] == [(type(c), c) for c in classes]


def test_a_column_that_no_split_uses_may_be_absent_from_the_table():
    tree = pt.grow(pt.regression({"x": [1, 2], "n": [0, 0], "text": ["a", "a"]}, [1, 2]))
    assert_same_in_onnx(tree, {"x": [1, 2]})


def test_the_feed_is_read_only_and_is_checked_as_predict_checks_it():
    feed = pt.onnx_inputs(model_named("tree"), X)
    assert not any(column.flags.writeable for column in feed.values())
    with pytest.raises(ValueError, match="Column 'x'"):
        pt.onnx_inputs(own_rows([1, 2]), {"x": ["one"]})


def with_classes(*classes):
    return attrs.evolve(pt.grow(pt.classification({"x": [0, 1]}, [0, 1])), classes=classes)


def named(name):
    return attrs.evolve(with_classes(0, 1), features=[pt.Feature(name)])


LAST_DAY = dt.datetime(9999, 12, 31)
REFUSED = {
    "LinearRegression.*not made of trees": lambda: pt.combine(
        [own_rows([1, 2]), LinearRegression().fit([[0]], [0])]
    ),
    "Column 'probabilities'": lambda: named("probabilities"),
    "Column ''": lambda: named(""),
    "no columns": lambda: pt.from_root(pt.Leaf(1.0)),
    r"classes \(0, 'a'\)": lambda: with_classes(0, "a"),
    "classes .*date": lambda: with_classes(dt.date(2024, 1, 1), dt.date(2024, 1, 2)),
    "levels 1 and '1'": lambda: stump(["1", 1], pt.Subset("x", [1])),
    "levels datetime": lambda: stump(
        [LAST_DAY, LAST_DAY.replace(microsecond=1)], pt.Subset("x", [LAST_DAY])
    ),
    "bytes, past the limit": lambda: pt.combine([staircase(2000)] * 21_000),
}


@pytest.mark.parametrize("message", REFUSED)
def test_what_onnx_cannot_hold_is_refused(message):
    model = REFUSED[message]()
    with pytest.raises(ValueError, match=message):
        pt.to_onnx(model)


@pytest.mark.parametrize("levels", [5, 3000])
def test_the_guard_knows_the_size_of_the_file(monkeypatch, levels):
    column = [f"level {i}" for i in range(levels)]
    root = pt.Leaf(0.0)
    for i in range(50):
        root = pt.Branch(pt.Subset("x", column[i % 5 :: 2]), pt.Leaf(i + 1.0), root)
    model = pt.combine([pt.with_root(stump(column, pt.Subset("x", column)), root)] * 10)
    size = pt.to_onnx(model).ByteSize()
    monkeypatch.setattr("puretree.export.onnx.model.MAX_BYTES", 2 * size)
    pt.to_onnx(model)
    monkeypatch.setattr("puretree.export.onnx.model.MAX_BYTES", size - 1)
    with pytest.raises(ValueError, match="bytes, past the limit"):
        pt.to_onnx(model)


def test_each_block_of_trees_waits_for_those_before_it():
    """So no order of running the graph holds the leaves of two blocks at once."""
    forest = pt.combine(model_named("forest").members * 50)
    sums_before, waits = {}, []
    for node in pt.to_onnx(pt.combine([forest, forest])).graph.node:
        before = set().union(*(sums_before.get(name, ()) for name in node.input))
        if node.op_type == "TreeEnsemble":
            waits.append(len(before))
        sums_before[node.output[0]] = before | (
            {*node.output} if node.op_type == "CumSum" else set()
        )
    assert len(waits) == 6 and waits[0] == 0 and all(waits[1:])


def test_only_to_onnx_needs_the_package():
    program = """if True:
        import sys; sys.modules["onnx"] = None
        import puretree as pt
        tree = pt.grow(pt.regression({"x": [1, 2]}, [1, 2]))
        print(pt.onnx_inputs(tree, {"x": [3]}))
        pt.to_onnx(tree)
    """
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.stdout == "{'x': array([3.])}\n"
    assert 'pip install ".[onnx]"' in done.stderr
