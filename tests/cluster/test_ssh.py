"""Starting proxies over a real ssh."""

import os
import shutil

import pytest

from harness.cluster import started
from harness.mpi import Mpi
from harness.site import Site, python, sh

# Every rank publishes its host, and after the barrier prints that of the next.
RING = """
pmi_init()
pmi(f"put key=host{rank} value={os.uname().nodename}")
pmi("barrier_in")
print(pmi(f"get key=host{(rank + 1) % int(os.environ['PMI_SIZE'])}").split(b"value=")[1].decode().strip())
pmi("finalize")
"""


def logging_ssh(site, refuse=""):
    """An ssh that notes who logs in to whom, and fails on the hosts that match the pattern `refuse`."""
    script = f"""#!/bin/sh
echo "$(hostname) $2" >> {site.folder}/logins
case $(hostname) in {refuse or "none"}) echo "Permission denied" >&2; exit 255;; esac
exec ssh "$@"
"""
    return site.script("logging-ssh", script)


def logins(site):
    return sorted(tuple(line.split()) for line in (site.folder / "logins").read_text().splitlines())


def test_ranks_run_where_they_were_placed_and_the_local_host_needs_no_login(head):
    options = ["-launcher-exec", logging_ssh(head), "-hosts", "n1:2,head,root@n3", "-l"]
    lines = head.run(*options, *python(RING)).stdout.splitlines()
    assert sorted(lines) == ["[0] n1", "[1] head", "[2] n3", "[3] n1"]
    assert logins(head) == [("head", "n1"), ("head", "root@n3")]


def test_proxies_start_proxies(head):
    options = ["-launcher-exec", logging_ssh(head), "-hosts", "n[1-4]"]
    done = head.run(*options, *python(RING), env={"OBELIA_FAN_OUT": 2})
    assert sorted(done.stdout.split()) == ["n1", "n2", "n3", "n4"]
    assert logins(head) == [("head", "n1"), ("head", "n3"), ("n1", "n2"), ("n3", "n4")]


def test_a_job_starts_where_nodes_may_not_log_in_to_each_other(head):
    options = ["-launcher-exec", logging_ssh(head, refuse="n[2-9]"), "-hosts", "n[1-4]"]
    done = head.run(*options, *python(RING), env={"OBELIA_FAN_OUT": 1})
    assert (sorted(done.stdout.split()), done.stderr) == (["n1", "n2", "n3", "n4"], "")
    assert logins(head) == [("head", "n1"), ("head", "n3"), ("head", "n4"), ("n1", "n2"), ("n2", "n3")]


@pytest.mark.soak
def test_64_hosts_start_through_a_tree(obelia, tmp_path):
    with started(64) as cluster:
        head = Site(obelia, tmp_path, cluster)
        options = ["-launcher-exec", logging_ssh(head), "-hosts", "n[1-64]"]
        done = head.run(*options, "hostname", env={"OBELIA_LOGIN_SECONDS": 300})
    assert sorted(done.stdout.split()) == sorted(f"n{host}" for host in range(1, 65))
    assert [source == "head" for source, _ in logins(head)] == [True] * 32 + [False] * 32


def test_a_chatty_login_changes_nothing(head):
    chatter = "echo Welcome; head -c 300000 /dev/urandom; echo quota exceeded >&2; printf prompt"
    chatty = head.script("chatty-ssh", f'#!/bin/sh\nexec ssh "$1" "$2" "{chatter}; $3"\n')
    done = head.run("-launcher-exec", chatty, "-hosts", "n1,n2", "hostname")
    assert (sorted(done.stdout.split()), done.stderr) == (["n1", "n2"], "")


def test_an_installation_path_is_text_to_the_remote_shell(head):
    prefix = head.folder / "it's $(here) ; too"
    shutil.copytree(head.mpi.prefix / "bin", prefix / "bin", symlinks=True)
    moved = Site(Mpi(prefix, head.folder), head.folder, head.cluster)
    assert moved.run("-hosts", "n1", "hostname").stdout == "n1\n"


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["-hosts", "n1,nowhere"], ["on nowhere: ssh exited with status 255", "Could not resolve"]),
        (["-hosts", "n1,nobody@n2"], ["on n2: ssh exited"]),
        (["-hosts", "n1", "--prefix", "/no/where"], ["on n1: ssh exited", "/no/where/bin/obelia-proxy"]),
        (["-hosts", "n1", "-launcher-exec", "/no/ssh"], ["on n1: cannot run /no/ssh"]),
    ],
)
def test_a_host_that_cannot_be_reached_is_named_with_the_cause(head, options, words):
    said = head.run(*options, "sleep", 600, status=255).stderr
    assert said.count("mpiexec:") == 1 and all(word in said for word in words)


def test_a_login_that_hangs_is_given_up(head):
    with head.cluster.cut("n2"):
        done = head.run("-hosts", "n2", "true", env={"OBELIA_LOGIN_SECONDS": 1}, status=255)
    assert done.stderr.startswith("mpiexec: cannot start a proxy on n2")


def test_a_proxy_of_another_version_is_refused(head):
    os.mkdir(head.folder / "bin")
    head.script("bin/obelia-proxy", "#!/bin/sh\nprintf '\\0obelia-proxy 99.0.0\\n'\nexec cat\n")
    done = head.run("--prefix", head.folder, "-hosts", "n1", "true", status=255)
    assert "on n1: its proxy is of Obelia 99.0.0" in done.stderr


def test_a_spawned_job_may_bring_in_a_new_host(head):
    request = "mcmd=spawn|nprocs=2|execname=hostname|totspawns=1|spawnssofar=1|argcnt=0|preput_num=0|"
    request += "info_num=1|info_key_0=host|info_val_0=n3|endcmd"
    script = f"""
say() {{ echo "$1" | tr '|' '\\n' >&$PMI_FD; read -r reply <&$PMI_FD; }}
say "cmd=init pmi_version=1 pmi_subversion=1"; say "{request}"; say cmd=finalize
"""
    assert head.run("-hosts", "n1", *sh(script)).stdout == "n3\nn3\n"


def test_a_dry_run_shows_the_logins_and_makes_none(head):
    done = head.run("--dry-run", "-launcher-exec", logging_ssh(head), "-hosts", "n1,n2", "true")
    assert f"logging-ssh -x n2 {head.mpi.prefix}/bin/obelia-proxy\n" in done.stdout
    assert not (head.folder / "logins").exists()
