"""What is exported says what the model does."""

import math
from xml.etree import ElementTree

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

import puretree as pt
from puretree import strategies
from tests.engines import engine, engines, onnx_session  # noqa: F401 - fixtures
from tests.exported import has_link

# ruff: noqa: F811 - a test names the fixtures that are imported above


def splits_of(model):
    if isinstance(model, pt.Ensemble):
        return [split for member in model for split in splits_of(member)]
    return [node.split for _, node in pt.nodes(model) if isinstance(node, pt.Branch)]


@st.composite
def models_and_rows(draw):
    """A model, and its training rows followed by rows that sit on its thresholds or are new."""
    data = draw(strategies.datasets(min_rows=6))
    model = draw(strategies.trees(data) | strategies.ensembles(data))
    X, thresholds = {}, [split for split in splits_of(model) if isinstance(split, pt.Threshold)]
    for feature in data.features:
        at = [split.threshold for split in thresholds if split.feature == feature.name]
        cells = [None, *at, *(math.nextafter(x, -math.inf) for x in at)]
        if feature.kind == "category":
            cells += ["unseen", *feature.levels, *(f" {level} " for level in feature.levels)]
        more = draw(st.lists(st.sampled_from(cells), min_size=8, max_size=8))
        X[feature.name] = data.X[feature.name].tolist() + more
    return model, X


def assert_same_classes(model, X, found):
    if getattr(model, "link", None) != "softmax":
        assert found == pt.predict(model, X).tolist()
        return
    # Scores that differ in the last bit can have equal probabilities, depending on exp's rounding.
    shares = pt.predict_proba(model, X)
    np.testing.assert_allclose(shares[range(len(found)), found], shares.max(axis=1), rtol=1e-15)


def numbers(model, X):
    values = (pt.predict_proba if model.classes else pt.predict)(model, X)
    return values.reshape(len(values), -1)


@given(models_and_rows())
def test_sql_equals_predict(engine, case):
    model, X = case
    X = {name: [x if engine.holds(x) else None for x in cells] for name, cells in X.items()}
    text = {feature.name: "TEXT" for feature in model.features if feature.kind == "category"}
    if model.classes:
        assert_same_classes(model, X, engine.answers(model, X, text))
    last = model.classes[-1] if model.classes else model.outputs - 1
    found, rtol = engine.answers(model, X, text, output=last), 1e-13 if has_link(model) else 0
    np.testing.assert_allclose(found, numbers(model, X)[:, -1], rtol=rtol)


@given(models_and_rows())
def test_onnx_equals_predict(case):
    model, X = case
    outputs = onnx_session(model).run(None, pt.onnx_inputs(model, X))
    if model.classes:
        assert_same_classes(model, X, outputs[0].tolist())
    found, rtol = outputs[-1].reshape(len(outputs[-1]), -1), 1e-13 if has_link(model) else 0
    np.testing.assert_allclose(found, numbers(model, X), rtol=rtol)


TEXT = st.text(st.sampled_from("aA'\"`\\%_ \t\n\u00a0é😀"), max_size=3) | st.text(
    st.characters(codec="utf-8", exclude_characters="\0"), max_size=5
)


@st.composite
def trees_of_text(draw):
    """A tree that gives each of some texts as the class of another, and those texts."""
    levels = draw(st.lists(TEXT, min_size=2, max_size=5, unique=True))
    data = pt.classification(
        {"x": levels}, [f"<{i}{x}>" for i, x in enumerate(levels)], categorical=["x"]
    )
    return pt.grow(data, min_samples_level=1), {"x": levels}


@given(trees_of_text())
def test_any_text_stays_itself_in_sql(engine, case):
    tree, X = case
    assert engine.answers(tree, X) == pt.predict(tree, X).tolist()


@given(trees_of_text())
def test_any_text_stays_itself_in_onnx(case):
    tree, X = case
    found = onnx_session(tree).run(["prediction"], {"x": np.array(X["x"], object)})
    assert found[0].tolist() == pt.predict(tree, X).tolist()


@given(
    st.text(min_size=1),
    st.lists(st.text(), min_size=2, max_size=4, unique=True),
)
def test_any_text_gives_a_line_and_a_card_for_each_node(name, levels):
    labels = [f"<{level}>" for level in levels]
    tree = pt.grow(pt.classification({name: levels}, labels, categorical=[name]))
    assert len(pt.to_text(tree).splitlines()) == tree.n_nodes
    svg = ElementTree.fromstring(pt.to_svg(tree).encode())
    tips = [title.text for title in svg.findall("{*}g/{*}title")]
    pairs = zip(pt.to_text(tree).splitlines(), tips, strict=True)
    assert all(line.endswith(tip) for line, tip in pairs)
