//! Lays the command line over the config file, and that over the environment.

use std::{ffi::OsString, path::PathBuf};

use anyhow::Result;

use super::{
    table::{Global, Local},
    variables,
    words::{self, Given, Words},
};
use crate::{surroundings::Surroundings, text_file::TextFile};

const USER_CONFIG: &str = ".mpiexec.hydra.conf";
const SYSTEM_CONFIG: &str = "/etc/mpiexec.hydra.conf";

/// All options, from wherever they came.
pub struct Options {
    pub global: Global,
    /// Each section's options and command.
    pub sections: Vec<(Local, Vec<OsString>)>,
}

pub fn read(arguments: impl Iterator<Item = OsString>, surroundings: &Surroundings) -> Result<Options> {
    let mut typed = Words::default();
    typed.read(arguments, "")?;
    let inherited = variables::given(surroundings)?;
    let mut global = parse_global(inherited.iter().chain(&typed.global))?;

    let mut filed = Words::default();
    if let Some(path) = global.general.configfile.clone().or_else(|| default_config(surroundings)) {
        filed = read_config(&TextFile::read(&path)?)?;
        global = parse_global(inherited.iter().chain(&filed.global).chain(&typed.global))?;
    }

    let section = |part: &words::Part| {
        let options = filed.shared.iter().chain(&part.options).chain(&typed.shared);
        Ok((words::parse(without_overridden_hosts(options).into_iter())?, part.command.clone()))
    };
    Ok(Options {
        global,
        sections: typed.parts.iter().chain(&filed.parts).map(section).collect::<Result<_>>()?,
    })
}

fn parse_global<'a>(given: impl Iterator<Item = &'a Given> + Clone) -> Result<Global> {
    match given.clone().next() {
        Some(_) => words::parse(given),
        None => Ok(Global::default()),
    }
}

/// Host options add up, but those of the command line replace those of a file.
fn without_overridden_hosts<'a>(options: impl Iterator<Item = &'a Given> + Clone) -> Vec<&'a Given> {
    let names_hosts = |given: &Given| given.word.as_encoded_bytes().starts_with(b"--host");
    let any_typed = options.clone().any(|given| names_hosts(given) && given.is_typed);
    options.filter(|given| given.is_typed || !any_typed || !names_hosts(given)).collect()
}

fn default_config(surroundings: &Surroundings) -> Option<PathBuf> {
    let users = surroundings.variable("HOME").map(|home| PathBuf::from(home).join(USER_CONFIG));
    users.into_iter().chain([SYSTEM_CONFIG.into()]).find(|path| path.exists())
}

/// A line is a section, and a lone backslash at its end joins the next. There is no quoting.
fn read_config(file: &TextFile) -> Result<Words> {
    let mut config = Words::default();
    let mut section: Vec<OsString> = Vec::new();
    let mut origin = String::new();
    for (place, line) in file.lines() {
        if section.is_empty() {
            origin = format!("{place}: ");
        }
        let words: Vec<&str> = line.split_whitespace().take_while(|word| !word.starts_with('#')).collect();
        anyhow::ensure!(
            !words.concat().contains(char::REPLACEMENT_CHARACTER),
            "{place}: this is not UTF-8 text"
        );
        section.extend(words.iter().map(OsString::from));
        if !words.is_empty() && section.pop_if(|last| last == "\\").is_none() {
            config.read(section.drain(..), &origin)?;
        }
    }
    config.read(section, &origin)?;
    Ok(config)
}
