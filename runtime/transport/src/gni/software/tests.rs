//! The software NIC refuses what the real one does. Otherwise passing on it would mean little.

use super::*;
use crate::{Action, Name, slots::Slots};

/// A NIC with some registered memory and an endpoint to a peer that never answers.
fn nic() -> (SoftwareNic, Endpoint, Slots, MemoryHandle) {
    let local = Local { name: Name { job: 1, rank: 0 }, secret: Secret::random().unwrap(), job_size: 1 };
    let (mut nic, slots) = (SoftwareNic::open(local, None).unwrap(), Slots::new(1, 4096));
    let endpoint = nic.create_endpoint(Some(Station { address: 0, instance: 9 })).unwrap();
    // SAFETY: no peer exists.
    let memory = unsafe { nic.register(slots.pages(), true, true) }.unwrap();
    (nic, endpoint, slots, memory)
}

#[test]
fn an_endpoint_has_one_datagram_with_a_legal_id() {
    let (mut nic, endpoint, ..) = nic();
    assert_eq!(nic.post_datagram(endpoint, u64::MAX, &[0; _]), Err(Code::INVALID_PARAM));
    assert_eq!(nic.post_datagram(endpoint, 1, &[0; _]), Ok(()));
    assert_eq!(nic.post_datagram(endpoint, 2, &[0; _]), Err(Code::ERROR_RESOURCE));
    nic.run();
    assert_eq!((nic.probe_datagram(), nic.probe_datagram()), (Some(1), Some(1)));
    assert_eq!(
        (nic.test_datagram(endpoint, 1), nic.test_datagram(endpoint, 1)),
        (Ok(None), Err(Code::NO_MATCH))
    );
}

#[test]
fn messages_are_bounded_in_size_and_number() {
    let (mut nic, endpoint, slots, memory) = nic();
    let mut mailbox = Mailbox::new(2, 100);
    (mailbox.buffer, mailbox.memory, mailbox.size) = (slots.pages().start as u64, memory, 199);
    assert_eq!(nic.init_messages(endpoint, &mailbox, &mailbox, 0), Err(Code::INVALID_PARAM));
    mailbox.size = 200;
    nic.init_messages(endpoint, &mailbox, &mailbox, 0).unwrap();
    // SAFETY: this NIC copies a message at once.
    let results =
        [101, 100, 1, 1].map(|len| unsafe { nic.send_message(endpoint, len, 0, &vec![0; len as usize]) });
    assert_eq!(results, [Err(Code::ERROR_RESOURCE), Ok(()), Ok(()), Err(Code::NOT_DONE)]);
}

#[test]
fn posts_must_be_aligned_and_registered_and_atomics_avoid_the_engine() {
    let (mut nic, endpoint, slots, memory) = nic();
    let (start, end) = (slots.pages().start as u64, slots.pages().end as u64);
    for (action, uses_engine, local, remote, len, result) in [
        (Action::Read, false, start + 4, 4, 4, Ok(())),
        (Action::Read, false, start + 1, 4, 4, Err(Code::ALIGNMENT_ERROR)),
        (Action::Read, true, start, 2, 4, Err(Code::ALIGNMENT_ERROR)),
        (Action::Read, true, start, 4, 7, Err(Code::ALIGNMENT_ERROR)),
        (Action::Write, true, start + 1, 2, 7, Ok(())),
        (Action::Write, true, end - 1, 0, 2, Err(Code::INVALID_PARAM)),
        (Action::FetchAdd(1), true, start, 0, 8, Err(Code::INVALID_PARAM)),
    ] {
        let post =
            Post { id: local, action, uses_engine, local: (local, memory), remote: (remote, memory), len };
        // SAFETY: the memory outlives the NIC's use of it.
        assert_eq!(unsafe { nic.post(endpoint, &post) }, result, "{post:?}");
    }
}

#[test]
fn registrations_are_scarce_and_never_empty() {
    let (mut nic, _, slots, _) = nic();
    // SAFETY: no peer exists.
    let mut register = |pages| unsafe { nic.register(pages, true, false) };
    assert_eq!(register(8..8), Err(Code::INVALID_PARAM));
    assert!((1..memory::SLOTS).all(|_| register(slots.pages()).is_ok()));
    assert_eq!(register(slots.pages()), Err(Code::ERROR_RESOURCE));
}
