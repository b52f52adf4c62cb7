//! Words a spawn request.

use crate::wire::Message;
use crate::{Pair, Spawn};

/// PMI-1 takes a block for each program.
pub(super) fn blocks(spawn: &Spawn) -> impl Iterator<Item = Message> {
    spawn.programs.iter().enumerate().map(|(index, program)| {
        let block = Message::new("spawn")
            .with("nprocs", program.count)
            .with("execname", &program.command)
            .with("totspawns", spawn.programs.len())
            .with("spawnssofar", index + 1);
        let block = with_arguments(block, ["argcnt", "arg"], 1, &program.arguments);
        let preput: &[Pair] = if index == 0 { &spawn.preput } else { &[] };
        let block = with_pairs(block, ["preput_num", "preput_key_", "preput_val_"], preput);
        with_pairs(block, ["info_num", "info_key_", "info_val_"], &program.info)
    })
}

/// PMI-2 takes one message for all.
pub(super) fn message(spawn: &Spawn) -> Message {
    let start = Message::new("spawn").with("ncmds", spawn.programs.len());
    let start = with_pairs(start, ["preputcount", "ppkey", "ppval"], &spawn.preput);
    spawn.programs.iter().fold(start, |message, program| {
        let message = message.with("subcmd", &program.command).with("maxprocs", program.count);
        let message = with_arguments(message, ["argc", "argv"], 0, &program.arguments);
        with_pairs(message, ["infokeycount", "infokey", "infoval"], &program.info)
    })
}

fn with_arguments(message: Message, [count, stem]: [&str; 2], first: usize, arguments: &[String]) -> Message {
    let counted = message.with(count, arguments.len());
    (first..)
        .zip(arguments)
        .fold(counted, |message, (index, text)| message.with(format!("{stem}{index}"), text))
}

fn with_pairs(message: Message, [count, key_stem, value_stem]: [&str; 3], pairs: &[Pair]) -> Message {
    pairs.iter().enumerate().fold(message.with(count, pairs.len()), |message, (index, (key, value))| {
        message.with(format!("{key_stem}{index}"), key).with(format!("{value_stem}{index}"), value)
    })
}
