"""Decision trees and their ensembles as immutable data and pure functions."""

from puretree import losses
from puretree.criteria.criterion import Criterion
from puretree.criteria.impurities import entropy, from_impurity, gini, misclassification, split_gain
from puretree.criteria.newton import newton
from puretree.criteria.regression import poisson, squared_error
from puretree.data.binning import binned
from puretree.data.dataset import Dataset, classification, regression
from puretree.data.rows import folds, holdout, reweight, take
from puretree.ensembles.adaboost import (
    BoostRule,
    BoostState,
    adaboost,
    adaboost_rounds,
    boost_step,
    samme,
    weighted_error,
)
from puretree.ensembles.bagging import bag, out_of_bag, random_forest
from puretree.ensembles.combining import combine
from puretree.ensembles.gradient import gradient_boost, gradient_rounds
from puretree.ensembles.samplers import (
    balanced_bootstrap,
    block_bootstrap,
    bootstrap,
    group_bootstrap,
    stratified_bootstrap,
    subsample,
)
from puretree.ensembles.stacking import stack
from puretree.ensembles.variance import bias_variance, variance_of_mean
from puretree.export import *  # noqa: F403
from puretree.growth.grow import grow
from puretree.inspection import *  # noqa: F403
from puretree.losses import Loss
from puretree.prediction.predict import apply, decision_function, predict, predict_proba, score
from puretree.pruning.complexity import best_alpha, prune_at, pruning_path
from puretree.pruning.refit import refit
from puretree.pruning.validation import prune
from puretree.records.edit import replace_at, with_root
from puretree.records.ensemble import Ensemble
from puretree.records.nodes import Branch, IsMissing, Leaf, Subset, Threshold
from puretree.records.schema import Feature
from puretree.records.tree import Tree
from puretree.records.walk import fold, nodes
from puretree.storage import *  # noqa: F403

__all__ = [
    "BoostRule",
    "BoostState",
    "Branch",
    "Criterion",
    "Dataset",
    "Ensemble",
    "Feature",
    "IsMissing",
    "Leaf",
    "Loss",
    "Subset",
    "Threshold",
    "Tree",
    "adaboost",
    "adaboost_rounds",
    "apply",
    "bag",
    "balanced_bootstrap",
    "best_alpha",
    "bias_variance",
    "binned",
    "block_bootstrap",
    "boost_step",
    "bootstrap",
    "classification",
    "combine",
    "decision_function",
    "entropy",
    "fold",
    "folds",
    "from_impurity",
    "gini",
    "gradient_boost",
    "gradient_rounds",
    "group_bootstrap",
    "grow",
    "holdout",
    "losses",
    "misclassification",
    "newton",
    "nodes",
    "out_of_bag",
    "poisson",
    "predict",
    "predict_proba",
    "prune",
    "prune_at",
    "pruning_path",
    "random_forest",
    "refit",
    "regression",
    "replace_at",
    "reweight",
    "samme",
    "score",
    "split_gain",
    "squared_error",
    "stack",
    "stratified_bootstrap",
    "subsample",
    "take",
    "variance_of_mean",
    "weighted_error",
    "with_root",
]
