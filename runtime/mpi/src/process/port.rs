//! Ports, connect and accept.
//!
//! All ports of a process share one door. A caller knocks with the port's secret and its own address, and is
//! dialled back by `accept`. A doorman files the knocks even while the process computes, so that a caller at
//! a closed port is told so instead of waiting for ever.

use std::collections::{BTreeMap, VecDeque};

use obelia_protocol::{Context, Envelope, Mode, Peer, Runtime};
use parking_lot::Mutex;

use super::address::{Address, unreachable};
use crate::{
    Class, Comm, Error, Result,
    comm::{Line, Purpose},
    message::Parcel,
    request::when,
};

/// The callers waiting at each open port, by its secret. It is `None` until the doorman starts.
static PORTS: Mutex<Option<BTreeMap<u64, VecDeque<Address>>>> = Mutex::new(None);

fn door() -> Envelope {
    Line::envelope(Purpose::Door.of(Context::WORLD))
}

/// Opens a port and returns its name. Whoever knows the name can connect.
pub fn open_port(runtime: &'static Runtime) -> Result<String> {
    let port: Address = Address::new(runtime)?;
    let mut ports = PORTS.lock();
    let is_first: bool = ports.is_none();
    ports.get_or_insert_default().insert(port.context.to_bits(), VecDeque::new());
    drop(ports);
    if is_first {
        runtime.serve(keep_door(runtime));
    }
    Ok(port.to_string())
}

/// Closes a port, and turns away those who wait there.
pub fn close_port(runtime: &'static Runtime, name: &str) -> Result<()> {
    let secret: u64 = name.parse::<Address>()?.context.to_bits();
    let callers = PORTS.lock().as_mut().and_then(|ports| ports.remove(&secret)).ok_or_else(not_open)?;
    runtime.block_on(turn_away(runtime, callers));
    Ok(())
}

pub(crate) fn close_all_ports(runtime: &'static Runtime) {
    let ports = PORTS.lock().take();
    runtime.block_on(turn_away(runtime, ports.into_iter().flat_map(BTreeMap::into_values).flatten()));
}

async fn keep_door(runtime: &'static Runtime) {
    loop {
        let Ok(knock) = Parcel::receive(runtime, None, door()).await else { continue };
        let Some((secret, caller)) = knock.split_first_chunk() else { continue };
        let mut caller: Option<Address> = Address::from_bytes(caller);
        if let Some(queue) =
            PORTS.lock().as_mut().and_then(|ports| ports.get_mut(&u64::from_le_bytes(*secret)))
        {
            queue.extend(caller.take());
        }
        runtime.wake(runtime.me());
        turn_away(runtime, caller).await;
    }
}

/// A caller that cannot be told has gone, and needs no telling.
async fn turn_away(runtime: &'static Runtime, callers: impl IntoIterator<Item = Address>) {
    for caller in callers {
        if let Ok(refusal) = caller.refuse(runtime) {
            let _: Result<()> = refusal.left().await;
        }
    }
}

fn not_open() -> Error {
    Error::new(Class::Port, "port_name is not a port that this process has open")
}

impl Comm {
    /// Waits for a group to connect to a port of `root`, who alone is asked for its `name`.
    pub fn accept(&self, root: u32, name: impl FnOnce() -> Result<String>) -> Result<Self> {
        let runtime: &'static Runtime = self.runtime();
        self.bridge(root, || {
            let secret: u64 = name()?.parse::<Address>()?.context.to_bits();
            let next_caller = || match PORTS.lock().as_mut().and_then(|ports| ports.get_mut(&secret)) {
                Some(queue) => queue.pop_front().map(Ok),
                None => Some(Err(not_open())),
            };
            // A caller may have died while it waited.
            loop {
                if let Ok(line) = runtime.block_on(when(next_caller))?.dial(runtime) {
                    return Ok(line);
                }
            }
        })
    }

    /// Connects to the group that accepts at a port. Only `root` is asked for its `name`.
    pub fn connect(&self, root: u32, name: impl FnOnce() -> Result<String>) -> Result<Self> {
        let runtime: &'static Runtime = self.runtime();
        self.bridge(root, || {
            let (port, ours): (Address, Address) = (name()?.parse()?, Address::new(runtime)?);
            let knock: Vec<u8> = [&port.context.to_bits().to_le_bytes(), ours.to_bytes().as_slice()].concat();
            let host: Peer = port.peer(runtime)?;
            let knock: Parcel = Parcel::send(runtime, host, door(), knock, Mode::Synchronous);
            runtime.block_on(knock.left()).map_err(unreachable)?;
            ours.answer(runtime, Some(host))
        })
    }
}
