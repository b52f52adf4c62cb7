"""One-sided communication."""

import pytest


@pytest.mark.parametrize("ranks", [1, 2, 5])
def test_every_kind_of_window_under_every_kind_of_epoch(mpirun, ranks):
    mpirun("windows.c", ranks)
