//! PMI-1 framing: a line of `key=value` words, or for a spawn a block with one field a line.
//!
//! Nothing is escaped. A word without `=` continues the value before it, and the field called `value`
//! runs to the end of its line.

use super::{Message, WireError};
use crate::{Pair, limits};

const LINE_START: &str = "cmd=";
const BLOCK_START: &str = "mcmd=";
const BLOCK_END: &str = "\nendcmd\n";
const BLOCK_COMMAND: &str = "spawn";
const LAST_FIELD: &str = "value";

/// The length of the message that `bytes` start with, once it is whole.
pub(super) fn frame_length(bytes: &[u8], searched: usize) -> Result<Option<usize>, WireError> {
    let may_start_with = |start: &str| bytes.iter().zip(start.as_bytes()).all(|(left, right)| left == right);
    let end = if may_start_with(LINE_START) {
        "\n"
    } else if may_start_with(BLOCK_START) {
        BLOCK_END
    } else {
        return Err(WireError::malformed(bytes));
    };
    let from = searched.saturating_sub(end.len());
    let found = bytes[from..].windows(end.len()).position(|window| window == end.as_bytes());
    let length = found.map(|position| from + position + end.len());
    if length.unwrap_or(bytes.len()) > limits::MESSAGE {
        return Err(WireError::TooLong);
    }
    Ok(length)
}

pub(super) fn decode(frame: &str) -> Option<Message> {
    match frame.strip_prefix(BLOCK_START) {
        Some(block) => decode_block(block.strip_suffix(BLOCK_END)?),
        None => decode_line(frame.strip_prefix(LINE_START)?.strip_suffix('\n')?),
    }
}

fn decode_block(block: &str) -> Option<Message> {
    let mut lines = block.split('\n');
    let command = lines.next()?.to_owned();
    let fields =
        lines.map(|line| line.split_once('=').map(|(key, value)| (key.to_owned(), value.to_owned())));
    Some(Message { command, fields: fields.collect::<Option<_>>()? })
}

fn decode_line(line: &str) -> Option<Message> {
    let (words, last) = match line.split_once(&format!(" {LAST_FIELD}=")) {
        Some((words, last)) => (words, Some(last)),
        None => (line, None),
    };
    let mut words = words.split(' ');
    let command = words.next()?.to_owned();
    let mut fields: Vec<Pair> = Vec::new();
    for word in words {
        match (word.split_once('='), fields.last_mut()) {
            (Some((key, value)), _) => fields.push((key.to_owned(), value.to_owned())),
            (None, Some((_, value))) => value.extend([" ", word]),
            (None, None) if word.is_empty() => {}
            (None, None) => return None,
        }
    }
    for (_, value) in &mut fields {
        value.truncate(value.trim_end_matches(' ').len());
    }
    Some(Message { command, fields }.with_optional(LAST_FIELD, last))
}

pub(super) fn encode(message: &Message) -> Result<String, WireError> {
    let is_block = message.command == BLOCK_COMMAND;
    let (start, separator, end) =
        if is_block { (BLOCK_START, "\n", BLOCK_END) } else { (LINE_START, " ", "\n") };
    let mut text = format!("{start}{}", message.command);
    for (index, (key, value)) in message.fields.iter().enumerate() {
        let fits_line = if key == LAST_FIELD {
            index + 1 == message.fields.len()
        } else {
            !value.ends_with(' ') && !value.split(' ').skip(1).any(|word| word.contains('='))
        };
        if value.contains('\n') || !(is_block || fits_line) {
            return Err(WireError::Unwritable(key.clone()));
        }
        text.extend([separator, key, "=", value]);
    }
    text.push_str(end);
    if text.len() > limits::MESSAGE { Err(WireError::TooLong) } else { Ok(text) }
}
