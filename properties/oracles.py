"""The definitions, in plain floats on the user's own values. Nothing here calls the grower."""

from itertools import product

import numpy as np

import puretree as pt


def is_missing(x):
    return x is None or x != x


def goes_left(split, x):
    match split:
        case pt.IsMissing():
            return is_missing(x)
        case _ if is_missing(x):
            return split.missing_left
        case pt.Threshold(threshold=threshold):
            return x < threshold
        case pt.Subset(categories=categories):
            return x in categories


def regions(root, data):
    """``(node, depth, rows)`` in preorder, for the rows of positive weight."""
    X = data.X

    def walk(node, depth, rows):
        yield node, depth, rows
        if isinstance(node, pt.Branch):
            left = np.array([goes_left(node.split, x) for x in X[node.split.feature][rows]], bool)
            yield from walk(node.left, depth + 1, rows[left])
            yield from walk(node.right, depth + 1, rows[~left])

    return list(walk(root, 0, np.flatnonzero(data.weights)))


def targets(data):
    return data.targets if data.classes is None else np.eye(len(data.classes))[data.targets]


def x_log(x, y):
    return x * np.log(np.where(x > 0, y, 1))


def loss(name, y, weights):
    """The loss per unit of weight of the rows ``y``, under each row of ``weights``."""
    shares = weights / weights.sum(axis=-1, keepdims=True)
    mean = shares @ y
    match name:
        case "gini":
            return 1 - (mean**2).sum(axis=-1)
        case "entropy":
            return -x_log(mean, mean).sum(axis=-1) / np.log(2)
        case "misclassification":
            return 1 - mean.max(axis=-1)
        case "squared_error":
            return (shares * ((y - mean[..., None, :]) ** 2).mean(axis=-1)).sum(axis=-1)
        case "poisson":
            return (shares @ x_log(y, y) - x_log(mean, mean)).mean(axis=-1)


def gains(name, y, weights, sides):
    left, right = weights * sides, weights * ~sides
    children = left.sum(-1) * loss(name, y, left) + right.sum(-1) * loss(name, y, right)
    decrease = loss(name, y, weights) - children / weights.sum()
    if name != "poisson":
        return decrease
    has_events = ((left @ y > 0) & (right @ y > 0) | (weights @ y == 0)).all(axis=-1)
    return np.where(has_events, decrease, -np.inf)


def every_split(column, categorical, least=1):
    """Whether each cell goes left, for each split that leaves ``least`` cells on both sides."""
    if categorical:
        levels = list(dict.fromkeys(column))
        choices = np.array(list(product([False, True], repeat=len(levels))))
        sides = choices[: len(choices) // 2, [levels.index(x) for x in column]]
    else:
        gaps = np.isnan(column)
        sides = np.array([(column < x) | (gaps & too) for x in column for too in (False, True)])
    return sides[np.minimum(sides.sum(axis=1), (~sides).sum(axis=1)) >= least]


def as_leaf(node):
    return pt.Leaf(node.value, node.rows, node.weight)


def with_children(node, left, right):
    return pt.Branch(node.split, left, right, node.value, node.rows, node.weight, node.gain)


def keeping(node, keeps, depth=0):
    """The subtree without the branches that ``keeps(node, depth)`` refuses."""
    if isinstance(node, pt.Leaf) or not keeps(node, depth):
        return as_leaf(node)
    children = (keeping(child, keeps, depth + 1) for child in (node.left, node.right))
    return with_children(node, *children)


def prunings(node):
    """Every subtree with the same root."""
    below = [] if isinstance(node, pt.Leaf) else product(prunings(node.left), prunings(node.right))
    return [as_leaf(node), *(with_children(node, *children) for children in below)]


def leaves(root):
    return [root] if isinstance(root, pt.Leaf) else leaves(root.left) + leaves(root.right)
