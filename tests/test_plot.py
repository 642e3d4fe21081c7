import io
import subprocess
import sys

import numpy as np
import pytest

import puretree as pt
from puretree import plot
from puretree.ensembles.variance import BiasVariance


@pytest.fixture
def parts(penguins):
    return pt.holdout(pt.classification(penguins, "species"))


def curve(figure, number=0):
    return figure.axes[0].lines[number].get_xydata().tolist()


def test_the_pruning_path_and_its_scores(parts):
    tree = pt.grow(parts[0])
    path = pt.pruning_path(tree)[::-1]
    assert curve(plot.pruning_path(tree)) == [[leaves, alpha] for alpha, leaves in path]
    scored = curve(plot.pruning_path(tree, parts[1]))
    assert scored == [[n, pt.score(pt.prune_at(tree, alpha), parts[1])] for alpha, n in path]


def test_score_by_size_runs_from_one_member_to_all(parts):
    model = pt.bag(parts[0], size=3) + pt.bag(parts[0], size=1, seed=1)
    model = pt.combine(model.members * 15)
    points = curve(plot.score_by_size(model, parts[1]))
    assert points[0] == [1, pt.score(model[0], parts[1])]
    assert points[-1] == [60, pt.score(model, parts[1])]


def test_the_variance_curve_has_formula_observations_and_floor():
    figure = plot.variance_curve(BiasVariance(0.0, 4.0, 0.25, (1, 3), (4.0, 2.0), (4.1, 1.9)))
    assert curve(figure) == [[1, 4], [2, 2.5], [3, 2]]
    assert curve(figure, 1) == [[1, 4.1], [3, 1.9]]
    assert curve(figure, 2)[0][1] == 1


def test_importances_are_labelled_and_names_are_not_formulas():
    X = {"c": [0] * 4, "$\\nope{$": [0, 0, 1, 1], "b": [0, 1, 0, 1]}
    figure = plot.importances(pt.gain_importance(pt.grow(pt.regression(X, range(4)))), top=2)
    figure.savefig(io.BytesIO(), format="png")
    assert [label.get_text() for label in figure.axes[0].get_yticklabels()] == ["$\\nope{$", "b"]
    np.testing.assert_allclose([bar.get_width() for bar in figure.axes[0].patches], [0.8, 0.2])


def test_a_missing_extra_is_named(parts, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib.figure", None)
    with pytest.raises(ModuleNotFoundError, match=r"\[plot\]"):
        plot.pruning_path(pt.grow(parts[0]))


def test_importing_loads_no_extra():
    code = "import sys, puretree.plot; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "puretree.export.sql" in loaded
    assert {"matplotlib", "sklearn", "pandas", "numba"}.isdisjoint(loaded)
