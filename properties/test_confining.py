"""A model holds only the levels that it needs, and answers as it would with all of them."""

import pickle

import attrs
import numpy as np
from hypothesis import given
from hypothesis import strategies as st

import puretree as pt
from properties.problems import problems, some_rows, times
from puretree.data.confining import Confiner


@given(problems([(pt.squared_error, "number"), (pt.gini, 3)], ordered=True), st.data())
@times(0.5)
def test_confining_keeps_the_trained_levels_of_used_columns_and_every_prediction(problem, draw):
    data, _ = problem
    rows = (draw.draw(some_rows(data, [0, 1])) > 0) & (data.weights > 0)
    rows[data.weights.argmax()] = True
    part = pt.reweight(data, rows * 1.0)
    grown = pt.grow(part, max_depth=2)
    whole = pt.with_root(attrs.evolve(grown, features=data.features), grown.root)
    tree = Confiner(part)(whole)
    for own, offered in zip(tree.features, data.features, strict=True):
        column = data.X[own.name][rows].tolist()
        if own.kind == "category" and not own.ordered:
            trained = set(column) - {None} if own.name in tree.columns_used else set()
            assert own.levels == tuple(x for x in offered.levels if x in trained)
        assert own.has_missing == any(x is None or x != x for x in column)
    assert tree.root == grown.root
    assert np.array_equal(pt.apply(tree, data), pt.apply(whole, data))
    assert pickle.loads(pickle.dumps(tree)) == tree == pt.from_data(pt.to_data(tree))
