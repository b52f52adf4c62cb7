//! Bad input is named, with its place.

use crate::interpret;

/// A command line, and how its message starts.
const REFUSALS: &[(&str, &str)] = &[
    ("", "no program is given"),
    ("-n 2", "no program is given"),
    ("-n", "-n must be followed by N"),
    ("-genv A", "-genv must be followed by NAME VALUE"),
    ("-genv =1 app", "the variable in '=1' has no name"),
    ("one : -n 2", "the last section has no program"),
    ("one : : two", "a section has no program"),
    ("''", "the program's name is empty"),
    ("-bindto core app", "unknown option -bindto; did you mean -bind-to?"),
    ("--oversubscibe app", "unknown option --oversubscibe; did you mean --oversubscribe?"),
    ("-n4 app", "unknown option -n4; did you mean -n 4?"),
    ("-zzz app", "unknown option -zzz; see mpiexec -help"),
    ("-l=1 app", "-l takes no value"),
    ("-n two app", "-n two: expected a number of ranks"),
    ("-n 99999999999 app", "-n 99999999999: expected a number of ranks up to the limit of 16777216"),
    ("-hosts a:16777216,b app", "a job of 16777217 ranks is past the limit of 16777216"),
    ("-ppn 0 app", "-ppn 0: expected a number from 1"),
    ("-stdin 2 -n 2 app", "-stdin 2: the job's ranks are 0 to 1"),
    ("-bind-to cor app", "-bind-to cor: expected machine, socket,"),
    ("-bind-to user:0-99999999999 app", "-bind-to user:0-99999999999: expected numbers below 8192"),
    ("-map-by ppr:2 app", "-map-by ppr:2: expected ppr:N:OBJECT"),
    ("-map-by slot:PE=0 app", "-map-by slot:PE=0: expected a count from 1"),
    ("-order-nodes up app", "-order-nodes up: expected one of ascending, descending"),
    ("-launcher persist app", "-launcher persist: Obelia has no persistent daemon"),
    ("-rankmap 0 -rankfile <> app", "--rankmap <MAP> cannot be used with --rankfile"),
    ("-rankmap 0,2 -hosts a,b app", "-rankmap: it names host 2, but the last is 1"),
    ("-nolocal app", "no host is left"),
    ("-hosts a:2 -n 3 -map-by :nooversubscribe app", "a would get 3 ranks, but has 2 slots"),
    ("-f <a max_slots=2> -n 3 app", "the hosts' max_slots leave no room for 3 ranks"),
    ("MPIEXEC_TIMEOUT=soon app", "MPIEXEC_TIMEOUT=soon: expected a number of seconds"),
    ("HYDRA_DEBUG=maybe app", "HYDRA_DEBUG=maybe: expected 1, yes"),
    ("-hosts n[1-99999999999] app", "-hosts n[1-99999999999]: the range is past the limit of 1000000 hosts"),
    ("-hosts n[1-9999][1-9999] app", "-hosts n[1-9999][1-9999]: the range is past the limit"),
    ("-hosts n[4-1] app", "-hosts n[4-1]: '4-1' is neither a number nor a rising range"),
    ("-hosts n[1 app", "-hosts n[1: a '[' is never closed"),
    ("-hosts , app", "-hosts ,: it names no host"),
    ("-hosts -oProxyCommand app", "-hosts -oProxyCommand: \"-oProxyCommand\" is not a host name"),
    ("-hosts 'a;id' app", "-hosts a;id: \"a;id\" is not a host name"),
    ("-f <a\n$(id)> app", "file1:2: \"$(id)\" is not a host name"),
    ("-f <a user=-F> app", "file1:1: \"-F\" is not a user name"),
    ("-f <\r\n\r\na:x\r\n> app", "file1:3: expected a number from 1 to 16777216, not 'x'"),
    ("-f <a 4> app", "file1:1: expected slots=,"),
    ("-f <a\n/* b\nc> app", "file1:2: this comment is never closed"),
    ("-f <# none> app", "file1 names no host"),
    ("-f <a\0b\0> app", "file1 is not UTF-8 text"),
    ("-f /nowhere app", "cannot read /nowhere: No such file"),
    ("-configfile <-n 1 one\n-nq 2 two>", "file1:2: unknown option -nq"),
    ("-configfile <\n-n x one>", "file1:2: -n x: expected a number"),
    ("-rankfile <rank 0=a\nrank 2=a> app", "file1 has no line for rank 1"),
    ("-rankfile <rank 0=a> -n 2 app", "file1 has no line for rank 1"),
    ("-rankfile <rank 0=a\nrank 0=b> app", "file1:2: rank 0 has a line already"),
    ("-rmk pbs app", "-rmk pbs: PBS_NODEFILE is not set"),
    ("PBS_NODEFILE=/nowhere app", "PBS_NODEFILE: cannot read /nowhere"),
    ("LSF_BINDIR=/b LSB_MCPU_HOSTS='a 1 b' app", "LSB_MCPU_HOSTS: b has no number of slots"),
    (
        "SLURM_NODELIST=n[1-3] SLURM_NNODES=4 SLURM_TASKS_PER_NODE=1 app",
        "SLURM_NODELIST names 3 hosts, but SLURM_NNODES=4",
    ),
    (
        "SLURM_NODELIST=n[1-3] SLURM_NNODES=3 SLURM_TASKS_PER_NODE='1(x2)' app",
        "SLURM_NODELIST names 3 hosts, but SLURM_TASKS_PER_NODE counts 2",
    ),
];

#[test]
fn bad_input_is_refused_with_its_cause() {
    for (line, expected) in REFUSALS {
        let message = interpret(line).expect_err(line);
        assert!(message.starts_with(expected), "{line:?} gave {message:?}");
    }
}
