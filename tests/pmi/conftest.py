"""Programs for the PMI tests, built on other people's libraries and on ours."""

import functools
from pathlib import Path

import pytest

from harness import job
from harness.needs import need

HERE = Path(__file__).parent

# What each peer needs to keep to loopback and not search for other networks. MPICH's other network module
# cannot name its ports.
PEER_SETTINGS = {
    "mpich": {"MPIR_CVAR_CH4_NETMOD": "ofi", "FI_PROVIDER": "tcp", "FI_TCP_IFACE": "lo"},
    "intel": {"I_MPI_OFI_PROVIDER": "tcp", "FI_TCP_IFACE": "lo"},
    "openmpi": {
        "OMPI_MCA_pml": "ob1",
        "OMPI_MCA_btl": "self,sm,tcp",
        "OMPI_MCA_osc": "sm",
        "OMPI_MCA_coll": "basic,inter,libnbc,self",
        "OMPI_MCA_btl_tcp_if_include": "lo",
        "OMPI_MCA_mpi_yield_when_idle": 1,
    },
}


@pytest.fixture(autouse=True)
def private_names(tmp_path, monkeypatch):
    monkeypatch.setenv("OBELIA_NAME_DIRECTORY", str(tmp_path / "names"))


@pytest.fixture(scope="session")
def foreign(peer):
    """Gives a program built on a peer, and the environment to run it in. On a cluster it uses the network."""

    def build(name, source, on=None):
        mpi = peer(name)
        env = {key: "eth0" if on and value == "lo" else value for key, value in PEER_SETTINGS[name].items()}
        if name == "intel":
            env |= {"I_MPI_ROOT": mpi.prefix, "FI_PROVIDER_PATH": mpi.lib}
        return mpi.compile(HERE / source, f"-Wl,-rpath,{mpi.lib}"), env

    return build


@pytest.fixture(scope="session")
def gcc(tmp_path_factory):
    @functools.cache
    def build(source, *flags):
        program = tmp_path_factory.mktemp("pmi") / Path(source).stem
        job.run("gcc", "-Wall", "-Werror", "-o", program, HERE / source, *flags)
        return program

    return build


@pytest.fixture(scope="session")
def on_our_library(gcc, obelia):
    """Builds pmi1.c on libpmi, or pmi2.c on libpmi2."""
    paths = [f"-I{obelia.prefix}/include", f"-L{obelia.lib}", f"-Wl,-rpath,{obelia.lib}"]
    return lambda version: gcc(f"pmi{version}.c", *paths, "-lpmi" if version == 1 else "-lpmi2")


@pytest.fixture(scope="session")
def on_slurms_library(gcc):
    need(Path("/usr/include/slurm/pmi2.h").exists(), "the package libpmi2-0-dev")
    return gcc("pmi2.c", "-I/usr/include/slurm", "-lpmi2")
