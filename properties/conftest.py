"""Hypothesis is seeded and quick by default. ``--hypothesis-profile=thorough`` searches afresh."""

from hypothesis import HealthCheck, settings

shared = {"deadline": None, "database": None, "suppress_health_check": list(HealthCheck)}
settings.register_profile("quick", max_examples=100, derandomize=True, **shared)
settings.register_profile("thorough", max_examples=1500, derandomize=False, **shared)


def pytest_configure(config):
    settings.load_profile(config.getoption("--hypothesis-profile") or "quick")
