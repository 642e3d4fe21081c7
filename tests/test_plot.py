import datetime as dt
import io
import itertools
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib import dates
from matplotlib.colors import to_hex

import puretree as pt
from puretree import plot
from puretree.ensembles.variance import BiasVariance
from puretree.export.drawing.palette import HUES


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


def test_training_scores_are_overlaid_and_the_best_is_still_held_out(parts):
    train, held = parts
    tree = pt.grow(train)
    boosted = pt.gradient_boost(train, rounds=5)
    pruned = [pt.prune_at(tree, alpha) for alpha, _ in pt.pruning_path(tree)[::-1]]
    for chart, model, models in (
        (plot.pruning_path, tree, pruned),
        (plot.score_by_size, boosted, [boosted[:n] for n in range(1, 6)]),
    ):
        alone = chart(model, held, metric=pt.metrics.brier)
        both = chart(model, held, train=train, metric=pt.metrics.brier)
        assert (curve(both), curve(both, 2)) == (curve(alone), curve(alone, 1))
        expected = [pt.score(each, train, metric=pt.metrics.brier) for each in models]
        np.testing.assert_allclose(np.array(curve(both, 1))[:, 1], expected)
        assert [text.get_text() for text in both.legends[0].texts][:2] == ["held out", "training"]
    with pytest.raises(ValueError, match=r"pruning_path\(tree, held, train=train\)"):
        plot.pruning_path(tree, train=train)


def mesh(figure):
    """The edges along each axis, and the cells, with the horizontal position first."""
    cells = figure.axes[0].collections[0]
    corners = np.asarray(cells.get_coordinates())
    return corners[0, :, 0], corners[:, 0, 1], np.asarray(cells.get_array()).swapaxes(0, 1)


def under_the_dots(figure):
    x, y, cells = mesh(figure)
    across, up = np.asarray(figure.axes[0].collections[1].get_offsets()).T
    return cells[x.searchsorted(across, "right") - 1, y.searchsorted(up, "right") - 1]


def test_a_trees_regions_are_outlined_at_its_thresholds_even_within_one_class():
    data = pt.classification({"a": [0, 1, 9, 10], "b": [0, 10, 0, 10]}, ["p", "p", "p", "q"])
    right = pt.Branch(pt.Threshold("b", 7.25), pt.Leaf((1.0, 0.0)), pt.Leaf((0.0, 1.0)))
    tree = pt.from_root(pt.Branch(pt.Threshold("a", 3.125), pt.Leaf((1.0, 0.0)), right), data)
    figure = plot.regions(tree, data)
    _, dots, lines = figure.axes[0].collections
    x, y, colours = mesh(figure)
    assert [line.tolist() for line in lines.get_segments()] == [
        [[3.125, y[0]], [3.125, y[-1]]],
        [[3.125, 7.25], [x[-1], 7.25]],
    ]
    assert dots.get_offsets().tolist() == [[0, 0], [1, 10], [9, 0], [10, 10]]
    assert [to_hex(colour) for colour in dots.get_facecolors()] == [HUES[0]] * 3 + [HUES[1]]
    is_blue = colours[:, :, 2] > colours[:, :, 0]
    assert is_blue.tolist() == [[False, False], [False, True]]


RNG = np.random.default_rng(0)
KINDS = {
    "number": [None, *RNG.normal(size=119)],
    "$\\nope{$": RNG.choice(np.array(["$\\a{$", "_b", "c", None]), 120),
    "date": pd.Timestamp("2024") + pd.to_timedelta(RNG.permutation(120), "D"),
    "calendar": [dt.datetime.min, dt.datetime(2024, 1, 1), dt.datetime(9999, 12, 31)] * 40,
    "instant": pd.date_range("1960", periods=120, freq="h", tz="Asia/Tokyo")[RNG.permutation(120)],
    "duration": [None, *(dt.timedelta(minutes=int(m)) for m in RNG.permutation(119))],
    "time": [dt.time(int(m) // 5, int(m) % 5) for m in RNG.permutation(120)],
    "flag": RNG.random(120) < 0.5,
    "constant": [3.0] * 120,
}
TARGET = RNG.normal(size=120)


@pytest.mark.parametrize("pair", list(itertools.pairwise(KINDS)))
def test_each_dot_lies_on_its_own_prediction(pair):
    data = pt.regression({name: KINDS[name] for name in pair}, TARGET)
    for model in (pt.random_forest(data, size=3), pt.grow(data, min_samples_level=1)):
        figure = plot.regions(model, data)
        np.testing.assert_allclose(under_the_dots(figure), pt.predict(model, data))
        assert figure.axes[0].collections[1].get_array().tolist() == TARGET.tolist()
    figure.savefig(io.BytesIO(), format="svg")


def test_dates_levels_and_missing_values_are_named_where_they_lie():
    days = [dt.datetime(2024, 1, 1), dt.datetime(2024, 1, 3), dt.datetime(2024, 1, 5), None]
    data = pt.regression({"day": days, "town": ["b", None, "a", "b"]}, range(4))
    axes = plot.regions(pt.grow(data), data).axes[0]
    x, y = np.asarray(axes.collections[1].get_offsets()).T
    ticks = {text.get_text(): text.get_position()[0] for text in axes.get_xticklabels()}
    assert x[1] == ticks["2024-01-03"] == dates.date2num(days[1])
    assert x[3] < min(ticks.values()) and axes.get_xticklabels(True)[0].get_text() == "missing"
    nearest = np.abs(y[:, None] - axes.get_yticks()).argmin(axis=1)
    assert [names(axes.figure)[i] for i in nearest] == ["b", "missing", "a", "b"]


def test_other_columns_are_averaged_over_and_a_label_shows_a_probability(parts):
    train, held = parts
    tree = pt.grow(train)
    pair = ("island", "bill_length_mm")
    figure = plot.regions(tree, held, pair, label="Gentoo")
    assert "averaged" in figure.axes[0].get_title("right")
    for row, shown in list(enumerate(under_the_dots(figure)))[::10]:
        table = {**held.X, **{name: [held.X[name][row]] * len(held) for name in pair}}
        assert shown == pytest.approx(pt.predict_proba(tree, table)[:, 2].mean())


def test_a_slanted_split_is_drawn_to_within_a_pixel():
    X = np.random.default_rng(0).random((100, 2))
    data = pt.derive(pt.regression(X, X.sum(axis=1) > 1), [pt.WeightedSum({"x0": 1, "x1": 1})])
    tree = pt.grow(data)
    lines = plot.regions(tree, data).axes[0].collections[2].get_segments()
    np.testing.assert_allclose(np.sum(lines, axis=2), tree.root.split.threshold, atol=0.003)


def test_an_axis_says_when_it_leaves_levels_out():
    data = pt.regression({"id": [f"n{i % 40}" for i in range(120)], "x": TARGET}, TARGET)
    assert plot.regions(pt.grow(data), data).axes[0].get_xlabel() == "id (30 of 40 levels)"


def test_a_two_way_plot_has_a_cell_around_each_point_in_order():
    X = np.array(list(itertools.product([0, 2, 6], [0, 1])))
    tree = pt.grow(pt.regression(X, X @ [1, 10]))
    x, y, cells = mesh(
        plot.partial_dependence(pt.partial_dependence(tree, X, (0, 1), grid=([6, 0, 2], 2)))
    )
    assert (x.tolist(), y.tolist()) == ([-1, 1, 4, 8], [-0.5, 0.5, 1.5])
    assert cells.tolist() == [[0, 10], [2, 12], [6, 16]]


def test_regions_refuse_what_they_cannot_draw(parts):
    tree = pt.grow(parts[0])
    with pytest.raises(ValueError, match=r"Choose two, as in columns=\("):
        plot.regions(tree, parts[0])
    with pytest.raises(ValueError, match="not a pair"):
        plot.regions(tree, parts[0], "island")
    with pytest.raises(TypeError, match=r"pt\.classification"):
        plot.regions(tree, parts[0].X, (0, 1))
    huge = pt.regression([[0, -1e308], [1, 1e308]], [0, 1])
    with pytest.raises(ValueError, match="'x1' has a value of size 1e"):
        plot.regions(pt.grow(huge), huge)
    narrow = pt.select(parts[0], ["island"])
    with pytest.raises(ValueError, match="need two columns"):
        plot.regions(pt.grow(narrow), narrow)


def test_the_script_draws_every_figure_of_the_manual(tmp_path):
    docs = Path(__file__).parents[1] / "docs"
    subprocess.run([sys.executable, "-W", "error", docs / "figures/draw.py", tmp_path], check=True)
    drawn, kept = ({p.name for p in folder.glob("figures/*.png")} for folder in (tmp_path, docs))
    assert drawn == kept
    assert (tmp_path / "penguins.svg").read_text("utf-8") == (docs / "penguins.svg").read_text(
        "utf-8"
    )
