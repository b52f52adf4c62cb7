//! The conformance suite on shared memory.
#![allow(unsafe_code)]

pub mod conformance;

use obelia_segment::Segment;
use obelia_transport::{
    Local, Transport,
    shm::{SharedMemory, Uniform},
};

fn open(locals: &[Local]) -> Vec<Box<dyn Transport>> {
    let segment: &Segment = Box::leak(Box::new(Segment::create(locals.len()).unwrap()));
    let open = |local: &Local| {
        // SAFETY: the segment is new, and each of its ranks is opened once.
        let memory = unsafe { SharedMemory::new(segment, local.name.rank as u16, 0) };
        Box::new(Uniform { memory, job: local.name.job }) as Box<dyn Transport>
    };
    locals.iter().map(open).collect()
}

conformance!(open, frames);
