import attrs
import pandas as pd
import polars as pl
import pytest

import puretree as pt
from puretree import Branch, IsMissing, Leaf, Subset, Threshold
from tests.staircase import staircase

TOWNS = pt.Feature("town", "category", ["a", "b", "c"])
SHAPE = attrs.evolve(staircase(1), features=[pt.Feature("age"), TOWNS])


def printed(root):
    return [str(rule).split(" then ")[0] for rule in pt.rules(pt.with_root(SHAPE, root))]


def test_bounds_merge_and_redundant_ones_go():
    inner = Branch(Threshold("age", 18), Leaf(1), Leaf(2))
    root = Branch(IsMissing("age"), Leaf(0), Branch(Threshold("age", 65), inner, Leaf(3)))
    assert printed(root) == [
        "if age is missing",
        "if age < 18",
        "if 18 <= age < 65",
        "if age >= 65",
    ]


def test_levels_merge():
    left = Branch(Subset("town", {"a"}), Leaf(1), Leaf(2))
    right = Branch(Subset("town", {"c"}, True), Leaf(3), Leaf(4))
    assert printed(Branch(Subset("town", {"a", "b"}), left, right)) == [
        "if town = 'a'",
        "if town = 'b'",
        "if town = 'c' or missing",
        "if town not in {'a', 'b', 'c'}",
    ]


def test_or_is_bracketed_and_a_dead_end_says_so():
    dead = Branch(Threshold("age", 9), Leaf(1), Leaf(2))
    towns = Branch(Subset("town", {"a"}), Leaf(3), Leaf(4))
    assert printed(Branch(Threshold("age", 5), dead, towns))[1:3] == [
        "if age is impossible",
        "if (age >= 5 or missing) and town = 'a'",
    ]
    assert printed(Leaf(1.5, 2)) == ["always 1.5 (2 rows)"]


def test_a_row_in_any_form_gets_its_rule(penguins):
    tree = pt.grow(pt.classification(penguins, "species"))
    X, by_leaf = penguins.drop(columns="species"), {rule.leaf: rule for rule in pt.rules(tree)}
    for i in (0, 3, 200, 340):
        one = X.iloc[[i]]
        forms = [one, X.iloc[i], X.iloc[i].to_dict(), one.to_dict("list"), one.to_dict("records")]
        forms += [X.iloc[i].tolist(), one.to_numpy(), one.to_numpy()[0], pl.from_pandas(one)]
        assert {pt.explain(tree, row) for row in forms} == {by_leaf[pt.apply(tree, one)[0]]}
        assert pt.explain(tree, one).prediction == pt.predict(tree, one)[0]


def test_several_rows_are_refused():
    with pytest.raises(ValueError, match="2 rows"):
        pt.explain(SHAPE, pd.DataFrame({"age": [1, 2], "town": ["a", "b"]}))


def test_a_path_of_a_thousand_splits_is_one_condition():
    tree = staircase(1200)
    assert {len(rule.conditions) for rule in pt.rules(tree)} == {1}
    assert str(pt.explain(tree, [1100])) == "if 1099.5 <= x0 < 1100.5 then 0 (1 row)"


GRADES = ["poor", "fair", "good", "fine", "best"]


def graded(root):
    grade = pt.Feature("grade", "category", GRADES, ordered=True)
    return pt.with_root(attrs.evolve(staircase(1), features=[grade]), root)


def test_ordered_levels_print_as_comparisons():
    def cut(count, left, right):
        return Branch(Subset("grade", GRADES[:count]), left, right)

    tree = graded(cut(2, cut(1, Leaf(1), Leaf(2)), cut(4, Leaf(3), Leaf(4))))
    assert [str(rule).split(" then ")[0] for rule in pt.rules(tree)] == [
        "if grade <= 'poor'",
        "if grade = 'fair'",
        "if 'fair' < grade <= 'fine'",
        "if grade > 'fine' or missing",
    ]
    assert "|-- grade <= 'fair':" in pt.to_text(tree)
    assert "`-- grade > 'fair' or missing:" in pt.to_text(tree)
    assert "grade <= 'fair'" in pt.to_dot(tree)
    assert ">≤ fair<" in pt.to_svg(tree) and ">&gt; fair<" in pt.to_svg(tree)


def test_a_subset_that_is_no_stretch_of_the_order_is_listed_in_it():
    tree = graded(Branch(Subset("grade", {"best", "poor"}), Leaf(1), Leaf(2)))
    assert [str(rule.conditions[0]) for rule in pt.rules(tree)] == [
        "grade in {'poor', 'best'}",
        "'poor' < grade <= 'fine' or missing",
    ]
