"""The names by which the boosting estimators take a loss."""

from puretree import losses
from puretree.data.dataset import Dataset
from puretree.losses import Loss
from puretree.losses.built_in import loss_named

# scikit-learn's and LightGBM's names, where they differ from those that our models keep.
_OTHER_NAMES = {
    losses.squared: (
        "squared_error",
        "regression",
        "regression_l2",
        "l2",
        "mse",
        "mean_squared_error",
        "rmse",
    ),
    losses.absolute: ("absolute_error", "regression_l1", "l1", "mae", "mean_absolute_error"),
    losses.huber(): ("huber",),
    losses.tweedie(): ("tweedie",),
    losses.logistic: ("binary",),
    losses.softmax: ("multiclass",),
}


def as_loss(loss: Loss | str | None, data: Dataset) -> Loss | None:
    """The loss that a name stands for. Anything else is left for ``gradient_boost`` to check."""
    if not isinstance(loss, str):
        return loss
    if loss == "log_loss":
        return losses.logistic if len(data.classes or ()) == 2 else losses.softmax
    if loss == "quantile":
        raise ValueError("loss='quantile' lacks its level. Pass such as loss='quantile(0.9)'.")
    for own, names in _OTHER_NAMES.items():
        if loss in names:
            return own
    if (named := loss_named(loss)) is not None:
        return named
    raise ValueError(
        f"loss={loss!r} is not known. For numbers pass 'squared_error', 'absolute_error', "
        "'poisson', 'gamma', 'huber(d)' with d above 0, 'quantile(q)' with q between 0 and 1, or "
        "'tweedie(p)' with p between 1 and 2. For classes pass 'log_loss' or 'exponential'. "
        "Any other loss is a pt.Loss."
    )
