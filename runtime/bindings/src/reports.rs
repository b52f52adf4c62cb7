//! What reports of long waits call a communicator. Only we know the names that the program gave.

use obelia_mpi::{Context, Peer, Runtime};

use crate::{chapters::communicator::comm_get_name, prelude::*};

/// To be called once the runtime has started.
pub(crate) fn name_communicators() {
    if let Some(runtime) = Runtime::get() {
        runtime.describe_contexts_with(describe);
    }
}

fn describe(context: Context) -> Option<(String, Vec<Peer>)> {
    let mut members: Vec<Peer> = Vec::new();
    let handle: Handle<kind::Comm> = handle::find(|comm: &Comm| {
        let is_wanted: bool = [comm.context(), comm.collective_context()].contains(&context);
        if is_wanted {
            members.extend(comm.group().peers().chain(comm.addressed().peers().filter(|_| comm.is_inter())));
        }
        is_wanted
    })?;
    let (name, _) = comm_get_name(Some(Ref::of(handle)?)).ok()?;
    Some((
        if name.is_empty() { format!("an unnamed communicator of {}", members.len()) } else { name },
        members,
    ))
}
