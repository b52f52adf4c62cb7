from pathlib import Path

import pytest

from harness.mpi import Mpi
from harness.site import Site


@pytest.fixture
def local(obelia: Mpi, tmp_path: Path) -> Site:
    return Site(obelia, tmp_path)


@pytest.fixture(params=["local", "ssh"])
def site(request: pytest.FixtureRequest, local: Site) -> Site:
    """This machine, and then two ssh hosts of which the first starts the second."""
    if request.param == "local":
        return local
    cluster = request.getfixturevalue("cluster")
    return Site(local.mpi, local.folder, cluster, ["-hosts", "n1,n2"], {"OBELIA_FAN_OUT": 1})
