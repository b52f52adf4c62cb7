//! Both codecs, on real clients' messages and on generated ones.

use obelia_pmi::limits;
use obelia_pmi::wire::{Decoder, Message, Version, WireError};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

fn decode(bytes: &[u8], step: usize) -> Result<Vec<(Version, Message)>, WireError> {
    let (mut decoder, mut messages) = (Decoder::default(), Vec::new());
    for piece in bytes.chunks(step) {
        decoder.feed(piece);
        while let Some(message) = decoder.next_message()? {
            messages.push(message);
        }
    }
    Ok(messages)
}

fn decode_one(text: &str) -> Message {
    decode(text.as_bytes(), 7).unwrap().pop().unwrap().1
}

fn message(command: &'static str, key: &'static str, value: &'static str) -> impl Strategy<Value = Message> {
    (command, prop::collection::vec((key, value), 0..6))
        .prop_map(|(command, fields)| Message { command, fields })
}

fn assert_round_trip(version: Version, messages: Vec<Message>, step: usize) {
    let bytes: Vec<u8> = messages.iter().flat_map(|message| message.encode(version).unwrap()).collect();
    assert_eq!(decode(&bytes, step), Ok(messages.into_iter().map(|message| (version, message)).collect()));
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn v1_lines_survive_any_cutting(
        messages in prop::collection::vec(message("put|get", "[a-d_]{1,5}", "[a=;é]{0,4}( [a;]{1,3})?"), 1..4),
        last in "[ =;aé]{0,12}",
        step in 1..40usize,
    ) {
        let messages = messages.into_iter().map(|message| message.with("value", &last)).collect();
        assert_round_trip(Version::One, messages, step);
    }

    #[test]
    fn v1_blocks_survive_any_cutting(
        messages in prop::collection::vec(message("spawn", "arg[0-9]|endcmd", "[ =;a]{0,9}|endcmd"), 1..4),
        step in 1..40usize,
    ) {
        assert_round_trip(Version::One, messages, step);
    }

    #[test]
    fn v2_messages_survive_any_cutting(
        messages in prop::collection::vec(message("[a-z-]{1,8}", "[a-z-]{1,5}", "[ =;\naé]{0,12}"), 1..4),
        step in 1..40usize,
    ) {
        assert_round_trip(Version::Two, messages, step);
    }

    #[test]
    fn what_cannot_be_read_back_is_not_written(message in message("put|spawn", "value|[ab ;=]{0,2}", "[ =;\na]{0,5}")) {
        for version in [Version::One, Version::Two] {
            if let Ok(bytes) = message.encode(version) {
                prop_assert_eq!(decode(&bytes, 3), Ok(vec![(version, message.clone())]));
            }
        }
    }

    #[test]
    fn noise_is_read_alike_however_it_is_cut(
        noise in "(cmd=|mcmd=|endcmd|value=|[0-9]{1,2} {4,5}|[ =;\na]){0,30}",
        step in 1..9usize,
    ) {
        prop_assert_eq!(decode(noise.as_bytes(), step).ok(), decode(noise.as_bytes(), 1000).ok());
    }
}

#[test]
fn a_v1_value_runs_to_the_end_of_its_line() {
    assert_eq!(decode_one("cmd=put key=k value=segments=9 x=y\n").get("value"), Some("segments=9 x=y"));
}

#[test]
fn unescaped_spaces_stay_in_a_v1_field() {
    let message = decode_one("cmd=publish_name service=s v port=a b \n");
    assert_eq!((message.get("service"), message.get("port")), (Some("s v"), Some("a b")));
}

#[test]
fn a_v2_length_may_be_padded_on_either_side() {
    assert_eq!(decode_one("14    cmd=job-getid;"), decode_one("    14cmd=job-getid;"));
}

#[test]
fn a_v2_value_may_be_empty() {
    assert_eq!(decode_one("25    cmd=kvs-get;jobid=;key=k;").get("jobid"), Some(""));
}

#[test]
fn other_text_is_refused_before_its_line_ends() {
    assert!(matches!(decode(b"GET / HTTP", 1), Err(WireError::Malformed(_))));
}

#[test]
fn an_endless_line_is_refused() {
    let line = format!("cmd=put value={}", "x".repeat(limits::MESSAGE));
    assert_eq!(decode(line.as_bytes(), 4096), Err(WireError::TooLong));
}
