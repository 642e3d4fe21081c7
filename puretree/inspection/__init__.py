"""Why a model answers as it does."""

from puretree.inspection.importance import gain_importance, permutation_importance
from puretree.inspection.paths import explain, rules
from puretree.inspection.shapley import shap_values

__all__ = ["explain", "gain_importance", "permutation_importance", "rules", "shap_values"]
