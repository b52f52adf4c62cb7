//! Which host gets which rank.

use obelia_launcher::plan::{SpawnCommand, Stdin};

use crate::{assert_hosts, given, hosts, plan};

#[test]
fn ranks_fill_the_entries_in_order_and_start_over() {
    assert_hosts(&[
        ("", "login.site"),
        ("-ppn 2", "login.site login.site"),
        ("-f <A:2\nB\nA> -n 6", "A A B A A A"),
        ("-f <A:2\nB\nA> -n 6 -ppn 2", "A A B B A A"),
        ("-f <A\nA\nB\nB> -ppn 1", "A B"),
        ("-f <A max_slots=2\nB slots=1 max-slots=2\nC> -n 8", "A A B C B C C C"),
    ]);
}

#[test]
fn hosts_take_turns_when_mapped_or_ranked_by_node() {
    assert_hosts(&[
        ("-hosts a:3,b,c:2 -map-by node -n 8", "a b c a c a a b"),
        ("-hosts a:3,b:3 -rank-by node -n 4", "a b a a"),
        ("-hosts a:3,b:3 -map-by node -rank-by slot -n 4", "a a b b"),
        ("-hosts a,b -map-by ppr:2:node", "a a b b"),
        ("-hosts login,b -map-by slot:NOLOCAL:OVERSUBSCRIBE -n 2", "b b"),
    ]);
}

#[test]
fn a_host_list_holds_until_a_section_names_another() {
    assert_hosts(&[
        ("-hosts a:2,b:2 -n 1 one : -n 2", "a a b"),
        ("-n 3 one : -hosts a:2,b:2 -n 1", "a a b b"),
        ("-H a -n 2 one : -H b,a -n 1 two : -n 1", "a a b a"),
        ("-host a -host b", "a b"),
        ("-f <a:2\nb:3\nc> -host c,b", "c b b b"),
    ]);
}

#[test]
fn hosts_without_ranks_come_last() {
    let plan = plan("-hosts a,b,c -rankmap '(2,1,1)' -n 1 app");
    assert_eq!(plan.used_hosts().len(), 1);
    assert_eq!(plan.hosts.iter().map(|host| &host.name).collect::<Vec<_>>(), ["c", "a", "b"]);
}

#[test]
fn this_host_is_known_by_its_names_unless_a_login_is_asked_for() {
    let plan = plan("-hosts login,login.site,LOCALHOST,127.0.0.1,::1,login.other,me@localhost2 app");
    let local: Vec<bool> = plan.hosts.iter().map(|host| host.is_local).collect();
    assert_eq!(local, [true, true, true, true, true, false, false]);
    assert!(!crate::plan("-hosts me@login app").hosts[0].is_local);
}

#[test]
fn the_placement_of_a_huge_job_stays_short() {
    let mapping = |options: &str| plan(&format!("-hosts n[1-10000]:128 {options} app")).placement;
    assert_eq!(mapping("").size(), 1_280_000);
    assert_eq!(mapping("").to_string(), "(vector,(0,10000,128))");
    assert_eq!(mapping("-map-by node").to_string(), "(vector,(0,10000,1))");
}

#[test]
fn a_spawn_takes_the_next_slots_or_the_hosts_that_it_names() {
    let parent = plan("A=1 -hosts a:2,me@b:2 -n 1 app");
    let command = |count, info: &[(&str, &str)]| SpawnCommand {
        count,
        command: vec!["child".into()],
        info: info.iter().map(|&(key, value)| (key.to_owned(), value.to_owned())).collect(),
    };
    let info = [("host", "b"), ("wdir", "sub"), ("env", "A=2\nB=3")];
    let child = parent.spawned(vec![command(1, &info), command(2, &[])], 1).unwrap();
    assert_eq!(hosts(&child), "b a b");
    assert_eq!(child.hosts[0].user.as_deref(), Some("me"));
    assert_eq!([given(&child, 0, "A"), given(&child, 1, "A")], [Some("2"), Some("1")]);
    assert_eq!((child.sections[0].directory.to_str(), child.stdin), (Some("/work/sub"), Stdin::Nobody));
    assert!(parent.spawned(vec![command(1, &[("host", "-oProxyCommand")])], 1).is_err());
}
