//! The conformance suite on verbs. It needs a device, so tests/transports runs it in a guest.

pub mod conformance;

use obelia_transport::{Local, Transport, verbs::Verbs};

fn open(locals: &[Local]) -> Vec<Box<dyn Transport>> {
    locals.iter().map(|&local| Box::new(Verbs::open(local).unwrap()) as Box<dyn Transport>).collect()
}

conformance!(open);
