//! PMI-2 framing: six characters of decimal length, then fields that each end in `;`.
//! A `;` within a value is doubled.

use super::{Message, WireError};
use crate::{Pair, limits};

const HEADER: usize = 6;

/// The length of the message that `bytes` start with, once it is whole.
pub(super) fn frame_length(bytes: &[u8]) -> Result<Option<usize>, WireError> {
    let Some(header) = bytes.get(..HEADER) else { return Ok(None) };
    // Slurm pads the number on the right, MPICH on the left.
    let body: usize = std::str::from_utf8(header)?.trim().parse().map_err(|_| WireError::malformed(bytes))?;
    Ok(Some(HEADER + body).filter(|&length| length <= bytes.len()))
}

pub(super) fn decode(frame: &str) -> Option<Message> {
    let mut rest = frame.get(HEADER..)?;
    let (_, command) = take_field(&mut rest).filter(|(key, _)| key == "cmd")?;
    let mut fields = Vec::new();
    while !rest.is_empty() {
        fields.push(take_field(&mut rest)?);
    }
    Some(Message { command, fields })
}

fn take_field(rest: &mut &str) -> Option<Pair> {
    let (key, mut tail) = rest.split_once('=').filter(|(key, _)| !key.contains(';'))?;
    let mut value = String::new();
    loop {
        let (part, after) = tail.split_once(';')?;
        value.push_str(part);
        let Some(after_escape) = after.strip_prefix(';') else {
            *rest = after;
            return Some((key.to_owned(), value));
        };
        value.push(';');
        tail = after_escape;
    }
}

pub(super) fn encode(message: &Message) -> Result<String, WireError> {
    let mut body = format!("cmd={};", message.command);
    for (key, value) in &message.fields {
        body.extend([key, "=", &value.replace(';', ";;"), ";"]);
    }
    if body.len() > limits::MESSAGE {
        return Err(WireError::TooLong);
    }
    Ok(format!("{:<HEADER$}{body}", body.len()))
}
