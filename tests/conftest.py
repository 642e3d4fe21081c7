from pathlib import Path

import pandas as pd
import pytest


@pytest.fixture
def penguins():
    return pd.read_csv(Path(__file__).parents[1] / "examples" / "penguins.csv")
