//! Fuzzes PMI-1. A `|` in the input passes the turn to the other rank.
#![no_main]

use obelia_pmi::wire::Version;
use obelia_pmi_fuzz::{check_codec, check_server};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    check_codec(input);
    check_server(Version::One, input.split(|&byte| byte == b'|').map(<[u8]>::to_vec));
});
