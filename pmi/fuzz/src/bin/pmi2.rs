//! Fuzzes PMI-2. Each line of the input is also given its length, which mutation would seldom get right.
#![no_main]

use obelia_pmi::wire::Version;
use obelia_pmi_fuzz::{check_codec, check_server};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let frames = input
        .split(|&byte| byte == b'\n')
        .map(|body| [format!("{:<6}", body.len()).as_bytes(), body].concat());
    check_codec(input);
    frames.clone().for_each(|frame| check_codec(&frame));
    check_server(Version::Two, frames.chain([input.to_vec()]));
});
