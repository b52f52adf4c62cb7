//! Sorts the words of a command line into options and sections, and spells each option as clap wants it.
//!
//! MPI launchers take long options with one dash, options with two values and sections between colons,
//! none of which clap knows.

use std::{
    error::Error as _,
    ffi::{OsStr, OsString},
    os::unix::ffi::OsStrExt,
    sync::LazyLock,
};

use anyhow::{Context, Result, anyhow, bail, ensure};
use clap::{
    Arg, Command, CommandFactory, Parser,
    error::{ContextKind, ErrorKind},
};

use super::table::{Global, Local, PAIR};

// A plain `-n N` never builds the large table.
static LOCAL: LazyLock<Command> = LazyLock::new(Local::command);
static GLOBAL: LazyLock<Command> = LazyLock::new(Global::command);

/// One use of an option.
#[derive(Clone, Debug)]
pub struct Given {
    /// `--name` or `--name=value`.
    pub word: OsString,
    /// Where and how the user wrote it.
    pub written: String,
    /// Whether that was on the command line.
    pub is_typed: bool,
}

/// The words between two colons, less the options of the whole job.
#[derive(Debug, Default)]
pub struct Part {
    pub options: Vec<Given>,
    pub command: Vec<OsString>,
}

#[derive(Debug, Default)]
pub struct Words {
    pub global: Vec<Given>,
    /// Options of sections that had no program, which hold for all sections.
    pub shared: Vec<Given>,
    pub parts: Vec<Part>,
}

impl Words {
    /// Adds a command line. `origin` is put before its words in messages.
    pub fn read(&mut self, words: impl IntoIterator<Item = OsString>, origin: &str) -> Result<()> {
        let mut words = words.into_iter();
        let mut options = Vec::new();
        while let Some(word) = words.next() {
            ensure!(word != ":", "{origin}a section has no program before ':'");
            if word != "--" && word.as_bytes().starts_with(b"-") {
                let (given, is_local) = option(&word, &mut words, origin)?;
                if is_local { &mut options } else { &mut self.global }.push(given);
                continue;
            }
            let program = (word != "--").then_some(word);
            let command: Vec<OsString> =
                program.into_iter().chain(words.by_ref().take_while(|word| word != ":")).collect();
            ensure!(
                command.first().is_some_and(|program| !program.is_empty()),
                "{origin}the program's name is empty"
            );
            self.parts.push(Part { options: std::mem::take(&mut options), command });
        }
        let is_dangling = origin.is_empty() && !self.parts.is_empty() && !options.is_empty();
        ensure!(!is_dangling, "the last section has no program");
        self.shared.append(&mut options);
        Ok(())
    }
}

/// Reads the option `word` and its values, and tells whether it is one of a section.
fn option(word: &OsStr, rest: &mut impl Iterator<Item = OsString>, origin: &str) -> Result<(Given, bool)> {
    let (spelling, attached) = split_at_equals(word);
    let spelling = spelling.to_string_lossy();
    let name = spelling.trim_start_matches('-');
    let local = find(&LOCAL, name);
    let arg =
        local.or_else(|| find(&GLOBAL, name)).with_context(|| format!("{origin}{}", unknown(&spelling)))?;
    let mut normal = OsString::from(format!("--{}", arg.get_long().unwrap_or(name)));
    let mut written = format!("{origin}{spelling}");

    if let Some([value_name]) = arg.get_value_names().filter(|_| arg.get_action().takes_values()) {
        let mut next = || rest.next().with_context(|| format!("{written} must be followed by {value_name}"));
        let mut value = attached.map_or_else(&mut next, |value| Ok(value.to_owned()))?;
        if value_name == PAIR && split_at_equals(&value).1.is_none() {
            value.extend(["=".into(), next()?]);
        }
        written += &format!(" {}", value.display());
        normal.extend(["=".into(), value]);
    } else if attached.is_some() {
        bail!("{written} takes no value");
    }
    Ok((Given { word: normal, written, is_typed: origin.is_empty() }, local.is_some()))
}

/// Splits `NAME=VALUE`.
pub fn split_at_equals(word: &OsStr) -> (&OsStr, Option<&OsStr>) {
    let mut halves = word.as_bytes().splitn(2, |&byte| byte == b'=').map(OsStr::from_bytes);
    (halves.next().unwrap_or_default(), halves.next())
}

/// Every name of an option, without dashes.
pub fn names(arg: &Arg) -> impl Iterator<Item = String> {
    let short = arg.get_short().into_iter().chain(arg.get_all_short_aliases().into_iter().flatten());
    let long = arg.get_long().into_iter().chain(arg.get_all_aliases().into_iter().flatten());
    short.map(String::from).chain(long.map(str::to_owned))
}

fn find<'a>(table: &'a Command, name: &str) -> Option<&'a Arg> {
    table.get_arguments().find(|arg| names(arg).any(|known| known == name))
}

fn unknown(spelling: &str) -> String {
    let name = spelling.trim_start_matches('-');
    let dashes = &spelling[..spelling.len() - name.len()];
    let (stem, number) = name.split_at(name.trim_end_matches(|letter: char| letter.is_ascii_digit()).len());
    let known = LOCAL.get_arguments().chain(GLOBAL.get_arguments()).flat_map(names);
    let likeness = |known: &String| strsim::jaro_winkler(&name.to_lowercase(), known);
    let nearest = match find(&LOCAL, stem) {
        Some(_) => Some(format!("{stem} {number}")),
        None => known
            .filter(|known| known.len() > 1 && likeness(known) > 0.8)
            .max_by(|a, b| likeness(a).total_cmp(&likeness(b))),
    };
    match nearest {
        Some(nearest) => format!("unknown option {spelling}; did you mean {dashes}{nearest}?"),
        None => format!("unknown option {spelling}; see mpiexec -help"),
    }
}

/// Fills a table. Of two uses of an option the later counts.
pub fn parse<'a, Table: Parser>(given: impl Iterator<Item = &'a Given> + Clone) -> Result<Table> {
    Table::try_parse_from(given.clone().map(|given| &given.word)).map_err(|together| {
        // clap does not tell which use was wrong, so try each alone.
        let alone =
            given.into_iter().find_map(|given| Some((given, Table::try_parse_from([&given.word]).err()?)));
        match alone {
            Some((given, error)) => anyhow!("{}: {}", given.written, reason(&error)),
            None => anyhow!(reason(&together)),
        }
    })
}

fn reason(error: &clap::Error) -> String {
    let context = |kind: ContextKind| error.get(kind).map(ToString::to_string).unwrap_or_default();
    match (error.source(), error.kind()) {
        (Some(source), _) => source.to_string(),
        (_, ErrorKind::ArgumentConflict) => {
            format!(
                "{} cannot be used with {}",
                context(ContextKind::InvalidArg),
                context(ContextKind::PriorArg)
            )
        }
        (_, ErrorKind::InvalidValue) => match context(ContextKind::ValidValue).as_str() {
            "" => "the value is empty".to_owned(),
            valid => format!("expected one of {valid}"),
        },
        (_, kind) => kind.to_string(),
    }
}
