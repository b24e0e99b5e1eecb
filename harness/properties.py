"""Hypothesis's settings for properties that are cheap to try, with the same examples in each run."""

from hypothesis import HealthCheck, settings

seeded = settings(
    max_examples=300,
    deadline=None,
    derandomize=True,
    database=None,
    suppress_health_check=list(HealthCheck),
)
