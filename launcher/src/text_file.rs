//! Host, rank and config files, as people save them.

use std::{
    fmt,
    fs::File,
    io::Read,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};

/// Room for a rank file of several million lines.
const MAX_BYTES: u64 = 256 << 20;

pub struct TextFile {
    path: PathBuf,
    text: String,
}

/// A line of a file, as messages name it.
pub struct Place<'a>(&'a Path, usize);

impl fmt::Display for Place<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}:{}", self.0.display(), self.1)
    }
}

impl TextFile {
    pub fn read(path: &Path) -> Result<Self> {
        let (mut bytes, name) = (Vec::new(), path.display());
        let read = File::open(path).and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut bytes));
        let length = read.with_context(|| format!("cannot read {name}"))?;
        ensure!(length as u64 <= MAX_BYTES, "{name} is larger than the limit of {} MiB", MAX_BYTES >> 20);
        ensure!(!bytes.contains(&0), "{name} is not UTF-8 text: it holds NUL bytes, as UTF-16 does");
        // Comments may be in any encoding.
        let text =
            String::from_utf8_lossy(&bytes).replace('\u{feff}', "").replace("\r\n", "\n").replace('\r', "\n");
        Ok(Self { path: path.to_owned(), text })
    }

    pub fn lines(&self) -> impl Iterator<Item = (Place<'_>, &str)> {
        self.text.lines().zip(1..).map(|(line, number)| (Place(&self.path, number), line))
    }

    /// Hands `read` the words of each line that has any. Comments are `#`, `//` and `/* */`, and
    /// spaces around `=`, `:` and `,` part no words.
    pub fn for_each_record(&self, mut read: impl FnMut(&[String]) -> Result<()>) -> Result<()> {
        let mut open_comment = None;
        for (place, line) in self.lines() {
            let mut is_in_comment = open_comment.is_some();
            let words = words_of(&without_comments(line, &mut is_in_comment));
            if !words.is_empty() {
                read(&words).with_context(|| place.to_string())?;
            }
            open_comment = open_comment.or(Some(place)).filter(|_| is_in_comment);
        }
        open_comment.map_or(Ok(()), |place| anyhow::bail!("{place}: this comment is never closed"))
    }
}

fn without_comments(mut rest: &str, is_in_comment: &mut bool) -> String {
    let mut kept = String::new();
    while let Some(letter) = rest.chars().next() {
        let (delimiter, replacement) = if *is_in_comment { ("*/", None) } else { ("/*", Some(letter)) };
        if let Some(after) = rest.strip_prefix(delimiter) {
            (rest, *is_in_comment) = (after, !*is_in_comment);
            kept.push(' ');
        } else if !*is_in_comment && (letter == '#' || rest.starts_with("//")) {
            break;
        } else {
            kept.extend(replacement);
            rest = &rest[letter.len_utf8()..];
        }
    }
    kept
}

fn words_of(line: &str) -> Vec<String> {
    const JOINERS: [char; 3] = ['=', ':', ','];
    let mut words: Vec<String> = Vec::new();
    for word in line.split_whitespace() {
        match words.last_mut() {
            Some(last) if last.ends_with(JOINERS) || word.starts_with(JOINERS) => *last += word,
            _ => words.push(word.to_owned()),
        }
    }
    words
}
