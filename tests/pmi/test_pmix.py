"""When the proxy serves PMIx, and what happens to Open MPI programs when it does not."""

from pathlib import Path

import pytest

HIDDEN = ["sh", "-c", 'exec "$0" 2']


def test_a_hidden_program_stops_and_names_the_option(obelia, foreign):
    program, env = foreign("openmpi", "world.c")
    result = obelia.run("-n", 2, *HIDDEN, program, env=env, status=None)
    assert result.returncode not in (0, 99)
    assert "--pmi pmix" in result.stderr


def test_a_hidden_program_runs_with_the_option(obelia, foreign):
    program, env = foreign("openmpi", "world.c")
    assert obelia.run("--pmi", "pmix", "-n", 2, *HIDDEN, program, env=env).stdout == "2 2 Open\n"


def test_open_mpi_is_found_behind_another_library(obelia, foreign, peer, gcc):
    _, env = foreign("openmpi", "world.c")
    source = Path(__file__).with_name("world.c")
    library = peer("openmpi").compile(source, "-shared", "-fPIC", f"-Wl,-rpath,{peer('openmpi').lib}")
    assert obelia.run("-n", 2, gcc(library), 2, env=env).stdout == "2 2 Open\n"


def test_a_missing_libpmix_is_explained(obelia, foreign):
    program, env = foreign("openmpi", "world.c")
    result = obelia.run("-n", 2, program, 2, env={**env, "OBELIA_PMIX_LIBRARY": "libabsent.so"}, status=None)
    assert result.returncode != 0
    assert "libpmix2" in result.stderr


@pytest.mark.parametrize(("options", "loaded"), [([], False), (["--pmi", "pmix"], True)])
def test_other_jobs_do_not_load_libpmix(obelia, options, loaded):
    maps = obelia.run(*options, "-n", 1, "sh", "-c", 'cat "/proc/$PPID/maps"').stdout
    assert str(obelia.prefix.resolve()) in maps
    assert ("libpmix" in maps) == loaded


def test_a_rank_that_leaves_unfinalized_ends_the_job(obelia, foreign, layout, tmp_path):
    program, env = foreign("openmpi", "leave.c")
    env |= {"TMPDIR": tmp_path, "OMPI_MCA_btl_sm_backing_directory": tmp_path}
    result = obelia.run(*layout.options(2), program, "exit", env=env, status=None)
    assert result.returncode not in (0, 99)
    assert "rank 1" in result.stderr
    assert not list(tmp_path.iterdir())


def test_a_rank_that_never_initializes_ends_the_job(obelia, foreign, layout):
    program, env = foreign("openmpi", "world.c")
    script = 'test "$PMIX_RANK" = 1 || exec "$0" 2'
    result = obelia.run(
        "--pmi", "pmix", *layout.options(2), "sh", "-c", script, program, env=env, status=None
    )
    assert result.returncode not in (0, 99)
    assert "rank 1" in result.stderr


def test_a_communicator_from_a_session(obelia, foreign, layout):
    program, env = foreign("openmpi", "session.c")
    assert obelia.run(*layout.options(3), program, env=env).stdout == "2\n"


def test_data_that_no_fence_collected_is_fetched(obelia, foreign):
    program, env = foreign("openmpi", "world.c")
    env |= {"OMPI_MCA_pmix_base_collect_data": 0}
    assert obelia.run("-launcher", "fork", "-hosts", "a,b", program, 2, env=env).stdout == "1 1 Open\n"
