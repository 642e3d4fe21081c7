"""From where the folds stopped, to the rounds and the learning rate of the model itself.

What a model has learnt depends mostly on its *distance*: its rounds times its learning rate. So the
folds find the best distance in a few large steps, and the model covers it in many small ones.
"""

import math
from typing import NamedTuple

USUAL_RATE = 0.1  # where no folds choose it, and the highest that they do choose
_LOWEST_RATE = 0.02
_SEARCH_RATE = 0.2
_LONGEST_DISTANCE = 150.0
_FURTHER_ON_ALL_ROWS = 1.3  # since more rows bear more fitting than a fold's did

# Smaller steps are more accurate, and a larger table gains more from them.
_ROWS_A_ROUND = 40
_FEWEST_USUAL_ROUNDS = 300
_MOST_USUAL_ROUNDS = 1000


class Schedule(NamedTuple):
    rounds: int
    learning_rate: float


def most_rounds(learning_rate: float) -> int:
    """Where early stopping gives up: at 1,500 rounds, or more at a rate below the usual one."""
    return math.ceil(_LONGEST_DISTANCE / min(learning_rate, USUAL_RATE))


def search_schedule(rounds: int | None, learning_rate: float | None) -> Schedule:
    """The rate at which the folds search, and their most rounds, given what the user fixed."""
    model_rate = learning_rate or USUAL_RATE
    distance = (rounds or most_rounds(model_rate)) * model_rate / _FURTHER_ON_ALL_ROWS
    search_rate = max(model_rate, _SEARCH_RATE)
    return Schedule(math.ceil(distance / search_rate) + 1, search_rate)  # see _steps_to_trust


def final_schedule(
    best: Schedule, n_rows: int, rounds: int | None, learning_rate: float | None
) -> Schedule:
    """The model's schedule, from the folds' best. A user's rate is kept, and rounds capped."""
    distance = _steps_to_trust(best.rounds) * best.learning_rate * _FURTHER_ON_ALL_ROWS
    if learning_rate is None:
        usual_rounds = _clipped(n_rows / _ROWS_A_ROUND, _FEWEST_USUAL_ROUNDS, _MOST_USUAL_ROUNDS)
        rate = distance / min(usual_rounds, rounds or math.inf)
        learning_rate = round(_clipped(rate, _LOWEST_RATE, USUAL_RATE), 3)
    limit = rounds or most_rounds(learning_rate)
    return Schedule(min(round(distance / learning_rate), limit), learning_rate)


def _steps_to_trust(best_round: int) -> float:
    """One step short of the best round, which may overshoot and be lucky. One step gives a half."""
    return 0.5 if best_round == 1 else max(best_round - 1, 0)


def _clipped(x: float, least: float, most: float) -> float:
    return min(max(x, least), most)
