"""The proxy's PMI service, driven by our libraries and by hand."""

import pytest

from harness import job

INIT = r"cmd=init pmi_version=1 pmi_subversion=1\n"


def by_hand(script):
    """A rank in which `ask LINE` sends one PMI-1 request and prints the reply."""
    ask = 'ask() { echo "$1" >&"$PMI_FD"; read -r reply <&"$PMI_FD"; echo "$reply"; }'
    return [
        "bash",
        "-c",
        f"{ask}; ask 'cmd=init pmi_version=1 pmi_subversion=1' >/dev/null; {script}; ask cmd=finalize >/dev/null",
    ]


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize("options", [[], ["-pmi-port"]], ids=["descriptor", "port"])
def test_our_libraries(obelia, on_our_library, layout, version, options):
    result = obelia.run(*options, *layout.options(4), on_our_library(version), 4, "obelia")
    assert "from the parent" in result.stdout.splitlines()


@pytest.mark.parametrize(
    ("sent", "complaint"),
    [
        (r"printf 'GET / HTTP/1.0\n'", "is not a PMI message"),
        (r"printf 'cmd=barrier_in\n'", "without an 'init'"),
        (rf"printf '{INIT}cmd=dance\n'", "is not a PMI command"),
        (rf"printf '{INIT}cmd=put key=\xff\n'", "not UTF-8"),
        (r"printf 'cmd=%02000000d' 0", "longer than"),
    ],
)
def test_a_bad_message_ends_the_job_and_names_the_rank(obelia, layout, sent, complaint):
    script = f'if [ "$PMI_RANK" = 1 ]; then {sent} >&"$PMI_FD"; fi; sleep 600'
    result = obelia.run(*layout.options(2), "bash", "-c", script, status=None)
    assert result.returncode != 0
    assert "rank 1" in result.stderr
    assert complaint in result.stderr


def test_a_rank_that_reads_no_replies_does_not_stall_the_others(obelia):
    flood = f'if [ "$PMI_RANK" = 0 ]; then (printf "{INIT}"; yes cmd=get_maxes) >&"$PMI_FD"; fi'
    leave = 'sleep 0.3; echo cmd=abort exitcode=5 >&"$PMI_FD"; sleep 600'
    obelia.run("-n", 2, "bash", "-c", f"{flood}; {leave}", status=5)


def test_a_barrier_does_not_wait_for_a_rank_that_has_exited(obelia, layout):
    rank = by_hand('if [ "$PMI_RANK" = 0 ]; then ask cmd=barrier_in; fi')
    result = obelia.run(*layout.options(2), *rank, status=None)
    assert result.returncode != 0
    assert "rank 1" in result.stderr


def test_a_large_job_fetches_keys_on_demand(obelia):
    """Two ranks of 1026 speak; the others only fill the job."""
    meet = "ask 'cmd=barrier_in group=0,1025:0' >/dev/null"
    rank = by_hand(
        f'ask "cmd=put key=obelia-$PMI_RANK-card value=of-$PMI_RANK" >/dev/null; {meet}; '
        f'ask "cmd=get key=obelia-$((1025 - PMI_RANK))-card"; {meet}'
    )
    sections = ["-n", 1, *rank, ":", "-n", 1024, "true", ":", "-n", 1, *rank]
    result = obelia.run("-launcher", "fork", "-hosts", ",".join(f"n{n}:171" for n in range(6)), *sections)
    assert sorted(line.split("=")[-1] for line in result.stdout.splitlines()) == ["of-0", "of-1025"]


def test_a_stranger_on_the_pmi_port_changes_nothing(obelia, on_our_library):
    address = "/dev/tcp/${PMI_PORT%:*}/${PMI_PORT#*:}"
    strangers = f"exec 7<>{address} 8<>{address}; echo cmd=initack pmiid=0 >&7; echo noise >{address}"
    result = obelia.run("-pmi-port", "-n", 2, "bash", "-c", f'{strangers}; exec "$0" 2', on_our_library(1))
    assert result.stdout == "ranks 0 to 1\n"


PUBLISH = by_hand("ask 'cmd=publish_name service=sea port=harbour'; read -r")
LOOK_UP = by_hand("ask 'cmd=lookup_name service=sea'")


def test_a_name_is_seen_by_other_jobs_while_its_launcher_lives(obelia):
    with obelia.start("-n", 1, *PUBLISH, stdin=job.PIPE) as publisher:
        assert "rc=0" in publisher.process.stdout.readline()
        assert "port=harbour" in obelia.run("-n", 1, *LOOK_UP).stdout
        publisher.process.kill()
        publisher.finish(status=None)
    assert "rc=-1" in obelia.run("-n", 1, *LOOK_UP).stdout


def test_names_are_shared_with_hydra_through_its_name_server(obelia, peer, cluster):
    host, option = cluster.at("n1"), ["-nameserver", "n1:6400", "-n", 1]
    with job.start(peer("mpich").prefix / "bin/hydra_nameserver", "-port", 6400, on=host):
        assert job.wait_until(lambda: "service_not_found" in obelia.run(*option, *LOOK_UP, on=host).stdout)
        assert "rc=0" in obelia.run(*option, *PUBLISH, on=host).stdout
        assert "rc=-1" in obelia.run(*option, *PUBLISH, on=host).stdout
        assert "port=harbour" in obelia.run(*option, *LOOK_UP, on=host).stdout
        assert "port=harbour" in peer("mpich").run(*option, *LOOK_UP, on=host).stdout
