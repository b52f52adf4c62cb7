//! Service names, which the launcher keeps.

use obelia_protocol::Runtime;

use crate::{Class, Error, Result, fail};

/// Makes `port` known as `service`, unless that name is taken.
pub fn publish_name(runtime: &Runtime, service: &str, port: &str) -> Result<()> {
    let refused = |cause| Error::new(Class::Service, format!("cannot publish {service:?}: {cause}"));
    runtime.boot().publish(service, port).map_err(refused)
}

/// The port that is known as `service`.
pub fn lookup_name(runtime: &Runtime, service: &str) -> Result<String> {
    match runtime.boot().lookup(service) {
        Ok(Some(port)) => Ok(port),
        Ok(None) => fail!(Name, "no port is published as {service:?}"),
        Err(cause) => fail!(Name, "cannot look up {service:?}: {cause}"),
    }
}

/// Withdraws the name `service`.
pub fn unpublish_name(runtime: &Runtime, service: &str) -> Result<()> {
    let refused = |cause| Error::new(Class::Service, format!("cannot unpublish {service:?}: {cause}"));
    runtime.boot().unpublish(service).map_err(refused)
}
