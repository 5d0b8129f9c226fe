import pytest

pytest.register_assert_rewrite("tests.simulation.checkers", "tests.simulation.tasks.checkers")
