//! What hwloc knows of this node, cut down to the CPUs that we may use.

use std::{env, error::Error, sync::OnceLock};

use hwlocality::{
    object::{
        TopologyObject,
        attributes::{ObjectAttributes, PCIDeviceAttributes},
        types::{OSDeviceType, ObjectType},
    },
    topology::builder::{BuildFlags, TypeFilter},
};

use super::{BindingError, Device, Numbers, Object, kernel};

const SYNTHETIC: &str = "HWLOC_SYNTHETIC";
const XML_FILE: &str = "HWLOC_XMLFILE";

/// The variable of hwloc that describes a topology to use in place of the kernel's, and its value.
pub fn description() -> Option<(&'static str, String)> {
    let set = |name: &'static str| Some((name, env::var(name).ok().filter(|value| !value.is_empty())?));
    set(SYNTHETIC).or_else(|| set(XML_FILE))
}

#[derive(Clone)]
pub struct Topology {
    hwloc: &'static hwlocality::Topology,
    pub allowed: Numbers,
}

impl Topology {
    /// Looking for devices takes longer than all the rest, so it is done on request.
    pub fn load(devices: bool) -> Result<Self, BindingError> {
        static LOADED: [OnceLock<Result<hwlocality::Topology, String>>; 2] = [const { OnceLock::new() }; 2];
        // The plugins would load some twenty libraries, and tell us nothing more.
        let load = || kernel::with_variable("HWLOC_PLUGINS_PATH", "", || discover(devices));
        let loaded = LOADED[usize::from(devices)].get_or_init(load);
        let hwloc = loaded.as_ref().map_err(|why| BindingError::Topology(why.clone()))?;
        let mut allowed = cpus_near(hwloc.root_object());
        if hwloc.is_this_system() {
            allowed = allowed.within(&kernel::allowed_cpus()?);
        }
        match allowed.is_empty() {
            true => Err(BindingError::Topology("it has none of the CPUs that we may use".to_owned())),
            false => Ok(Self { hwloc, allowed }),
        }
    }

    /// Whether ranks can be bound by it, which they cannot by another machine's.
    pub fn is_this_system(&self) -> bool {
        self.hwloc.is_this_system()
    }

    /// The allowed CPUs of each such object, in logical order. There is at least one, and none is empty.
    pub fn cpus_of(&self, object: &Object) -> Result<Vec<Numbers>, BindingError> {
        let allowed_near = |found: &TopologyObject| cpus_near(found).within(&self.allowed);
        let mut sets: Vec<Numbers> = self.find(object).into_iter().map(allowed_near).collect();
        if let Object::Device(..) | Object::Pci(_) = object {
            // A device keeps its number even if all CPUs near it are denied to us.
            sets.iter_mut().filter(|cpus| cpus.is_empty()).for_each(|cpus| cpus.clone_from(&self.allowed));
        } else {
            sets.retain(|cpus| !cpus.is_empty());
            // Memory nodes of two kinds may serve the same CPUs.
            sets.dedup();
        }
        match object {
            _ if !sets.is_empty() => Ok(sets),
            Object::Core => self.cpus_of(&Object::Thread),
            Object::Package => self.cpus_of(&Object::Machine),
            _ => Err(BindingError::NoSuch(object.to_string())),
        }
    }

    /// The memory nodes near `cpus`, or all of them, by the kernel's numbers.
    pub fn memory_nodes(&self, cpus: Option<&Numbers>) -> Numbers {
        let nodes = self.hwloc.objects_with_type(ObjectType::NUMANode);
        let near = nodes.filter(|node| cpus.is_none_or(|cpus| !cpus_near(node).is_disjoint(cpus)));
        near.filter_map(TopologyObject::os_index).collect()
    }

    /// Draws `cpus`: brackets enclose a package, and slashes part its cores.
    pub fn picture(&self, cpus: &Numbers) -> Result<String, BindingError> {
        let cores = self.cpus_of(&Object::Core)?;
        let draw =
            |core: &Numbers| core.iter().map(|cpu| if cpus.contains(cpu) { '#' } else { '.' }).collect();
        let package = |package: Numbers| {
            let cores: Vec<String> = cores.iter().filter(|core| core.is_subset(&package)).map(draw).collect();
            format!("[{}]", cores.join("/"))
        };
        Ok(self.cpus_of(&Object::Package)?.into_iter().map(package).collect())
    }

    fn find(&self, object: &Object) -> Vec<&'static TopologyObject> {
        use ObjectType::{L1Cache, L1ICache, L2Cache, L2ICache, L3Cache, L3ICache, L4Cache, L5Cache};
        let at_level =
            |caches: &[ObjectType], level: u8| caches.get(usize::from(level).wrapping_sub(1)).copied();
        let kind = match *object {
            Object::Machine => Some(ObjectType::Machine),
            Object::Package => Some(ObjectType::Package),
            Object::Numa => Some(ObjectType::NUMANode),
            Object::Core => Some(ObjectType::Core),
            Object::Thread => Some(ObjectType::PU),
            Object::Cache(level) => at_level(&[L1Cache, L2Cache, L3Cache, L4Cache, L5Cache], level),
            Object::InstructionCache(level) => at_level(&[L1ICache, L2ICache, L3ICache], level),
            Object::Pci(ref address) => {
                return self.hwloc.pci_device_by_bus_id_string(address).ok().flatten().into_iter().collect();
            }
            Object::Device(device, index) => {
                let devices = self.hwloc.pci_devices().chain(self.hwloc.os_devices());
                let mut devices = devices.filter(|found| is_a(device, found));
                return match index {
                    Some(index) => devices.nth(index).into_iter().collect(),
                    None => devices.collect(),
                };
            }
        };
        kind.into_iter().flat_map(|kind| self.hwloc.objects_with_type(kind)).collect()
    }
}

/// Left to read its variables itself, hwloc passes over a wrong one in silence.
fn discover(devices: bool) -> Result<hwlocality::Topology, String> {
    let build = || -> Result<hwlocality::Topology, Box<dyn Error>> {
        let builder = hwlocality::Topology::builder;
        let source = match description() {
            Some((SYNTHETIC, text)) => builder().from_synthetic(&text)?,
            Some((_, path)) => builder().from_xml_file(path)?,
            // That component visits every CPU. Other architectures lack it.
            None => builder().without_component("x86").unwrap_or_else(|_| builder()),
        };
        let unused = BuildFlags::IGNORE_DISTANCES
            | BuildFlags::IGNORE_MEMORY_ATTRIBUTES
            | BuildFlags::IGNORE_CPU_KINDS;
        let io = if devices { TypeFilter::KeepImportant } else { TypeFilter::KeepNone };
        Ok(source
            .with_flags(unused)?
            .with_cpu_icache_type_filter(TypeFilter::KeepAll)?
            .with_io_type_filter(io)?
            .build()?)
    };
    build().map_err(|error| match description() {
        Some((name, value)) => format!("hwloc cannot read {name}={value}"),
        None => error.to_string(),
    })
}

/// The CPUs of an object or, for a device, of what it is attached to.
fn cpus_near(object: &TopologyObject) -> Numbers {
    let cpus = object.cpuset().or_else(|| object.first_non_io_ancestor()?.cpuset());
    cpus.iter().flat_map(|cpus| cpus.iter_set()).map(usize::from).collect()
}

fn is_a(device: Device, object: &TopologyObject) -> bool {
    let named =
        |prefix: &str| object.name().is_some_and(|name| name.to_bytes().starts_with(prefix.as_bytes()));
    match object.attributes() {
        Some(ObjectAttributes::PCIDevice(pci)) => device == Device::Gpu && is_gpu(pci),
        Some(ObjectAttributes::OSDevice(os)) => match (device, os.device_type()) {
            (Device::InfiniBand, OSDeviceType::OpenFabrics) => !named("hfi"),
            (Device::OmniPath, OSDeviceType::OpenFabrics) => named("hfi"),
            (Device::Ethernet, OSDeviceType::Network) => named("en") || named("eth"),
            (Device::Slingshot, OSDeviceType::Network) => named("hsn"),
            _ => false,
        },
        _ => false,
    }
}

/// Goes by PCI identity, which needs no vendor's library and leaves out a server's console adapter.
fn is_gpu(pci: &PCIDeviceAttributes) -> bool {
    const NVIDIA: u16 = 0x10de;
    const AMD: u16 = 0x1002;
    const INTEL: u16 = 0x8086;
    const VGA: u16 = 0x0300;
    const RENDERER: u16 = 0x0302;
    const OTHER_DISPLAY: u16 = 0x0380;
    const ACCELERATOR: u16 = 0x1200;
    matches!(
        (pci.vendor_id(), pci.class_id()),
        (NVIDIA | AMD, VGA | RENDERER | OTHER_DISPLAY | ACCELERATOR) | (INTEL, OTHER_DISPLAY)
    )
}
