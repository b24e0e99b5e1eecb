import pytest

pytest.register_assert_rewrite("engine.kit", "engine.twins", "neighbours.kit")
