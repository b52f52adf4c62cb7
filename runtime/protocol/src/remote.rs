//! The network's own reads and writes, for one-sided operations.
#![allow(unsafe_code)]

use obelia_network::{Exposure, Limits, Operation};
use rustc_hash::FxHashMap;

use crate::{
    Context, Peer, Request, Runtime,
    slots::{Completer, Origin},
};

/// Sets these tokens apart from those of the engine's own reads.
const TOKEN_BIT: u64 = 1 << 63;

/// The operations in flight, by token.
#[derive(Default)]
pub(crate) struct RemoteOperations {
    completers: FxHashMap<u64, Completer>,
    started: u64,
}

impl RemoteOperations {
    pub fn is_empty(&self) -> bool {
        self.completers.is_empty()
    }

    pub fn take(&mut self, token: u64) -> Option<Completer> {
        self.completers.remove(&token)
    }
}

/// Memory that a peer may read and write until this is dropped.
pub struct Exposed(Option<Exposure>);

impl Exposed {
    /// What the peer needs for that.
    pub fn key(&self) -> &[u8] {
        self.0.as_ref().map_or(&[], Exposure::key)
    }
}

impl Drop for Exposed {
    fn drop(&mut self) {
        if let (Some(exposure), Some(network)) =
            (self.0.take(), &mut Runtime::started().channel(0).lock().links.network)
        {
            network.conceal(exposure);
        }
    }
}

impl Runtime {
    /// What the network can do towards `peer`, unless we share memory or cannot reach it.
    pub fn network_limits(&self, peer: Peer) -> Option<Limits> {
        let mut channel = self.channel(0).lock();
        channel.links.network.as_mut().filter(|_| !self.shares_memory(peer))?.limits(peer).ok()
    }

    /// Lets `peer` read and write memory. The key is empty if that is not possible.
    ///
    /// # Safety
    /// The memory stays valid for as long as the result lives.
    pub unsafe fn expose(&self, peer: Peer, start: *mut u8, len: usize) -> Exposed {
        let mut channel = self.channel(0).lock();
        // SAFETY: passed on from the caller; dropping the result conceals it.
        Exposed(
            channel
                .links
                .network
                .as_mut()
                .and_then(|network| unsafe { network.expose(peer, start, len, true) }.ok()),
        )
    }

    /// Starts an operation on a peer's exposed memory, if the network takes it. When it completes, it
    /// has done so at both ends. `context` is one that spans nodes.
    ///
    /// # Safety
    /// The local memory stays valid, and is left alone, until then.
    pub unsafe fn start_remote(
        &self,
        context: Context,
        peer: Peer,
        operation: Operation<'_>,
    ) -> Option<Request> {
        self.operate(context, |channel| {
            channel.remote.started += 1;
            let token = channel.remote.started | TOKEN_BIT;
            // SAFETY: passed on from the caller.
            unsafe { channel.links.network.as_mut()?.start(peer, operation, token) }.ok()?;
            channel.links.used_network = true;
            let (ticket, completer) = channel.engine.slots.open(context, Origin::Task);
            channel.remote.completers.insert(token, completer);
            Some(Request(ticket))
        })
    }
}
