"""``progress=`` on everything long."""

import io
from functools import partial

import pytest
from tqdm import tqdm

import puretree as pt
from tests.toys import dataset

DATA = dataset(50, classes=2)
stump = partial(pt.grow, max_depth=1)
LONG = {
    "bag": partial(pt.bag, DATA, learner=stump, size=3),
    "random_forest": partial(pt.random_forest, DATA, size=3),
    "out_of_bag": lambda **options: pt.out_of_bag(pt.bag(DATA, size=3), DATA, **options),
    "adaboost": partial(pt.adaboost, DATA, rounds=3),
    "gradient_boost": partial(pt.gradient_boost, DATA, rounds=3),
    "stack": partial(pt.stack, DATA, [stump] * 3, k=2),
    "cross_validate": partial(pt.cross_validate, DATA, stump, k=3),
    "best_alpha": partial(pt.best_alpha, DATA, k=3),
    "bias_variance": partial(pt.bias_variance, stump, lambda seed: DATA, DATA, sets=3, sizes=[1]),
}


@pytest.mark.parametrize("name", LONG)
def test_tqdm_ends_at_a_hundred_percent_and_changes_nothing(name, monkeypatch):
    monkeypatch.setattr(tqdm, "monitor_interval", 0)  # its thread would outlive the test
    screen = io.StringIO()
    assert LONG[name](progress=partial(tqdm, file=screen)) == LONG[name]()
    last = screen.getvalue().split("\r")[-1]
    assert "100%" in last and "3/3" in last and last.endswith("\n")
    with pytest.raises(TypeError, match="progress=True"):
        LONG[name](progress=True)


@pytest.mark.parametrize("fit", [partial(pt.bag, size=3), partial(pt.adaboost, rounds=3)])
def test_a_step_is_counted_once_its_work_is_done(fit):
    events = []

    def progress(steps):
        for step in steps:
            yield step
            events.append("counted")

    fit(DATA, learner=lambda data, seed: events.append("grown") or stump(data), progress=progress)
    assert events == ["grown", "counted"] * 3
