"""Build systems and shells find Obelia once its `bin` is in PATH, with no special flags."""

import os
import shutil
from pathlib import Path

import pytest

from harness import job
from harness.needs import REPOSITORY, need, need_program

PROJECT = Path(__file__).parent / "project"


@pytest.fixture
def shell(obelia, tmp_path):
    def run(script, **options):
        env = {
            "PATH": f"{obelia.prefix}/bin:{os.environ['PATH']}",
            "PREFIX": obelia.prefix,
            "PROJECT": PROJECT,
        }
        return job.run("bash", "-ec", script, env=env, cwd=tmp_path, **options).stdout

    return run


def test_cmake_finds_all_three_languages_and_mpiexec(shell):
    need_program("cmake")
    assert "0 tests failed out of 3" in shell('cmake "$PROJECT" && make && ctest --output-on-failure')


def test_meson_finds_all_three_languages(shell):
    need_program("meson")
    # Left to choose the compilers, it would start the server of any compiler cache that it finds.
    assert shell('CC=cc CXX=c++ meson setup . "$PROJECT" && meson test --print-errorlogs').count(" OK ") == 3


@pytest.mark.parametrize(
    "build",
    [
        'cc "$PROJECT/sum.c" $(PKG_CONFIG_PATH=$PREFIX/lib/pkgconfig pkg-config --cflags --libs mpi)',
        'eval "$(mpicc -show "$PROJECT/sum.c")"',
    ],
    ids=["pkg-config", "show"],
)
def test_printed_flags_build_a_program(shell, build):
    shell(f"{build} && mpiexec -n 4 ./a.out")


@pytest.mark.soak
def test_rsmpi_builds_and_runs(obelia, tmp_path):
    shutil.copytree(Path(__file__).parent / "rsmpi", tmp_path, dirs_exist_ok=True)
    path = f"{obelia.prefix}/bin:{os.environ['PATH']}"
    job.build("cargo", "build", "--target-dir", ".", cwd=tmp_path, env={**os.environ, "PATH": path})
    obelia.run_prebuilt("-n", 4, tmp_path / "debug/sum")


def test_the_module_file_puts_the_tree_in_the_paths(obelia):
    start = Path("/usr/share/modules/init/bash")
    need(start.exists(), "Environment Modules")
    load = f". {start}; module use {obelia.prefix}/share/modulefiles; module load obelia"
    found = job.run("bash", "-c", f"{load}; command -v mpiexec; pkg-config --variable=prefix obelia").stdout
    assert [Path(line).resolve() for line in found.splitlines()] == [obelia.mpiexec, obelia.prefix]


@pytest.mark.parametrize(
    ("words", "offered"),
    [("-bin -n", ["-bind-to"]), ("--dry x", ["--dry-run"]), ("so -map-by", ["socket"]), ("./ -l", [])],
)
def test_bash_completes_options_and_values(shell, words, offered):
    source = '. "$PREFIX/share/bash-completion/completions/mpiexec"'
    assert shell(f'{source}; _obelia_mpiexec mpiexec {words}; echo "${{COMPREPLY[@]}}"').split() == offered


def test_the_manual_pages_are_installed_and_well_formed(obelia):
    pages = [
        obelia.prefix / f"share/man/man{page.suffix[1]}" / page.name for page in REPOSITORY.glob("man/*")
    ]
    assert len(pages) >= 6
    assert job.run(need_program("mandoc"), "-T", "lint", *pages).stdout == ""
