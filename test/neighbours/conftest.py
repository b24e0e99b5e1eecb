import pytest

pytest.register_assert_rewrite("neighbours.kit")
