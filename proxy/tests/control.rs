//! The control protocol takes any bytes without a panic, and its own in any pieces.

use bytes::BytesMut;
use obelia_proxy::control::{
    Down,
    frame::{self, Frame, FrameError},
    greeting::{self, GreetingError},
    handshake::{CLAIM, Secret},
};
use proptest::{collection::vec, prelude::*, test_runner::RngSeed};

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn messages_follow_chatter_and_survive_any_cutting(
        chatter in vec(any::<u8>(), 0..300),
        payloads in vec(vec(any::<u8>(), 0..300), 0..6),
        piece in 1..100usize,
    ) {
        let frames = payloads.iter().flat_map(|payload| Frame::new(Down::Input(None, payload.clone().into())).0);
        let stream: Vec<u8> = chatter.into_iter().chain(greeting::ours()).chain(frames.flatten()).collect();
        let (mut input, mut is_greeted, mut received) = (BytesMut::new(), false, Vec::new());
        for piece in stream.chunks(piece) {
            input.extend_from_slice(piece);
            is_greeted = is_greeted || greeting::skip(&mut input)?;
            while is_greeted && let Some(Down::Input(None, payload)) = frame::decode(&mut input)? {
                received.push(payload.to_vec());
            }
        }
        prop_assert_eq!((received, input.len()), (payloads, 0));
    }

    #[test]
    fn a_frame_of_garbage_is_an_error(garbage in vec(any::<u8>(), 0..200)) {
        let mut input = BytesMut::from(&[&(garbage.len() as u32).to_be_bytes()[..], &[0; 4], &garbage].concat()[..]);
        prop_assert!(matches!(frame::decode::<Down>(&mut input), Err(FrameError::Garbled(_))));
    }

    #[test]
    fn a_claim_with_any_bit_changed_is_refused(bit in 0..8 * CLAIM) {
        let secret = Secret::new()?;
        let mut claim = secret.claim(&[1; 32], &[2; 32], "n1");
        claim[bit / 8] ^= 1 << (bit % 8);
        prop_assert!(secret.admit(&[1; 32], &claim).is_none());
    }
}

#[test]
fn a_frame_past_the_limit_is_refused_before_it_has_come() {
    assert!(matches!(
        frame::decode::<Down>(&mut BytesMut::from(&[0xff; 8][..])),
        Err(FrameError::TooLong(_))
    ));
}

#[test]
fn endless_chatter_is_refused() {
    assert_eq!(greeting::skip(&mut BytesMut::zeroed(5 << 20)), Err(GreetingError::Chatter));
}

#[test]
fn a_proof_is_good_for_one_secret_one_challenge_and_one_role() {
    let (secret, other) = (Secret::new().unwrap(), Secret::new().unwrap());
    let (challenge, nonce) = ([1; 32], [2; 32]);
    let claim = Secret::from_hex(&secret.to_hex()).unwrap().claim(&challenge, &nonce, "n1");
    let (name, proof) = secret.admit(&challenge, &claim).unwrap();
    assert!(name == "n1" && secret.trusts(&challenge, &claim, &proof));
    assert!(other.admit(&challenge, &claim).is_none() && !other.trusts(&challenge, &claim, &proof));
    assert!(secret.admit(&[3; 32], &claim).is_none());
    assert!(!secret.trusts(&challenge, &claim, claim.last_chunk().unwrap()));
}
