"""MPI-IO, through the C interface."""

from pathlib import Path

import pytest

from harness.needs import cached


@pytest.mark.parametrize(
    "source", ["management.c", "forms.c", "atomic.c", "representations.c", "full_disk.c"]
)
def test_files(mpirun, tmp_path, source):
    mpirun(source, 3, tmp_path)


@pytest.mark.parametrize("ranks", [1, 2, 5])
def test_interleaved_views_follow_the_model(mpirun, tmp_path, ranks):
    mpirun("interleaved.c", ranks, tmp_path)


def test_parallel_hdf5_through_h5py(obelia, layout, tmp_path):
    program = [
        cached("hdf5/bin/python"),
        Path(__file__).with_name("hdf5_collective.py"),
        tmp_path / "check.h5",
    ]
    result = obelia.run_prebuilt(
        *layout.options(3), *program, env={"LD_PRELOAD": obelia.lib / "libmpi.so.12"}
    )
    assert result.stdout.startswith("hdf5 OK on Obelia")
