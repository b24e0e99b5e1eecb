import pytest
from prefetch.scenario import Scenario


@pytest.fixture
def scenario(new_cluster):
    return Scenario(new_cluster)
