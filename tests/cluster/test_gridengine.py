"""Inside a parallel environment of a real Grid Engine."""

import hashlib
import random

from harness import job
from harness.site import Site


def test_ranks_fill_the_granted_slots_as_tasks_of_the_job(obelia, gridengine, tmp_path):
    data = random.Random(3).randbytes(500_000)
    (tmp_path / "data").write_bytes(data)
    script = f"""#!/bin/sh
set -e
awk '{{ while ($2--) print $1 }}' "$PE_HOSTFILE" > granted
{obelia.mpiexec} -v sh -c 'hostname; [ "$JOB_ID" ]' > hosts 2> trace
{obelia.mpiexec} --stdin 5 sh -c '[ $PMI_RANK != 5 ] || cat' < data | md5sum > sum
"""
    path = Site(obelia, tmp_path).script("job.sh", script)
    job.run("qsub", "-sync", "y", "-cwd", "-pe", "mpi", 6, path, on=gridengine, cwd=tmp_path)
    granted, hosts = ((tmp_path / name).read_text().split() for name in ("granted", "hosts"))
    assert sorted(hosts) == sorted(granted) and len(hosts) == 6
    assert (tmp_path / "trace").read_text().count("qrsh -inherit") == len(set(hosts)) - 1
    assert (tmp_path / "sum").read_text().split()[0] == hashlib.md5(data).hexdigest()
