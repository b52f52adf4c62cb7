//! What `mpiexec -info` shows.

use crate::surroundings::Surroundings;

pub fn version() -> String {
    format!("mpiexec (Obelia) {}\n", env!("CARGO_PKG_VERSION"))
}

pub fn describe(_: &Surroundings) -> String {
    let settings = obelia_settings::all().map(|setting| format!("{}={}\n", setting.variable, setting.text()));
    [version()].into_iter().chain(settings).collect()
}
