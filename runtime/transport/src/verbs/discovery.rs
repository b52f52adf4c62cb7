//! Finds the ports that we will use: the fastest kind that is up, and those nearest this rank first.

use std::{fmt, fs, net::Ipv6Addr, path::Path, sync::Arc};

use obelia_settings::network::{LANES, VERBS_PORTS};

use super::{
    ffi::{self, API},
    objects::Device,
};
use crate::{Link, TransportError};

/// Tables of addresses are long and, past their start, empty.
const GIDS_SEARCHED: u32 = 32;

/// A port that is up.
pub struct Outlet {
    pub device: Arc<Device>,
    pub number: u8,
    pub attributes: ffi::ibv_port_attr,
    pub gid: ffi::ibv_gid_entry,
    /// Whether it hangs on another NUMA node than the CPU that we run on.
    pub is_far: bool,
}

impl Outlet {
    pub fn is_ethernet(&self) -> bool {
        u32::from(self.attributes.link_layer) == ffi::LINK_LAYER_ETHERNET
    }

    /// Greater is better. InfiniBand comes first, since an Ethernet need not be set up for RDMA.
    fn merit(&self) -> (bool, u32) {
        let wires = match self.attributes.active_width {
            2 => 4,
            4 => 8,
            8 => 12,
            16 => 2,
            _ => 1,
        };
        (!self.is_ethernet(), wires * u32::from(self.attributes.active_speed))
    }
}

impl fmt::Display for Outlet {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}:{}", self.device.name, self.number)
    }
}

/// Returns at least one.
pub fn outlets() -> Result<Vec<Outlet>, TransportError> {
    let absent = |why: &str| TransportError::Absent(why.into());
    if fs::read_dir("/dev/infiniband").is_err() {
        return Err(absent("there is no RDMA device"));
    }
    let api = API.as_ref().map_err(|_| absent("libibverbs.so.1 is missing, or older than rdma-core 35"))?;
    let mut found: Vec<Outlet> = Vec::new();
    for device in Device::open_all(api) {
        found.extend((1..=device.attributes.phys_port_cnt).filter_map(|number| outlet(&device, number)));
    }
    found.sort_by_cached_key(|outlet| (outlet.is_far, outlet.to_string()));
    let setting = VERBS_PORTS.get()?;
    if setting.is_empty() {
        let best = found
            .iter()
            .map(Outlet::merit)
            .max()
            .ok_or_else(|| absent("no InfiniBand or RoCE port is up"))?;
        found.retain(|outlet| outlet.merit() == best);
    } else {
        found = named(found, &setting)?;
    }
    found.truncate(LANES.get()?.get().min(Link::MAX_LANES).into());
    Ok(found)
}

/// The ports that the user asks for, in the user's order.
fn named(mut found: Vec<Outlet>, setting: &str) -> Result<Vec<Outlet>, TransportError> {
    let up: Vec<String> = found.iter().map(Outlet::to_string).collect();
    let place = |outlet: &Outlet| {
        setting
            .split(',')
            .map(str::trim)
            .position(|name| name == outlet.device.name || name == outlet.to_string())
    };
    found.retain(|outlet| place(outlet).is_some());
    found.sort_by_key(place);
    if found.is_empty() {
        let variable = VERBS_PORTS.about.variable;
        return Err(TransportError::Refused(format!(
            "{variable}={setting}: none is among those up: {}",
            up.join(", ")
        )));
    }
    Ok(found)
}

fn outlet(device: &Arc<Device>, number: u8) -> Option<Outlet> {
    let attributes = device.port(number).filter(|port| port.state == ffi::PORT_ACTIVE)?;
    let gids = (0..attributes.gid_tbl_len.min(GIDS_SEARCHED)).filter_map(|index| device.gid(number, index));
    // On Ethernet the routable kinds are preferred. On InfiniBand this leaves the first.
    let gid = gids.min_by_key(|entry| {
        let address = Ipv6Addr::from(entry.gid);
        let is_v2 = entry.gid_type == ffi::GID_TYPE_ROCE_V2;
        (!is_v2, is_v2 && address.to_ipv4_mapped().is_none(), is_v2 && address.is_unicast_link_local())
    })?;
    Some(Outlet { device: Arc::clone(device), number, attributes, gid, is_far: is_far(device) == Some(true) })
}

fn is_far(device: &Device) -> Option<bool> {
    let node = fs::read_to_string(Path::new(&device.folder).join("device/numa_node")).ok()?;
    let (node, cpu): (u32, usize) = (node.trim().parse().ok()?, nix::sched::sched_getcpu().ok()?);
    Some(!Path::new(&format!("/sys/devices/system/node/node{node}/cpu{cpu}")).exists())
}
