"""Grow, prune, print, score, save and load a tree that tells penguin species apart.

The table is the Palmer penguins, collected by Kristen Gorman and the Palmer Station LTER, and
packaged by Horst, Hill and Gorman (CC0). Its text columns and missing values need no preparation.
"""

import tempfile
from pathlib import Path

import pandas as pd

import puretree as pt

penguins = pd.read_csv(Path(__file__).with_name("penguins.csv"))
data = pt.classification(penguins, "species")
rest, test = pt.holdout(data, 0.25)
train, validation = pt.holdout(rest, 0.3)

grown = pt.grow(train)
tree = pt.prune(grown, validation)
print(f"Grown on {len(train)} penguins: {grown.n_leaves} leaves.")
print(f"Pruned against {len(validation)} others: {tree.n_leaves} leaves.\n")
print(pt.to_text(tree))
print(f"\nAccuracy on the {len(test)} used for neither: {pt.score(tree, test):.1%}")

with tempfile.TemporaryDirectory() as folder:
    path = Path(folder) / "penguins.json"
    pt.save(tree, path)
    loaded = pt.load(path)
    print(f"Saved as {path.stat().st_size} bytes of JSON. Loaded back equal: {loaded == tree}")
