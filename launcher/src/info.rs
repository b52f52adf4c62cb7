//! What `mpiexec -info` shows.

mod libraries;

use std::fs;

use anyhow::Result;
use obelia_proxy::binding::{self, Bind, Device, Object, Request};
use obelia_settings::startup::PMIX_LIBRARY;

use crate::{schedulers::SCHEDULERS, surroundings::Surroundings};

/// A name, and what is said of it.
type Row = (String, String);

pub fn version() -> String {
    format!("mpiexec (Obelia) {}\n", env!("CARGO_PKG_VERSION"))
}

pub fn describe(surroundings: &Surroundings) -> String {
    let settings = obelia_settings::all().map(|setting| match setting.text() {
        value if value == setting.default => row(setting.variable, value),
        value => row(setting.variable, format!("{value} (default: {})", setting.default)),
    });
    let topics = [
        ("Transports", transports()),
        ("Batch systems", batch_systems(surroundings)),
        ("PMI", protocols()),
        ("Topology", topology().unwrap_or_else(|error| vec![row("unknown", error)])),
        ("Settings", settings.collect()),
    ];
    let topic = |(title, rows): (&str, Vec<Row>)| {
        let width = rows.iter().map(|(name, _)| name.len()).max().unwrap_or(0);
        let line = |(name, text): &Row| format!("  {name:width$}  {text}").trim_end().to_owned() + "\n";
        format!("\n{title}\n{}", rows.iter().map(line).collect::<String>())
    };
    version() + &topics.map(topic).concat()
}

fn row(name: impl ToString, text: impl ToString) -> Row {
    (name.to_string(), text.to_string())
}

fn usable_with(library: &str, otherwise: impl FnOnce() -> String) -> String {
    if libraries::can_load(library) { otherwise() } else { format!("not usable: {library} is not installed") }
}

fn transports() -> Vec<Row> {
    let devices = |folder: &str| {
        let entries = fs::read_dir(folder).into_iter().flatten().flatten();
        let mut names: Vec<String> = entries.map(|entry| entry.file_name().display().to_string()).collect();
        names.sort();
        if names.is_empty() {
            "not usable: no device".to_owned()
        } else {
            format!("usable: {}", names.join(", "))
        }
    };
    vec![
        row("shm", "usable"),
        row("tcp", "usable"),
        row("verbs", usable_with("libibverbs.so.1", || devices("/sys/class/infiniband"))),
        row("gni", usable_with("libugni.so.0", || devices("/sys/class/gni"))),
        row("fabric", usable_with("libfabric.so.1", || "usable, with a provider that fits".to_owned())),
    ]
}

fn batch_systems(surroundings: &Surroundings) -> Vec<Row> {
    let rows = SCHEDULERS.iter().map(|system| {
        match (system.is_present(surroundings), system.is_installed(surroundings)) {
            (true, _) => row(system.name, "this is one of its jobs"),
            (false, true) => row(system.name, "installed"),
            (false, false) => row(system.name, "not noticed"),
        }
    });
    rows.collect()
}

fn protocols() -> Vec<Row> {
    let pmix = usable_with(&PMIX_LIBRARY.about.text(), || "usable".to_owned());
    vec![row("PMI-1", "usable"), row("PMI-2", "usable"), row("PMIx", pmix)]
}

/// What a job may use of this machine.
fn topology() -> Result<Vec<Row>> {
    let whole = Request { bind: Bind::To(Object::Machine.into()), report: true, ..Request::default() };
    let picture = binding::assign(&whole, 1)?.into_iter().filter_map(|binding| binding.report);
    let parts =
        [Object::Package, Object::Numa, Object::Cache(3), Object::Cache(2), Object::Core, Object::Thread];
    let devices = [Device::Gpu, Device::InfiniBand, Device::Ethernet, Device::OmniPath, Device::Slingshot];
    let objects = parts.into_iter().chain(devices.map(|device| Object::Device(device, None)));
    let counts = objects.filter_map(|object| Some(row(&object, binding::count(&whole, &object).ok()?)));
    Ok(picture.map(|picture| row("machine", picture)).chain(counts).collect())
}
