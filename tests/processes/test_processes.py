"""Sessions, spawn, ports, names and join. The C programs check themselves."""

from pathlib import Path

import pytest

from harness import job

HERE = Path(__file__).parent


@pytest.mark.parametrize("when", ["before", "during", "around", "alone"])
def test_sessions_work_with_and_without_the_world(mpirun, when):
    mpirun("sessions.c", 4, when)


def test_spawned_jobs_talk_to_their_parents_and_spawn_in_turn(mpirun):
    lines = sorted(mpirun("spawn.c", 2).stdout.splitlines())
    assert lines == ["child of 1 done", "child of 2 done", "child of 2 done"]


def test_a_program_started_without_mpiexec_can_spawn(obelia):
    assert job.run(obelia.compile(HERE / "spawn.c")).stdout.splitlines() == ["child of 1 done"] * 3


def test_ranks_of_one_job_meet_by_name_and_by_socket(mpirun):
    mpirun("ports.c", 5)


def test_separate_jobs_meet_at_a_port_until_it_is_gone(obelia, layout):
    program = obelia.compile(HERE / "ports.c")
    with obelia.start(*layout.options(2), program, "serve", 3) as server:
        port = server.process.stdout.readline().strip()
        for _ in range(2):
            obelia.run(*layout.options(3), program, "call", 2, port)
        server.finish()
    obelia.run("-n", 2, program, "refused", port)
