//! Keeps the parts of the manual pages that come from tables current. `make man` rewrites them.

use std::{env, fs, path::Path, process::Command};

use clap::Arg;
use obelia_launcher::options::{
    self,
    variables::{Meaning, VARIABLES},
};

fn escaped(text: &str) -> String {
    text.replace('\\', r"\e").replace('-', r"\-").replace('`', "")
}

/// A tagged paragraph, in lines that are short enough for `mandoc -T lint`.
fn item(tag: &str, text: &str) -> String {
    let mut lines: Vec<String> = Vec::new();
    for word in escaped(text).split_whitespace() {
        match lines.last_mut() {
            Some(line) if line.len() + word.len() < 78 => *line += &format!(" {word}"),
            _ if word.starts_with(['.', '\'']) => lines.push(format!(r"\&{word}")),
            _ => lines.push(word.to_owned()),
        }
    }
    format!(".TP\n{tag}\n{}\n", lines.join("\n"))
}

fn bold(names: impl Iterator<Item = String>) -> String {
    names.map(|name| format!(r"\fB{}\fR", escaped(&name))).collect::<Vec<_>>().join(",\\c\n\\& ")
}

fn option(arg: &Arg) -> String {
    let value = arg.get_value_names().filter(|_| arg.get_action().takes_values());
    let value: String = value.into_iter().flatten().map(|name| format!(r" \fI{name}\fR")).collect();
    let tag = bold(options::names(arg).map(|name| format!("-{name}"))) + &value;
    item(&tag, &format!("{}.", arg.get_help().unwrap()))
}

fn all_options() -> String {
    let command = options::command();
    let arguments: Vec<&Arg> = command.get_arguments().collect();
    let group = |group: &[&Arg]| {
        format!(".SS {}\n", group[0].get_help_heading().unwrap())
            + &group.iter().copied().map(option).collect::<String>()
    };
    arguments.chunk_by(|one, next| one.get_help_heading() == next.get_help_heading()).map(group).collect()
}

fn variables() -> String {
    let variable = |(names, meaning): &(&[&str], Meaning)| {
        let text = match meaning {
            Meaning::Value(option) => format!("As -{option}."),
            Meaning::On(option) => format!("If on, as -{option}."),
            Meaning::Off(option) => format!("If off, as -{option}."),
            Meaning::Suffix(stem) => format!("With all or none, as -{stem}all or -{stem}none."),
        };
        item(&bold(names.iter().map(|name| name.to_string())), &text)
    };
    VARIABLES.iter().map(variable).collect()
}

fn settings() -> String {
    let setting = |about: &obelia_settings::About| {
        item(&format!(r"\fB{}\fR={}", about.variable, escaped(about.default)), about.help)
    };
    obelia_settings::all().map(setting).collect()
}

fn page_path(name: &str) -> std::path::PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../man").join(name)
}

#[test]
fn the_pages_show_what_the_tables_hold() {
    let parts = [
        ("mpiexec.1", "options", all_options()),
        ("mpiexec.1", "variables", variables()),
        ("obelia.7", "settings", settings()),
    ];
    for (name, part, generated) in parts {
        let page = fs::read_to_string(page_path(name)).unwrap();
        let (begin, end) =
            (format!(".\\\" begin {part}, written by `make man`\n"), format!(".\\\" end {part}\n"));
        let (before, after) = (page.split_once(&begin).unwrap().0, page.split_once(&end).unwrap().1);
        let current = [before, &begin, &generated, &end, after].concat();
        if env::var_os("UPDATE_MANUAL").is_some() {
            fs::write(page_path(name), current).unwrap();
        } else {
            assert!(page == current, "the {part} in man/{name} are out of date: run `make man`");
        }
    }
}

#[test]
fn the_proxys_page_has_each_of_its_options() {
    let help = Command::new(env!("CARGO_BIN_EXE_obelia-proxy")).arg("--help").output().unwrap().stdout;
    let (help, page) =
        (String::from_utf8(help).unwrap(), fs::read_to_string(page_path("obelia-proxy.1")).unwrap());
    let options: Vec<&str> = help.split_whitespace().filter(|word| word.starts_with("--")).collect();
    assert!(!options.is_empty());
    for option in options {
        assert!(page.contains(&escaped(option)), "man/obelia-proxy.1 lacks {option}");
    }
}
