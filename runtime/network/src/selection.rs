//! Opens those of the allowed transports that this machine has.

use obelia_settings::network::{Kind, TRANSPORTS};
use obelia_transport::{
    Local, Transport, TransportError, fabric::Fabric, gni::Gni, tcp::Tcp, tell_user, verbs::Verbs,
};

use crate::NetworkError;

/// The transports that opened, the best first, and what was wrong with the others.
pub struct Opened {
    pub transports: Vec<(Kind, Box<dyn Transport>)>,
    pub passed_over: Vec<String>,
}

pub fn open(local: Local) -> Result<Opened, NetworkError> {
    let kinds = TRANSPORTS.get()?.kinds;
    let mut opened = Opened { transports: Vec::new(), passed_over: Vec::new() };
    let mut warnings = Vec::new();
    for &kind in &kinds {
        match open_one(kind, local) {
            Ok(transport) => opened.transports.push((kind, transport)),
            Err(TransportError::Setting(error)) => return Err(error.into()),
            Err(error) => {
                opened.passed_over.push(format!("{kind}: {error}"));
                // Hardware that is there and cannot be used is worth a word: the job will be slower.
                if !matches!(error, TransportError::Absent(_)) {
                    warnings.push(format!("cannot use {kind}: {error}"));
                }
            }
        }
    }
    if kinds.is_empty() {
        opened.passed_over.push(format!("{} allows none", TRANSPORTS.about.variable));
    }
    if opened.transports.is_empty() {
        opened.passed_over.reverse();
        return Err(NetworkError::NoTransport(opened.passed_over.join("; ")));
    }
    for warning in warnings {
        tell_user(local.name.rank, &warning);
    }
    Ok(opened)
}

fn open_one(kind: Kind, local: Local) -> Result<Box<dyn Transport>, TransportError> {
    Ok(match kind {
        Kind::Gni => Box::new(Gni::open(local)?),
        Kind::Fabric => Box::new(Fabric::open(local)?),
        Kind::Verbs => Box::new(Verbs::open(local)?),
        Kind::Tcp => Box::new(Tcp::open(local)?),
    })
}
