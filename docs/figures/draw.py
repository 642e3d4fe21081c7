"""Draw the manual's figures from the models that its pages make.

Run: python docs/figures/draw.py [folder]
It needs pandas and the plot extra. With a folder, it writes there and leaves docs/ alone.
"""

import contextlib
import doctest
import io
import re
import shutil
import sys
import tempfile
from pathlib import Path
from types import SimpleNamespace

import matplotlib as mpl
import numpy as np
from matplotlib.figure import Figure
from PIL import Image

import puretree as pt
from puretree import plot

DOCS = Path(__file__).resolve().parents[1]
ORANGE, BLUE, GREEN, GREY = "#e69f00", "#0072b2", "#009e73", "#9aa3ad"
STYLE = {
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": "medium",
    "legend.frameon": False,
}


def run(page):
    """The names that a page's examples define."""
    blocks = re.findall(r"^```(python|pycon)\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)
    names = {"__name__": "__main__"}
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        shutil.copytree(DOCS.parent / "examples", "examples")
        with contextlib.redirect_stdout(io.StringIO()):
            for language, code in blocks:
                exec(code if language == "python" else doctest.script_from_examples(code), names)
    return SimpleNamespace(**names)


def panels(count, width=7.5, height=2.6):
    figure = Figure(figsize=(width, height), layout="constrained")
    return figure, figure.subplots(1, count, sharey=True)


def dots(axes, x, y, colour, **options):
    axes.plot(x, y, ".", color=colour, markersize=4, markeredgewidth=0, **options)


def draw_regions(axes, tree, data, colours):
    """Each leaf's rectangle, under the rows."""
    (across, x), (up, y) = data.X.items()
    for label, colour in zip(tree.classes, colours, strict=True):
        dots(axes, x[data.y == label], y[data.y == label], colour, label=label)
    limits = {across: axes.get_xlim(), up: axes.get_ylim()}
    for rule in pt.rules(tree):
        box = dict(limits)
        for condition in rule.conditions:
            low, high = box[condition.feature]
            box[condition.feature] = condition.low or low, condition.high or high
        colour = colours[tree.classes.index(rule.prediction)]
        axes.fill_between(box[across], *box[up], facecolor=(colour, 0.15), edgecolor=GREY, lw=0.6)
    axes.set(xlim=limits[across], ylim=limits[up], xlabel=across, ylabel=up)


def regions(page):
    figure, axes = panels(1, 5.6, 3.6)
    draw_regions(axes, page.small, page.birds, [ORANGE, BLUE, GREEN])
    figure.legend(loc="outside right upper", markerscale=3)
    return figure


def staircase(page):
    figure, axes = panels(1, 3.8, 3.6)
    draw_regions(axes, page.staircase, page.diagonal, [ORANGE, BLUE])
    axes.plot([0, 1], [1, 0], "--", color="black", linewidth=1)
    axes.set_title(f"{page.staircase.n_leaves} leaves for one line")
    return figure


def losses(page):
    figure, pair = panels(2, height=3)
    p = np.linspace(0, 0.6, 121)
    children = np.array([counts[1] / sum(counts) for counts in page.second])
    sizes = [sum(counts) for counts in page.second]
    parent = np.average(children, weights=sizes)
    for axes, impurity in zip(pair, (pt.misclassification, pt.entropy), strict=True):

        def loss(share, impurity=impurity):
            return impurity(np.stack([1 - share, share], axis=-1))

        mean = np.average(loss(children), weights=sizes)
        axes.plot(p, loss(p), color=GREY)
        axes.plot(
            children, loss(children), "o--", color=BLUE, label="the children, and their chord"
        )
        axes.plot([parent] * 2, [mean, loss(parent)], color=ORANGE, linewidth=3)
        axes.plot(parent, loss(parent), "o", color=ORANGE, label="the parent, and the gain")
        axes.set(title=impurity.name, xlabel="proportion of the second class")
    pair[0].set_ylabel("loss")
    pair[0].legend(loc="upper left")
    return figure


def fits(page, models):
    """A panel for each model: the training rows, the true wave and the prediction."""
    figure, row = panels(len(models))
    x = np.linspace(0, 6, 1200)
    for axes, (title, model) in zip(row, models.items(), strict=True):
        dots(axes, page.train.X["x"], page.train.y, GREY)
        axes.plot(x, pt.predict(model, {"x": x}), color=BLUE, linewidth=1.2, label="prediction")
        axes.plot(x, np.sin(x), color=ORANGE, label="truth")
        axes.set(title=title, xlabel="x")
    row[0].set_ylabel("y")
    row[0].legend(loc="lower left")
    return figure


def steps(page):
    return fits(page, {f"{n} leaves": pt.grow(page.train, max_leaf_nodes=n) for n in (2, 8, 200)})


def bagging(page):
    return fits(page, {"one member": page.bag[0], f"the mean of {len(page.bag)}": page.bag})


def boosting(page):
    return fits(page, {f"after round {n}": page.boosted[:n] for n in (1, 10, 50)})


def overfitting(page):
    figure, axes = panels(1, 5.6, 3)
    sizes = np.unique(np.geomspace(1, 200, 30).round().astype(int))
    trees = [pt.grow(page.train, max_leaf_nodes=size) for size in sizes]
    for name, data, colour in (("test", page.test, ORANGE), ("training", page.train, BLUE)):
        axes.plot(sizes, [page.error(tree, data) for tree in trees], color=colour, label=name)
    axes.axhline(0.4**2, color=GREY, linestyle="--", label="the noise")
    axes.set(xscale="log", xlabel="leaves", ylabel="mean squared error", ylim=(0, None))
    axes.xaxis.set_major_formatter("{x:.0f}")
    axes.legend()
    return figure


def forests(page):
    figure, axes = panels(1, 5.6, 3)
    for (columns, measured), colour in zip(page.measured.items(), (ORANGE, BLUE), strict=True):
        s2, rho, sizes = measured.variance, measured.correlation, range(1, 21)
        formula = [pt.variance_of_mean(s2, rho, size) for size in sizes]
        axes.plot(sizes, formula, color=colour, label=f"max_features={columns}")
        axes.plot(measured.sizes, measured.observed, "o", color=colour, markersize=4)
        axes.axhline(rho * s2, color=colour, linestyle="--", linewidth=0.8)
    axes.set(
        xlabel="trees", ylabel="variance of the mean", xticks=[1, 5, 10, 15, 20], ylim=(0, None)
    )
    axes.legend(title="lines: the formula and its floor\ndots: observed", alignment="left")
    return figure


def save(figure, path):
    """With a palette, which makes the file a third of the size."""
    drawn = io.BytesIO()
    figure.savefig(drawn, format="png", dpi=110)
    Image.open(drawn).convert("RGB").quantize(128, Image.Quantize.MAXCOVERAGE).save(
        path, optimize=True
    )


def main(folder):
    lecture, inspection = run(DOCS / "lecture.md"), run(DOCS / "inspection.md")
    (folder / "figures").mkdir(parents=True, exist_ok=True)
    (folder / "penguins.svg").write_text(pt.to_svg(inspection.tree), "utf-8")
    with mpl.rc_context(STYLE):
        drawn = (regions, losses, steps, overfitting, staircase, bagging, forests, boosting)
        figures = {draw.__name__: draw(lecture) for draw in drawn} | {
            "dependence": plot.partial_dependence(inspection.dependence),
            "shap-row": plot.shap_row(inspection.one),
            "shap-summary": plot.shap_summary(inspection.many, label="Adelie"),
        }
        for name, figure in figures.items():
            save(figure, folder / "figures" / f"{name}.png")


if __name__ == "__main__":
    main(Path(sys.argv[1]) if sys.argv[1:] else DOCS)
