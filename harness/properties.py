"""Hypothesis's settings for cheap properties. Each run tries the same examples."""

from hypothesis import HealthCheck, settings

seeded = settings(
    max_examples=300,
    deadline=None,
    derandomize=True,
    database=None,
    suppress_health_check=list(HealthCheck),
)
