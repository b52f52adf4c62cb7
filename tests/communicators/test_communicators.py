"""Groups, communicators and topologies. The C programs check themselves."""

import pytest


def test_groups_agree_with_plain_lists(obelia, request):
    obelia.run("-n", 7, obelia.compile(request.path.parent / "groups.c"))


@pytest.mark.parametrize("ranks", [1, 2, 5])
def test_intracommunicators(mpirun, layout, ranks):
    mpirun("intra.c", ranks, min(layout.nodes, ranks))


@pytest.mark.parametrize("ranks", [2, 5])
def test_intercommunicators(mpirun, ranks):
    mpirun("inter.c", ranks)


def test_topologies(mpirun):
    mpirun("topologies.c", 7)


def test_a_hundred_thousand_communicators_live_at_once(mpirun):
    mpirun("many.c", 2)


def test_threads_make_communicators_in_any_order(mpirun):
    mpirun("threads.c", 3, 20)


@pytest.mark.soak
def test_threads_make_communicators_two_hundred_runs_in_a_row(mpirun):
    for _ in range(200):
        mpirun("threads.c", 3, 20)
