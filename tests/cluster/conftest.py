from pathlib import Path

import pytest

from harness.cluster import Cluster
from harness.mpi import Mpi
from harness.site import Site


@pytest.fixture
def head(obelia: Mpi, cluster: Cluster, tmp_path: Path) -> Site:
    """The cluster's login host."""
    return Site(obelia, tmp_path, cluster)
