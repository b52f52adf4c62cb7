"""What whole-program tests are made of. `conftest.py` turns it into fixtures."""

import pytest

pytest.register_assert_rewrite("harness.job", "harness.mpi", "harness.cluster")
