import io
import itertools
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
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
    assert "puretree.export.sql.expression" in loaded
    assert {"matplotlib", "sklearn", "pandas", "numba"}.isdisjoint(loaded)


@pytest.mark.parametrize(("metric", "best"), [(pt.metrics.brier, min), (pt.metrics.auc, max)])
def test_the_best_point_follows_the_metrics_direction(parts, metric, best):
    train, held = parts
    for figure in (
        plot.pruning_path(pt.grow(train), held, metric=metric),
        plot.score_by_size(pt.gradient_boost(train, rounds=5), held, metric=metric),
    ):
        assert curve(figure, 1) == [best(curve(figure), key=lambda point: point[1])]
        assert figure.axes[0].get_ylabel() == metric.name


def names(figure):
    return [label.get_text() for label in figure.axes[0].get_yticklabels()]


def test_partial_dependence_has_a_curve_for_each_class_or_the_chosen_one(parts):
    found = pt.partial_dependence(pt.grow(parts[0]), parts[1], "bill_length_mm", grid=5)
    for k, label in enumerate(found.classes):
        expected = np.c_[found.grid, found.values[:, k]].tolist()
        assert curve(plot.partial_dependence(found), k) == expected
        assert curve(plot.partial_dependence(found, label=label)) == expected


def test_partial_dependence_on_levels_and_on_a_missing_number():
    data = pt.regression({"town": ["a", "b", "b"], "x": [1, 2, None]}, [1, 3, 7])
    by_town, by_x = (pt.grow(pt.select(data, [name])) for name in ("town", "x"))
    figure = plot.partial_dependence(pt.partial_dependence(by_town, data, "town"))
    assert (names(figure), curve(figure)) == (["a", "b"], [[1, 0], [5, 1]])
    figure = plot.partial_dependence(pt.partial_dependence(by_x, data, "x", grid=[2, None, 1]))
    assert (curve(figure), curve(figure, 1)[0][1]) == ([[1, 1], [2, 3]], 7)


def additive():
    X = np.array(list(itertools.product([0, 1], repeat=3)))
    return pt.shap_values(pt.grow(pt.regression(X, X @ [2, -8, 4])), X)


def test_one_rows_bars_lead_from_the_mean_to_its_answer():
    figure = plot.shap_row(additive(), 7, top=1)
    assert names(figure) == ["x1 = 1", "2 other columns"]
    bars = [(bar.get_x(), bar.get_x() + bar.get_width()) for bar in figure.axes[0].patches]
    np.testing.assert_allclose(bars, [(2, -2), (-1, 2)])


def test_the_summary_has_a_dot_for_each_row_shaded_by_its_value():
    figure = plot.shap_summary(additive(), top=2)
    assert names(figure) == ["x1", "x2"]
    dots = figure.axes[0].collections[0]
    np.testing.assert_allclose(dots.get_offsets()[:, 0], [4, 4, -4, -4] * 2)
    assert dots.get_array().tolist() == [0.25, 0.25, 0.75, 0.75] * 2


def test_a_summary_of_several_classes_stacks_their_mean_sizes(parts):
    found = pt.shap_values(pt.grow(parts[0]), parts[1])
    figure = plot.shap_summary(found, top=1)
    sizes = np.abs(found.values[:, found.features.index(names(figure)[0])]).mean(axis=0)
    np.testing.assert_allclose([bar.get_width() for bar in figure.axes[0].patches], sizes)


@pytest.mark.parametrize(
    "cells", [["$\\a{$", "_b", "_b"], [1.0, None, np.inf], pd.date_range("2024", periods=3)]
)
def test_users_text_is_never_read_as_a_formula(cells):
    name = "$\\nope{$"
    data = pt.classification({name: cells}, [name, "_b", "c"])
    tree = pt.grow(data)
    dependence = pt.partial_dependence(tree, data, name)
    found = pt.shap_values(tree, data, label=name)
    every_class = plot.partial_dependence(dependence)
    assert len(every_class.legends[0].get_texts()) == 3
    for figure in (every_class, plot.shap_row(found, 0), plot.shap_summary(found)):
        figure.savefig(io.BytesIO(), format="svg")


def test_the_script_draws_every_figure_of_the_manual(tmp_path):
    docs = Path(__file__).parents[1] / "docs"
    subprocess.run([sys.executable, "-W", "error", docs / "figures/draw.py", tmp_path], check=True)
    drawn, kept = ({p.name for p in folder.glob("figures/*.png")} for folder in (tmp_path, docs))
    assert drawn == kept
    assert (tmp_path / "penguins.svg").read_text("utf-8") == (docs / "penguins.svg").read_text(
        "utf-8"
    )
