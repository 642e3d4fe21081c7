"""Refusing an unknown option, with ours in place of a misspelt one or of another library's."""

import difflib
from collections.abc import Collection, Iterable

# Names as alike as this differ by a slip. Less alike ones, such as subsample_freq and subsample,
# are different options.
_MISSPELT = 0.85

# What other libraries call our options. docs/coming-from.md shows this table and the next two.
_ALSO_CALLED = {
    "rounds": (
        "n_estimators",
        "num_boost_round",
        "num_iterations",
        "iterations",
        "num_trees",
        "max_iter",
        "size",
    ),
    "learning_rate": ("shrinkage_rate", "eta", "shrinkage", "step_size"),
    "loss": ("objective", "loss_function"),
    "max_leaf_nodes": ("num_leaves", "max_leaves"),
    "max_depth": ("depth",),
    "min_samples_leaf": ("min_child_samples", "min_data_in_leaf"),
    "min_hessian": ("min_child_weight", "min_sum_hessian_in_leaf"),
    "min_impurity_decrease": ("min_split_gain", "min_gain_to_split", "gamma", "min_split_loss"),
    "l2": ("reg_lambda", "lambda_l2", "lambda", "l2_leaf_reg", "l2_regularization"),
    "shrink": ("path_smooth",),
    "subsample": ("bagging_fraction", "max_samples"),
    "max_features": (
        "colsample_bytree",
        "feature_fraction",
        "feature_fraction_bynode",
        "colsample_bylevel",
        "colsample_bynode",
        "rsm",
    ),
    "max_bins": ("max_bin", "border_count"),
    "monotone": ("monotone_constraints", "monotonic_cst"),
    "validation": ("eval_set", "valid_sets", "evals", "early_stopping"),
    "folds": ("nfold", "fold_count", "cv"),
    "patience": ("early_stopping_round", "early_stopping_rounds", "od_wait", "n_iter_no_change"),
    "metric": ("eval_metric", "feval", "custom_metric", "scoring"),
    "start": ("init_model", "xgb_model", "warm_start"),
    "seed": ("random_state", "random_seed"),
    "workers": ("n_jobs", "num_threads", "nthread", "thread_count"),
    "progress": ("verbose", "verbosity", "verbose_eval"),
    "size": ("n_estimators", "rounds"),
    "sampler": ("bootstrap", "max_samples"),
}
# Options that other libraries give to a learner, and that belong to a data set here.
_DATA_OPTIONS = {
    "weights=": ("weights", "weight", "sample_weight"),
    "weights=, with each row's class weight,": (
        "class_weight",
        "class_weights",
        "auto_class_weights",
        "scale_pos_weight",
        "is_unbalance",
    ),
    "counts=": ("counts",),
    "categorical=": (
        "categorical",
        "categorical_feature",
        "categorical_features",
        "cat_features",
        "enable_categorical",
    ),
    "ordered=": ("ordered",),
}
# Their options that have no counterpart, under what to know instead.
_NO_COUNTERPART = {
    "puretree runs on the CPU only.": ("device", "device_type", "task_type"),
    "There is no L1 penalty. Boosting has l2=, and takes a quantile's level in loss=.": (
        "reg_alpha",
        "lambda_l1",
        "alpha",
    ),
    "A loss holds its own parameters, as in loss=pt.losses.tweedie(1.3).": (
        "tweedie_variance_power",
        "quantile_alpha",
        "huber_slope",
        "max_delta_step",
    ),
    "The data gives the number of classes.": ("num_class", "classes_count"),
    "Boosting draws new rows in every round, by subsample=.": (
        "bagging_freq",
        "subsample_freq",
        "bootstrap_type",
        "bagging_temperature",
    ),
    "There is one kind of boosting, with no DART, GOSS, ordered boosting or linear leaves.": (
        "boosting",
        "boosting_type",
        "booster",
        "data_sample_strategy",
        "linear_tree",
    ),
    "A tree grows best first under max_leaf_nodes=, and is never symmetric.": ("grow_policy",),
    "Boosting always uses histograms, and max_bins=None with max_cuts=None tries every cut.": (
        "tree_method",
    ),
    "Splits are made random only by drawing rows, columns and cuts.": (
        "extra_trees",
        "random_strength",
    ),
    "Categories are split into subsets of their levels, with no encoding to tune.": (
        "cat_smooth",
        "cat_l2",
        "max_cat_threshold",
        "max_cat_to_onehot",
        "one_hot_max_size",
    ),
    "There are no interaction constraints, but max_depth=1 allows no interactions.": (
        "interaction_constraints",
    ),
    "Missing values are NaN or None, and each split learns their side.": (
        "missing",
        "use_missing",
        "zero_as_missing",
        "nan_mode",
    ),
    "There are no callbacks. Use patience= to stop early, or loop over pt.gradient_rounds.": (
        "callbacks",
    ),
    "Early stopping always keeps the best round.": ("use_best_model", "od_type"),
    "An offset is a further target, read by a pt.Loss of your own.": (
        "init_score",
        "base_margin",
        "baseline",
    ),
    "No ranking loss is built in. A pt.Loss of your own can read the query as a target.": (
        "group",
        "qid",
        "group_id",
    ),
    "Free text and embeddings must be turned into columns of numbers first.": (
        "text_features",
        "embedding_features",
    ),
}


def known_options(function: str, given: Iterable[str], known: Collection[str]) -> None:
    """Refuse an option that ``function`` doesn't take, and name the nearest one that it does."""
    for name in given:
        if name not in known:
            raise TypeError(f"There is no option {name!r} for {function}. {_advice(name, known)}")


def _advice(name: str, known: Collection[str]) -> str:
    for own, names in _ALSO_CALLED.items():
        if name in names and own in known:
            return f"The nearest is {own}=."
    for own, names in _DATA_OPTIONS.items():
        if name in names:
            return f"Pass {own} to pt.classification or pt.regression."
    options = f"Its options are {', '.join(sorted(known))}."
    for instead, names in _NO_COUNTERPART.items():
        if name in names:
            return f"{instead} {options}"
    alike = difflib.get_close_matches(name, known, n=1, cutoff=_MISSPELT)
    return f"The nearest is {alike[0]}=." if alike else options
