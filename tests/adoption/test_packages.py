"""Each way to install runs four ranks, for a user who is not root and cannot see the checkout."""

import os
import shutil
import sys
import tempfile
from pathlib import Path

import pytest

from harness import job
from harness.needs import CACHE, PREFIX, REPOSITORY, need

MPI4PY = "from mpi4py import MPI; assert MPI.COMM_WORLD.allreduce(1) == 4 and 'Obelia' in MPI.Get_library_version()"


@pytest.fixture(scope="module")
def packages(tmp_path_factory):
    folder = tmp_path_factory.mktemp("packages")
    job.build(sys.executable, REPOSITORY / "package/packages.py", folder)
    return lambda pattern: next(folder.glob(pattern))


@pytest.fixture
def home():
    """A folder that anybody may use, with a program's source in it."""
    need(os.geteuid() == 0, "root, to become another user")
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        os.chmod(folder, 0o777)
        shutil.copy(Path(__file__).parent / "project/sum.c", folder)
        yield Path(folder)


def as_stranger(home, script, *, has_hwloc=False):
    """Runs a script as nobody, with the checkout and perhaps the system's hwloc out of reach."""
    hide = [f"mount -t tmpfs none '{folder}'" for folder in (PREFIX, REPOSITORY)]
    if not has_hwloc:
        libraries = {path.resolve() for path in Path("/usr/lib").glob("*/libhwloc.so.*")}
        hide += [f"mount --bind /dev/null {library}" for library in libraries]
    become = 'exec setpriv --reuid=65534 --regid=65534 --clear-groups sh -ec "$0"'
    env = {"HOME": home, "PATH": "/usr/sbin:/usr/bin:/sbin:/bin", "TMPDIR": None}
    return job.run(
        "unshare", "--mount", "sh", "-ec", "\n".join([*hide, become]), script, env=env, cwd=home
    ).stdout


def four_ranks(folder, suffix=""):
    return f"{folder}/mpicc{suffix} sum.c && {folder}/mpiexec{suffix} -n 4 -bind-to core ./a.out"


def virtual_environment(home, *requirements):
    job.run("/usr/bin/python3", "-m", "venv", "--without-pip", home / "venv")
    pip = [CACHE / "tools/bin/pip", "--python", home / "venv/bin/python", "install", "--no-cache-dir"]
    job.build(*pip, *requirements)


def test_the_tarball_works_after_it_is_moved_and_across_hosts(packages, home, cluster):
    job.run("tar", "-xf", packages("*.tar.gz"), cwd=home)
    moved = next(home.glob("obelia-*")).rename(home / "moved here")
    as_stranger(home, four_ranks("'moved here/bin'"))
    job.run(moved / "bin/mpiexec", "-hosts", "n1:2,n2,n3", "./a.out", on=cluster, cwd=home)


def test_the_deb_works_and_takes_no_name_of_another_mpi(packages, home):
    root = home / "root"
    job.run("dpkg-deb", "--extract", packages("*.deb"), root)
    files = [path.relative_to(root) for path in root.rglob("*") if not path.is_dir()]
    assert all("obelia" in str(path) and (root / path).exists() for path in files)
    as_stranger(home, four_ranks("root/usr/bin", ".obelia"), has_hwloc=True)


def test_the_wheel_and_mpi4py_are_all_that_python_needs(packages, home):
    virtual_environment(home, packages("*.whl"), "mpi4py")
    as_stranger(home, f'. venv/bin/activate; mpirun -n 4 python -c "{MPI4PY}"; {four_ranks("venv/bin")}')
    # Debian's programs ask for the library by this name.
    as_stranger(home, "cc sum.c -Ivenv/include -Lvenv/lib -lmpi -Wl,--no-as-needed venv/lib/libmpich.so.12")
    as_stranger(home, "LD_LIBRARY_PATH=venv/lib venv/bin/mpiexec -n 4 ./a.out")


# From the checkout pip reuses the build. From git it makes its own.
@pytest.mark.parametrize(
    "source",
    [REPOSITORY, pytest.param(f"git+file://{REPOSITORY}", marks=pytest.mark.soak)],
    ids=["checkout", "git"],
)
def test_pip_builds_the_whole_stack(home, source):
    virtual_environment(home, source)
    as_stranger(home, four_ranks("venv/bin"))


@pytest.mark.soak
def test_cargo_installs_mpiexec_and_the_proxy(home):
    source = ["--git", f"file://{REPOSITORY}", "obelia-launcher"]
    job.build("cargo", "install", "--debug", "--root", home, *source)
    ranks = as_stranger(home, "bin/mpiexec -launcher fork -hosts a:2,b:2 printenv PMI_RANK", has_hwloc=True)
    assert sorted(ranks.split()) == ["0", "1", "2", "3"]
