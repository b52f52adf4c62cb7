//! From a command line, files and an environment to a plan.

mod files;
mod options;
mod placement;
mod refusals;
mod schedulers;

use std::{ffi::OsString, fs};

use obelia_launcher::{
    options::{Invocation, interpret_in},
    plan::Plan,
    surroundings::Surroundings,
};

/// Interprets `NAME=VALUE... ARGUMENTS...` on the host `login.site`, in `/work`. A word or value
/// `<text>` stands for a file that holds the text.
fn interpret(line: &str) -> Result<Invocation, String> {
    let folder = tempfile::tempdir().unwrap();
    let mut pieces: Vec<String> = line.split(['<', '>']).map(str::to_owned).collect();
    for (index, piece) in pieces.iter_mut().enumerate().skip(1).step_by(2) {
        let path = folder.path().join(format!("file{}", index.div_ceil(2)));
        fs::write(&path, &*piece).unwrap();
        *piece = path.to_str().unwrap().to_owned();
    }
    let words = shlex::split(&pieces.concat()).unwrap();
    let variables: Vec<(&str, &str)> =
        words.iter().map_while(|word| word.split_once('=').filter(|_| !word.starts_with('-'))).collect();
    let arguments = words[variables.len()..].iter().map(OsString::from).collect();
    let surroundings = Surroundings {
        variables: variables.into_iter().map(|(name, value)| (name.into(), value.into())).collect(),
        directory: Some("/work".into()),
        host_name: "login.site".to_owned(),
    };
    let folder = format!("{}/", folder.path().display());
    interpret_in(arguments, &surroundings).map_err(|error| format!("{error:#}").replace(&folder, ""))
}

fn plan(line: &str) -> Plan {
    match interpret(line) {
        Ok(Invocation::Run(plan)) => plan,
        other => panic!("{line:?} gave {other:?}"),
    }
}

/// The host of each rank.
fn hosts(plan: &Plan) -> String {
    let host = |rank| plan.hosts[plan.placement.node_of(rank) as usize].name.as_str();
    (0..plan.placement.size()).map(host).collect::<Vec<_>>().join(" ")
}

/// The value that the ranks of a section are given for a variable.
fn given<'a>(plan: &'a Plan, section: usize, name: &str) -> Option<&'a str> {
    plan.sections[section].environment.set.iter().find(|(set, _)| set == name)?.1.to_str()
}

fn assert_hosts(cases: &[(&str, &str)]) {
    for (line, expected) in cases {
        assert_eq!(hosts(&plan(&format!("{line} app"))), *expected, "{line:?}");
    }
}
