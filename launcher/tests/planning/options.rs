//! Every option and variable, in every spelling.

use std::{path::Path, time::Duration};

use obelia_launcher::{
    options::{Invocation, command, names, variables::VARIABLES},
    plan::{Launcher, Plan, PmiProtocol, Stdin},
};
use obelia_proxy::binding::{Bind, Memory, Object};

use crate::{given, hosts, interpret, plan};

/// The words before the program, and what holds for the plan with them but not for `A=1 B=2 app`.
type Case<T = Plan> = (&'static str, fn(&T) -> bool);

fn withholds(plan: &Plan, names: &[&str]) -> bool {
    plan.sections[0].environment.unset == names && names.iter().all(|name| given(plan, 0, name).is_none())
}

fn binds_to(plan: &Plan, what: &str) -> bool {
    plan.binding.bind == what.parse().unwrap()
}

/// The first option of each is tried in all its spellings.
const OPTIONS: &[Case] = &[
    ("-np 3", |p| p.placement.size() == 3),
    ("-hosts a:2,b", |p| hosts(p) == "a a b"),
    ("-hostfile <a:2\nb>", |p| hosts(p) == "a a b"),
    ("-wdir sub", |p| p.sections[0].directory == "/work/sub"),
    ("-path /a:/b", |p| p.sections[0].path == ["/a", "/b"]),
    ("-env A 3 -genv A 4", |p| given(p, 0, "A") == Some("3")),
    ("-env A=-x=y", |p| given(p, 0, "A") == Some("-x=y")),
    ("-envlist A,C", |p| withholds(p, &["B"]) && given(p, 0, "A") == Some("1")),
    ("-envnone", |p| withholds(p, &["A", "B"])),
    ("-ppn 2 -hosts a:5,b", |p| hosts(p) == "a a b b"),
    ("-pernode -hosts a:5,b", |p| hosts(p) == "a b"),
    ("-default-hostfile <a>", |p| hosts(p) == "a"),
    ("-rankfile <rank 1=a slot=0\nrank 0=b slot=1>", |p| hosts(p) == "b a"),
    ("-rankmap '(vector,(1,1,2),(0,1,1))' -hosts a,b -n 4", |p| hosts(p) == "b b a b"),
    ("-order-nodes ASCENDING -hosts a:2,b", |p| hosts(p) == "b a a"),
    ("-order-nodes descending -hosts a,b:2", |p| hosts(p) == "b b a"),
    ("-skip-launch-node -hosts login,a,localhost", |p| hosts(p) == "a"),
    ("-nooversubscribe -hosts a:2 -n 2", |p| hosts(p) == "a a"),
    ("-bind-to core:2", |p| binds_to(p, "core:2")),
    ("-map-by socket", |p| p.binding.map == Some(Object::Package.into()) && binds_to(p, "socket")),
    ("-rank-by node -hosts a:2,b:2", |p| hosts(p) == "a b a b"),
    ("-cpu-set 0-2,5", |p| p.binding.cores == "0,1,2,5".parse().ok()),
    ("-use-hwthread-cpus -map-by slot:PE=3", |p| binds_to(p, "hwthread:3")),
    ("-membind interleave:0-1", |p| p.binding.memory == Memory::Interleave("0,1".parse().ok())),
    ("-gpus-per-proc 2", |p| {
        p.binding.gpus.iter().any(|gpus| gpus.per_rank == 2.try_into().ok() && !gpus.tiles)
    }),
    ("-gpu-subdevs-per-proc AUTO", |p| {
        p.binding.gpus.iter().any(|gpus| gpus.per_rank.is_none() && gpus.tiles)
    }),
    ("-report-bindings", |p| p.binding.report),
    ("-genv A 4", |p| given(p, 0, "A") == Some("4")),
    ("-genv C=", |p| given(p, 0, "C") == Some("")),
    ("-export A=5", |p| given(p, 0, "A") == Some("5")),
    ("-export 'A*' -genvnone", |p| withholds(p, &["B"])),
    ("-genvlist B", |p| withholds(p, &["A"])),
    ("-genvnone", |p| withholds(p, &["A", "B"])),
    ("-mca btl self,sm", |p| given(p, 0, "OMPI_MCA_btl") == Some("self,sm")),
    ("-pmixmca gds hash", |p| given(p, 0, "PMIX_MCA_gds") == Some("hash")),
    ("-gwdir /scratch", |p| p.sections[0].directory == "/scratch"),
    ("-hybrid-hosts -wdir sub", |p| p.sections[0].directory == "sub"),
    ("-stdin 1 -n 2", |p| p.stdin == Stdin::Rank(1)),
    ("-stdin all", |p| p.stdin == Stdin::All),
    ("-stdin none", |p| p.stdin == Stdin::Nobody),
    ("-prepend-rank", |p| p.output.label.as_deref() == Some("[%r] ")),
    ("-prepend-timestamp -l", |p| p.output.label.as_deref() == Some("[%t] [%r] ")),
    ("-prepend-pattern '%h: '", |p| p.output.label.as_deref() == Some("%h: ")),
    ("-outfile-pattern o.%r", |p| p.output.stdout_file.as_deref() == Some("o.%r")),
    ("-errfile-pattern e.%h", |p| p.output.stderr_file.as_deref() == Some("e.%h")),
    ("-output-filename 5%", |p| p.output.stderr_file.as_deref() == Some("5%%.%r.err")),
    ("-merge-stderr-to-stdout", |p| p.output.merge_stderr),
    ("-output-from 0", |p| p.output.only_rank == Some(0)),
    ("-timeout 1.5", |p| p.ending.time_limit == Some(Duration::from_millis(1500))),
    ("-get-stack-traces", |p| p.ending.stack_traces),
    ("-on-deadlock abort", |p| p.ending.abort_on_deadlock),
    ("-disable-auto-cleanup", |p| p.ending.keep_survivors),
    ("-print-all-exitcodes", |p| p.ending.print_exit_codes),
    ("-report job.json", |p| p.ending.report.as_deref() == Some(Path::new("job.json"))),
    ("-launcher rsh", |p| p.start.launcher == Launcher::Rsh),
    ("-launcher-exec /bin/ssh2", |p| p.start.program == Some("/bin/ssh2".into())),
    ("-launcher-extra-args '-p  22'", |p| p.start.arguments == ["-p", "22"]),
    ("-no-autofork", |p| !p.start.fork_local),
    ("-enable-x", |p| p.start.forward_x11),
    ("-prefix /opt/mpi", |p| p.start.prefix == Some("/opt/mpi".into())),
    ("-proxy-wrapper 'nice -5'", |p| p.start.proxy_wrapper == ["nice", "-5"]),
    ("-iface ib0", |p| {
        p.start.interface.as_deref() == Some("ib0") && given(p, 0, "OBELIA_IFACE") == Some("ib0")
    }),
    ("-localhost head", |p| p.start.local_name.as_deref() == Some("head")),
    ("-port-range 70:80", |p| {
        p.start.ports == Some(70..=80) && given(p, 0, "MPIEXEC_PORT_RANGE") == Some("70:80")
    }),
    ("-connect-attempts 3", |p| p.start.connect_attempts == 3),
    ("-pmi pmix", |p| p.pmi.protocol == PmiProtocol::Pmix),
    ("-pmi-port", |p| p.pmi.over_tcp),
    ("-usize 7", |p| p.pmi.universe_size == Some(7)),
    ("-usize SYSTEM -hosts a:2,b:3 -n 1", |p| p.pmi.universe_size == Some(5)),
    ("-nameserver a:6392", |p| p.pmi.name_server.as_deref() == Some("a:6392")),
    ("-memory-alloc-kinds cuda", |p| p.pmi.memory_alloc_kinds.as_deref() == Some("cuda")),
    ("-disable-hostname-propagation", |p| p.pmi.hide_hostname),
    ("-profile", |p| p.pmi.profile),
    ("-configfile <-l\n-n 2>", |p| p.placement.size() == 2 && p.output.label.is_some()),
    ("-verbose", |p| p.verbose),
    ("-quiet", |p| p.output.quiet),
];

/// These leave the plan as it is without them. The last option of each is tried in all its spellings.
const NEUTRAL: &[&str] = &[
    "-np 0",
    "-np -1",
    "-genvnone -envall",
    "-genvlist A -genvall",
    "-nooversubscribe -oversubscribe",
    "-disable-auto-cleanup -enable-auto-cleanup",
    "-enable-x -disable-x",
    "-disable-hostname-propagation -enable-hostname-propagation",
    "-timeout 5 -timeout -1",
    "-report-state-on-timeout",
    "-on-deadlock report",
    "-usize INFINITE",
    "-rmk user",
    "-allow-run-as-root",
    "-demux select",
    "-topolib hwloc",
    "-prtemca plm ssh",
    "-ordered-output",
];

/// These start no job.
const OTHER_INVOCATIONS: &[Case<Invocation>] = &[
    ("-jobs", |done| matches!(done, Invocation::Ask(asked) if asked.lists_jobs)),
    (
        "-status 12 --json",
        |done| matches!(done, Invocation::Ask(asked) if asked.job == Some(12) && asked.json),
    ),
    ("-json -jobs", |done| matches!(done, Invocation::Ask(asked) if asked.json)),
    ("-watch -status", |done| matches!(done, Invocation::Ask(asked) if asked.watch && asked.job.is_none())),
    ("-dry-run app", |done| matches!(done, Invocation::DryRun(_))),
    ("-help", |done| matches!(done, Invocation::Print(text) if text.contains("--bind-to <WHAT>"))),
    ("-version", |done| matches!(done, Invocation::Print(text) if text.starts_with("mpiexec (Obelia) "))),
    ("-info", |done| matches!(done, Invocation::Print(text) if text.contains("OBELIA_TRANSPORTS"))),
];

/// A variable, and the options that it stands for.
const VARIABLE_CASES: &[(&str, &str)] = &[
    ("MPIEXEC_TIMEOUT=9", "-timeout 9"),
    ("HYDRA_HOST_FILE=<a:2>", "-hosts a:2"),
    ("HYDRA_CONFIG_FILE=<-l>", "-l"),
    ("HYDRA_RMK=user PBS_NODEFILE=<a>", ""),
    ("HYDRA_LAUNCHER=fork", "-launcher fork"),
    ("HYDRA_LAUNCHER_EXEC=go", "-launcher-exec go"),
    ("HYDRA_LAUNCHER_EXTRA_ARGS='-a -b'", "-launcher-extra-args '-a -b'"),
    ("HYDRA_LAUNCHER_AUTOFORK=0", "-no-autofork"),
    ("HYDRA_LAUNCHER_AUTOFORK=yes", ""),
    ("HYDRA_PROXY_RETRY_COUNT=2", "-connect-attempts 2"),
    ("HYDRA_IFACE=eth1", "-iface eth1"),
    ("MPIEXEC_PORT_RANGE=1:2", "-port-range 1:2"),
    ("HYDRA_BINDING=numa", "-bind-to numa"),
    ("HYDRA_MAPPING=core", "-map-by core"),
    ("HYDRA_MEMBIND=firsttouch", "-membind firsttouch"),
    ("HYDRA_TOPO_DEBUG=true", "-report-bindings"),
    ("HYDRA_HOSTNAME_PROPAGATION=off", "-disable-hostname-propagation"),
    ("HYDRA_DEBUG=1", "-v"),
    ("HYDRA_DEBUG=no", ""),
    ("HYDRA_USE_VALGRIND=1", "-proxy-wrapper valgrind"),
    ("HYDRA_USE_STRACE=1", "-proxy-wrapper 'strace -o obelia-proxy.strace -ff'"),
    ("HYDRA_USE_DDD=1", "-proxy-wrapper 'ddd --args'"),
    ("HYDRA_ENV=all", ""),
];

/// The line with `option` in each of its spellings.
fn spellings(line: &str, option: &str) -> Vec<String> {
    let command = command();
    let arg = command.get_arguments().find(|arg| arg.get_long() == Some(&option[1..])).unwrap();
    let respell =
        |name: String| ["-", "--"].map(|dashes| line.replacen(option, &format!("{dashes}{name}"), 1));
    names(arg).flat_map(respell).collect()
}

fn first_word(line: &str) -> &str {
    line.split(' ').next().unwrap()
}

fn last_option(line: &str) -> &str {
    line.split(' ').rfind(|word| word.starts_with('-') && word.len() > 2).unwrap()
}

#[test]
fn each_option_has_its_effect_in_every_spelling() {
    let plain = plan("A=1 B=2 app");
    for (line, holds) in OPTIONS {
        assert!(!holds(&plain), "{line} is tested by what holds anyway");
        for line in spellings(line, first_word(line)) {
            let plan = plan(&format!("A=1 B=2 {line} app"));
            assert!(holds(&plan), "{line} gave {plan:#?}");
        }
    }
    for line in NEUTRAL.iter().flat_map(|line| spellings(line, last_option(line))) {
        assert_eq!(plan(&format!("A=1 B=2 {line} app")), plain, "{line}");
    }
    for (line, holds) in OTHER_INVOCATIONS {
        for line in spellings(line, first_word(line)) {
            assert!(holds(&interpret(&line).unwrap()), "{line}");
        }
    }
}

#[test]
fn the_tables_here_cover_every_option() {
    let firsts = OPTIONS.iter().map(|case| case.0).chain(OTHER_INVOCATIONS.iter().map(|case| case.0));
    let tested: Vec<&str> = firsts.map(first_word).chain(NEUTRAL.iter().copied().map(last_option)).collect();
    command().debug_assert();
    for arg in command().get_arguments() {
        assert!(tested.contains(&format!("-{}", arg.get_long().unwrap()).as_str()), "{arg} has no case");
    }
}

#[test]
fn each_variable_stands_for_its_option_under_every_name() {
    let without_environment = |line: String| {
        let mut plan = plan(&line);
        plan.sections[0].environment.set.clear();
        plan
    };
    for (names, _) in VARIABLES {
        let cases: Vec<_> =
            VARIABLE_CASES.iter().filter(|case| case.0.split('=').next() == Some(names[0])).collect();
        assert!(!cases.is_empty(), "{} has no case", names[0]);
        for ((variable, options), name) in
            cases.iter().flat_map(|case| names.iter().map(move |name| (case, name)))
        {
            let by_variable = without_environment(format!("{} app", variable.replace(names[0], name)));
            assert_eq!(by_variable, without_environment(format!("{options} app")), "{name}");
        }
    }
    assert!(withholds(&plan("A=1 HYDRA_ENV=none app"), &["A", "HYDRA_ENV"]));
}

#[test]
fn the_command_line_beats_the_config_file_which_beats_the_environment() {
    let bind = |line: &str| plan(&format!("HYDRA_BINDING=rr {line} app")).binding.bind;
    assert_eq!(bind(""), Bind::InTurn);
    assert_eq!(bind("-configfile <-bind-to none>"), Bind::None);
    assert_eq!(bind("-bind-to auto -configfile <-bind-to none>"), Bind::Evenly);
    assert_eq!(hosts(&plan("-configfile <-hosts a -n 3> -hosts b -n 2 app")), "b b");
    assert_eq!(hosts(&plan("-configfile <-hosts a -n 3 app> -f <b> -n 2")), "b b");
    assert_eq!(hosts(&plan("HYDRA_HOST_FILE=/nowhere -hosts b app")), "b");
}

#[test]
fn sections_form_one_world_and_keep_their_own_options() {
    let plan = plan("-genv A 1 -n 2 -env A 2 one -n 7 '' : --np=3 -wdir /two -l two :  -- -three");
    let sections: Vec<_> =
        plan.sections.iter().map(|section| (section.ranks.clone(), &section.command[..])).collect();
    assert_eq!(sections[0], (0..2, &["one", "-n", "7", ""].map(Into::into)[..]));
    assert_eq!(sections[1], (2..5, &["two".into()][..]));
    assert_eq!(sections[2], (5..6, &["-three".into()][..]));
    assert_eq!([given(&plan, 0, "A"), given(&plan, 1, "A")], [Some("2"), Some("1")]);
    assert_eq!([&plan.sections[1].directory, &plan.sections[2].directory], ["/two", "/work"]);
    assert!(plan.output.label.is_some());
}

#[test]
fn a_singleton_is_adopted_on_its_own_host() {
    let adopted = interpret("PBS_NODEFILE=<a\nb> -pmi_args 4000 default_interface default_key 77").unwrap();
    assert!(
        matches!(adopted, Invocation::Run(plan) if hosts(&plan) == "login.site" && plan.sections[0].command[1..] == ["--stand-in", "4000", "--pid", "77"])
    );
}
