"""Decision trees and their ensembles as immutable data and pure functions."""

from puretree import boosting, losses, metrics, plot
from puretree._engine.loading import compile_engine
from puretree.boosting.fitting import gradient_boost, gradient_rounds
from puretree.boosting.shrinking import shrink
from puretree.boosting.state import GradientState
from puretree.boosting.step import gradient_step
from puretree.criteria.criterion import Criterion
from puretree.criteria.impurities import entropy, from_impurity, gini, misclassification, split_gain
from puretree.criteria.newton import newton
from puretree.criteria.regression import poisson, squared_error
from puretree.cross_validation import cross_validate
from puretree.data.binning import binned
from puretree.data.dataset import Dataset, reweight, select, take
from puretree.datasets import classification, regression
from puretree.deriving import derive
from puretree.ensembles.adaboost import (
    BoostState,
    adaboost,
    adaboost_rounds,
    boost_step,
)
from puretree.ensembles.bagging import bag, out_of_bag, random_forest
from puretree.ensembles.boost_rules import BoostRule, samme, weighted_error
from puretree.ensembles.combining import combine, stack
from puretree.ensembles.samplers import (
    balanced_bootstrap,
    block_bootstrap,
    bootstrap,
    group_bootstrap,
    stratified_bootstrap,
    subsample,
)
from puretree.ensembles.variance import bias_variance, variance_of_mean
from puretree.evaluation.scores import score, staged_scores
from puretree.export.drawing.svg import to_svg
from puretree.export.drawing.text import to_dot, to_text
from puretree.export.onnx.model import onnx_inputs, to_onnx
from puretree.export.sql.expression import to_sql
from puretree.growth import grow
from puretree.holding_out import folds, forward_folds, holdout
from puretree.importing.light_gbm import from_lightgbm
from puretree.importing.scikit_learn import from_sklearn
from puretree.importing.xg_boost import from_xgboost
from puretree.inspection.dependence import partial_dependence
from puretree.inspection.importance import gain_importance, permutation_importance
from puretree.inspection.rules import explain, rules
from puretree.inspection.shapley import shap_values
from puretree.intervals import predict_interval, predict_quantiles
from puretree.losses import Loss
from puretree.prediction.predict import apply, decision_function, predict, predict_proba
from puretree.pruning.complexity import best_alpha, prune_at, pruning_path
from puretree.pruning.refit import refit
from puretree.pruning.validation import prune
from puretree.records.edit import replace_at, with_root
from puretree.records.ensemble import Ensemble
from puretree.records.formulas import DatePart, Ratio, WeightedSum
from puretree.records.nodes import Branch, IsMissing, Leaf, Subset, Threshold
from puretree.records.schema import Feature
from puretree.records.tree import Tree, fold, nodes
from puretree.splitting.planting import from_root
from puretree.splitting.splits import goes_left
from puretree.splitting.steps import partition
from puretree.steps import best_split, branch, gain, leaf
from puretree.storage.files import load, save
from puretree.storage.plain import FormatError
from puretree.storage.reading import from_data
from puretree.storage.writing import to_data
from puretree.suggesting.search import suggest_columns

__all__ = [
    "BoostRule",
    "BoostState",
    "Branch",
    "Criterion",
    "Dataset",
    "DatePart",
    "Ensemble",
    "Feature",
    "FormatError",
    "GradientState",
    "IsMissing",
    "Leaf",
    "Loss",
    "Ratio",
    "Subset",
    "Threshold",
    "Tree",
    "WeightedSum",
    "adaboost",
    "adaboost_rounds",
    "apply",
    "bag",
    "balanced_bootstrap",
    "best_alpha",
    "best_split",
    "bias_variance",
    "binned",
    "block_bootstrap",
    "boost_step",
    "boosting",
    "bootstrap",
    "branch",
    "classification",
    "combine",
    "compile_engine",
    "cross_validate",
    "decision_function",
    "derive",
    "entropy",
    "explain",
    "fold",
    "folds",
    "forward_folds",
    "from_data",
    "from_impurity",
    "from_lightgbm",
    "from_root",
    "from_sklearn",
    "from_xgboost",
    "gain",
    "gain_importance",
    "gini",
    "goes_left",
    "gradient_boost",
    "gradient_rounds",
    "gradient_step",
    "group_bootstrap",
    "grow",
    "holdout",
    "leaf",
    "load",
    "losses",
    "metrics",
    "misclassification",
    "newton",
    "nodes",
    "onnx_inputs",
    "out_of_bag",
    "partial_dependence",
    "partition",
    "permutation_importance",
    "plot",
    "poisson",
    "predict",
    "predict_interval",
    "predict_proba",
    "predict_quantiles",
    "prune",
    "prune_at",
    "pruning_path",
    "random_forest",
    "refit",
    "regression",
    "replace_at",
    "reweight",
    "rules",
    "samme",
    "save",
    "score",
    "select",
    "shap_values",
    "shrink",
    "split_gain",
    "squared_error",
    "stack",
    "staged_scores",
    "stratified_bootstrap",
    "subsample",
    "suggest_columns",
    "take",
    "to_data",
    "to_dot",
    "to_onnx",
    "to_sql",
    "to_svg",
    "to_text",
    "variance_of_mean",
    "weighted_error",
    "with_root",
]
