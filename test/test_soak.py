"""The soak runs, and notices a server that nobody keeps."""

import pytest

from tools import soak


def test_a_short_soak_survives_its_crashes_and_the_failover(installation):
    """It stops short of the limit, so the machine's speed does not matter."""
    settings = {"pg_upkeep.scheduler_naptime": "20ms"}
    figures = soak.soak(installation, ids=180_000_000, rate=100e6, lives=3, settings=settings)
    assert figures["last XID"] > 180_000_000 and figures["commits"] > 0


def test_the_soak_fails_without_the_scheduler(installation):
    settings = {"pg_upkeep.scheduler": "off"}
    with pytest.raises(soak.Failure, match="reached one of the limits"):
        soak.soak(installation, ids=600_000_000, rate=1000e6, lives=2, settings=settings)
