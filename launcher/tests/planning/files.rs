//! Host, rank and config files.

use obelia_proxy::binding::Bind;
use proptest::prelude::*;

use crate::{assert_hosts, hosts, interpret, plan};

#[test]
fn both_dialects_of_host_file_are_read() {
    assert_hosts(&[
        ("-f <a:2\nb slots=2\nc cpu=1\nd count = 2>", "a a b b c d d"),
        ("-f <a // one\n/* two\nb */ c /* three */ slots=2 # four>", "a c c"),
        ("-f <n[08-10,15]\nr[1-2]n[1-2]-ib>", "n08 n09 n10 n15 r1n1-ib r1n2-ib r2n1-ib r2n2-ib"),
        (
            "-f <2001:db8::2\n[2001:db8::3]:2\nfe80::1%eth0 slots=1>",
            "2001:db8::2 2001:db8::3 2001:db8::3 fe80::1%eth0",
        ),
        ("PBS_NODEFILE=<a\nb\nc\nd> -f <+n1 slots=2\n+e:2>", "b b a c"),
    ]);
}

#[test]
fn a_host_has_its_own_user_port_and_binding() {
    let plan = plan("-membind firsttouch -f <ann@a port=2222\nb:2 user=bob binding=rr\nc username=cy> app");
    let logins: Vec<_> = plan.hosts.iter().map(|host| (host.user.as_deref().unwrap(), host.port)).collect();
    assert_eq!(logins, [("ann", Some(2222)), ("bob", None), ("cy", None)]);
    assert_eq!([&plan.binding_of(0).bind, &plan.binding_of(1).bind], [&Bind::Evenly, &Bind::InTurn]);
    assert_eq!(plan.binding_of(1).memory, plan.binding.memory);
}

#[test]
fn a_config_file_has_a_section_a_line_and_no_quoting() {
    let plan = plan("-configfile <-hosts a:2,b -l\n-n 1 \\\n one $X \"a b\" c#d\n-n 1 two : -n 1 three>");
    assert_eq!(hosts(&plan), "a a b");
    assert_eq!(plan.sections[0].command, ["one", "$X", "\"a", "b\"", "c#d"]);
    assert_eq!(plan.sections[2].command, ["three"]);
}

#[test]
fn files_as_people_save_them_give_the_same_job() {
    let samples = [
        "-f <a:2\nb slots=3 user=me\nn[1-2]\n> app",
        "-rankfile <rank 0=a slot=1:0-2\nrank 1=b slot=3\n> app",
        "-configfile <-hosts a:2,b\n-n 1 \\\n one x\n-n 2 -env A 1 two\n>",
        "PBS_NODEFILE=<a\na\nb\n> -launcher pbs app",
        "SGE_ROOT=/sge ARC=x PE_HOSTFILE=<a 2 all.q@a UNDEFINED\nb 1 all.q@b UNDEFINED\n> app",
    ];
    let habits: [fn(&str) -> String; 9] = [
        |text| text.replace('\n', "\r\n"),
        |text| text.replace('\n', "\r"),
        |text| format!("\u{feff}{text}"),
        |text| text.replace(' ', "\t"),
        |text| text.replace(' ', "\u{a0} "),
        |text| text.replace('\n', " \n\n \t\n  "),
        |text| text.replace('\n', " # größer: a=b\n"),
        |text| format!("# hosts\n{text}"),
        |text| text.trim_end().to_owned(),
    ];
    for sample in samples {
        let (before, rest) = sample.split_once('<').unwrap();
        let (text, after) = rest.split_once('>').unwrap();
        let all_at_once = habits.iter().rev().fold(text.to_owned(), |text, habit| habit(&text));
        for saved in habits.iter().map(|habit| habit(text)).chain([all_at_once]) {
            assert_eq!(plan(&format!("{before}<{saved}>{after}")), plan(sample), "{saved:?}");
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::with_cases(500)
    })]

    #[test]
    fn any_host_file_is_refused_or_gives_only_harmless_names(
        text in r"(a|n1|[0-3]|::1|slots=|user=|\+n|\+e|/\*|\*/|[-\[\]:,@%#;$`'é \n]){1,10}"
    ) {
        if let Ok(obelia_launcher::options::Invocation::Run(plan)) = interpret(&format!("-f <{text}> -n 3 app")) {
            for word in plan.hosts.iter().flat_map(|host| host.user.iter().chain([&host.name])) {
                let is_harmless = |letter: char| letter.is_ascii_alphanumeric() || "._-:%@".contains(letter);
                prop_assert!(!word.starts_with('-') && word.chars().all(is_harmless));
            }
        }
    }

    #[test]
    fn a_range_names_each_number_once(first in 0..120u32, more in 0..20u32, width in 1..5usize) {
        let last = first + more;
        let expected: Vec<String> = (first..=last).map(|number| format!("n{number:0width$}x")).collect();
        prop_assert_eq!(hosts(&plan(&format!("-hosts n[{first:0width$}-{last}]x app"))), expected.join(" "));
    }
}
