"""Programs of other MPIs under our mpiexec."""

import pytest

from harness import job
from harness.needs import cached

NAMES = {"mpich": "MPICH", "intel": "Intel", "openmpi": "Open"}


@pytest.mark.parametrize("name", NAMES)
def test_on_one_host(obelia, foreign, name):
    program, env = foreign(name, "world.c")
    assert obelia.run("-n", 3, program, 3, env=env).stdout == f"3 3 3 {NAMES[name]}\n"


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize(("hosts", "sharing"), [("n1,n2", "2 1 2"), ("n1,n2:2,n3", "1 2 2 1")])
def test_across_hosts(obelia, foreign, cluster, name, hosts, sharing):
    program, env = foreign(name, "world.c", on=cluster)
    size = len(sharing.split())
    result = obelia.run("-hosts", hosts, "-n", size, program, size, env=env, on=cluster)
    assert result.stdout.endswith(f"{sharing} {NAMES[name]}\n")


def test_debians_mpich_4(obelia, peer, gcc):
    [library] = cached("debian/usr/lib").glob("*/libmpich.so.12")
    paths = f"-Wl,--disable-new-dtags,-rpath,{library.parent}"
    program = gcc("world.c", f"-I{peer('mpich').prefix}/include", library, paths)
    assert obelia.run("-n", 3, program, 3, env={"UCX_TLS": "self,sm"}).stdout == "3 3 3 MPICH\n"


def test_slurms_libpmi2(obelia, on_slurms_library, layout):
    result = obelia.run(*layout.options(3), on_slurms_library, 3, "obelia")
    mapping = "(vector,(0,1,3))" if layout.nodes == 1 else "(vector,(0,3,1))"
    assert sorted(result.stdout.splitlines()) == [mapping, "from the parent"]


def test_slurms_libpmi2_across_hosts(obelia, on_slurms_library, cluster):
    result = obelia.run("-hosts", "n1:2,n2,n3", on_slurms_library, 4, on=cluster)
    assert result.stdout == "(vector,(0,1,2),(1,2,1))\n"


@pytest.mark.parametrize("name", NAMES)
def test_abort_gives_its_status(obelia, foreign, name):
    program, env = foreign(name, "leave.c")
    assert "rank 1" in obelia.run("-n", 2, program, "abort", env=env, status=7).stderr


@pytest.mark.parametrize("name", ["mpich", "openmpi"])
@pytest.mark.parametrize(("form", "appnums"), [("one", 0), ("multiple", 2)])
def test_spawn_and_names(obelia, foreign, name, form, appnums):
    program, env = foreign(name, "spawn.c")
    nodes = ["-launcher", "fork", "-hosts", "a,b,c"] if form == "multiple" else []
    assert obelia.run(*nodes, "-n", 2, program, form, env=env).stdout == f"appnums add up to {appnums}\n"


def test_open_mpi_spawns_on_the_systems_libpmix(obelia, foreign):
    program, env = foreign("openmpi", "spawn.c")
    result = obelia.run("--pmi", "pmix", "-launcher", "fork", "-hosts", "a,b", "env", program, "one", env=env)
    assert result.stdout == "appnums add up to 0\n"


def test_an_mpich_singleton_spawns_through_our_mpiexec(obelia, foreign):
    program, env = foreign("mpich", "spawn.c")
    result = job.run(program, "one", env={**env, "PATH": obelia.mpiexec.parent})
    assert result.stdout == "appnums add up to 0\n"


def test_mpich_over_a_pmi_port(obelia, foreign, layout):
    program, env = foreign("mpich", "world.c")
    script = 'test -n "$PMI_PORT" && test -z "$PMI_FD" && exec "$0" 3'
    assert "MPICH" in obelia.run("-pmi-port", *layout.options(3), "sh", "-c", script, program, env=env).stdout
