"""Draw the manual's figures from the charts and models that its pages make.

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

DOCS = Path(__file__).resolve().parents[1]
ORANGE, BLUE, GREY = "#e69f00", "#0072b2", "#9aa3ad"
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


def dots(axes, x, y, colour):
    axes.plot(x, y, ".", color=colour, markersize=4, markeredgewidth=0)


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
    lecture = run(DOCS / "lecture.md")
    inspection = run(DOCS / "inspection.md")
    pruning = run(DOCS / "pruning.md")
    (folder / "figures").mkdir(parents=True, exist_ok=True)
    (folder / "penguins.svg").write_text(pt.to_svg(inspection.tree), "utf-8")
    with mpl.rc_context(STYLE):
        drawn = (losses, steps, bagging, forests, boosting)
        figures = {draw.__name__: draw(lecture) for draw in drawn} | {
            "regions": lecture.regions,
            "overfitting": lecture.overfitting,
            "staircase": lecture.staircase,
            "stopping": lecture.stopping,
            "pruning": pruning.chart,
            "dependence": inspection.curves,
            "two-way": inspection.heat_map,
            "mass-regions": inspection.regions,
            "shap-row": inspection.waterfall,
            "shap-summary": inspection.beeswarm,
        }
        for name, figure in figures.items():
            save(figure, folder / "figures" / f"{name}.png")


if __name__ == "__main__":
    main(Path(sys.argv[1]) if sys.argv[1:] else DOCS)
