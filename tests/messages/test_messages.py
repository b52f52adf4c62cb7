"""Point-to-point messages. The C programs check themselves, and say at their top what they cover."""

import pytest

from harness.needs import need_program


@pytest.mark.parametrize("ranks", [1, 3])
@pytest.mark.parametrize("program", ["modes", "requests", "partitioned", "bad_arguments", "threads"])
def test_the_standard_holds(mpirun, program, ranks):
    mpirun(f"{program}.c", ranks)


def test_buffered_sends_stay_within_the_attached_room(mpirun):
    mpirun("buffered.c", 3)


@pytest.mark.parametrize("ranks", range(1, 10))
def test_matching_agrees_with_a_plain_list(mpirun, ranks):
    mpirun("matching.c", ranks, ranks, 15)


@pytest.mark.soak
@pytest.mark.parametrize("ranks", range(1, 10))
def test_matching_agrees_with_a_plain_list_at_length(mpirun, ranks):
    mpirun("matching.c", ranks, 100 + ranks, 1000, timeout=600)


def test_matching_is_the_same_when_no_payload_may_wait(mpirun):
    mpirun("matching.c", 4, 10, 15, env={"OBELIA_UNEXPECTED_BYTES": 0})


def test_a_message_of_five_gibibytes_arrives(mpirun):
    mpirun("huge.c", 2, timeout=300)


def test_a_million_unexpected_messages_are_matched(mpirun):
    assert "matched 1000000 messages" in mpirun("unexpected.c", 2, 1_000_000, timeout=300).stdout


def test_a_fatal_error_names_the_rank_the_call_and_the_argument(mpirun):
    job = mpirun("bad_arguments.c", 2, "fatal", status=None)
    assert job.returncode != 0
    assert all(words in job.stderr for words in ("rank 1", "MPI_Send", "dest is 2, but ranks go from 0 to 1"))


@pytest.mark.parametrize("program", ["requests.c", "../communicators/inter.c"])
def test_valgrind_finds_nothing(obelia, request, program):
    options = ["-q", "--error-exitcode=9", "--leak-check=full", "--errors-for-leak-kinds=definite"]
    obelia.run("-n", 2, need_program("valgrind"), *options, obelia.compile(request.path.parent / program))
