//! Reads spawn requests.
//!
//! Clients number arguments from 0 or from 1 and put the counts before or after them, but all send them
//! in order. So fields are taken by their stem, in the order of arrival.

use crate::wire::{Message, WireError};
use crate::{Pair, Program, Spawn, limits};

/// Adds a PMI-1 block, which holds one program, or a PMI-2 message, which holds all, to `spawn`.
/// Returns whether the request is now whole.
pub(super) fn extend(spawn: &mut Spawn, message: &Message) -> Result<bool, WireError> {
    let is_block = message.get("execname").is_some();
    if is_block {
        spawn.programs.push(Program::default());
    }
    let mut preput = Vec::new();
    for (key, value) in &message.fields {
        take_field(&mut spawn.programs, &mut preput, key, value).ok_or_else(|| message.bad_field(key))?;
    }
    // Intel MPI repeats these in every block.
    if spawn.preput.is_empty() {
        spawn.preput = preput;
    }

    let total_key = if is_block { "totspawns" } else { "ncmds" };
    let (total, so_far): (usize, usize) = (message.require(total_key)?, spawn.programs.len());
    let is_whole = so_far == total;
    if !(1..=limits::SPAWN_PROGRAMS).contains(&total) || so_far > total || !(is_block || is_whole) {
        return Err(message.bad_field(total_key));
    }
    if is_whole && spawn.programs.iter().any(|program| program.count == 0) {
        return Err(message.bad_field(if is_block { "nprocs" } else { "maxprocs" }));
    }
    Ok(is_whole)
}

fn take_field(programs: &mut Vec<Program>, preput: &mut Vec<Pair>, key: &str, value: &str) -> Option<()> {
    let text = value.to_owned();
    match key.trim_end_matches(|c: char| c.is_ascii_digit()) {
        "preput_key_" | "ppkey" => preput.push((text, String::new())),
        "preput_val_" | "ppval" => preput.last_mut()?.1 = text,
        "subcmd" => programs.push(Program { command: text, ..Program::default() }),
        "execname" => programs.last_mut()?.command = text,
        "nprocs" | "maxprocs" => programs.last_mut()?.count = value.parse().ok()?,
        "arg" | "argv" => programs.last_mut()?.arguments.push(text),
        "info_key_" | "infokey" => programs.last_mut()?.info.push((text, String::new())),
        "info_val_" | "infoval" => programs.last_mut()?.info.last_mut()?.1 = text,
        _ => {}
    }
    Some(())
}
