"""Charts, with the ``plot`` extra. Each function returns a new matplotlib figure."""

from puretree.plot.decision_regions import regions
from puretree.plot.dependence import partial_dependence
from puretree.plot.explanations import importances, shap_row, shap_summary
from puretree.plot.scores import pruning_path, score_by_size, variance_curve

__all__ = [
    "importances",
    "partial_dependence",
    "pruning_path",
    "regions",
    "score_by_size",
    "shap_row",
    "shap_summary",
    "variance_curve",
]
