//! Gives each rank its own GPUs, through the variables that the vendors' runtimes read.

use std::env;

use super::{BindingError, Device, Gpus, Object, topology::Topology};

const CUDA: &str = "CUDA_VISIBLE_DEVICES";
const HIP: &str = "HIP_VISIBLE_DEVICES";
const LEVEL_ZERO: &str = "ZE_AFFINITY_MASK";
/// HIP counts within the devices that this one leaves.
const ROCR: &str = "ROCR_VISIBLE_DEVICES";

/// The variables that narrow which GPUs a process sees.
pub const GPU_LISTS: [&str; 4] = [CUDA, HIP, LEVEL_ZERO, ROCR];

const TILES_PER_GPU: usize = 2;

type Variables = Vec<(String, String)>;

/// The variables of each rank. Ranks share devices only if there are too few.
pub fn variables(gpus: &Gpus, topology: &Topology, ranks: usize) -> Result<Vec<Variables>, BindingError> {
    let listed = |name: &str| -> Option<Vec<String>> {
        let sent = || gpus.visible.iter().find(|(listed, _)| listed == name).map(|(_, value)| value.clone());
        Some(env::var(name).ok().or_else(sent)?.split_terminator(',').map(str::to_owned).collect())
    };
    let found = topology.cpus_of(&Object::Device(Device::Gpu, None)).map(|found| found.len()).ok();
    // A container may hide the PCI bus. Then we take the user's word that there are enough.
    let unlisted = found.unwrap_or(ranks * gpus.per_rank.map_or(1, usize::from));
    let numbered = |count: usize| (0..count).map(|index| index.to_string()).collect();

    let mut all = vec![Variables::new(); ranks];
    for name in if gpus.tiles { &[LEVEL_ZERO][..] } else { &[CUDA, HIP, LEVEL_ZERO] } {
        let inherited = match *name {
            HIP => listed(HIP).or_else(|| Some(numbered(listed(ROCR)?.len()))).or_else(|| listed(CUDA)),
            _ => listed(name),
        };
        let is_narrowed = inherited.is_some();
        let mut devices: Vec<String> = inherited.unwrap_or_else(|| numbered(unlisted));
        if gpus.tiles {
            devices = devices.iter().flat_map(|device| tiles_of(device)).collect();
        }
        let each = gpus.per_rank.map_or((devices.len() / ranks.max(1)).max(1), usize::from);
        if each > devices.len() {
            return Err(BindingError::TooFewGpus { each, there: devices.len() });
        }
        for (rank, variables) in all.iter_mut().enumerate() {
            let own = (rank * each..(rank + 1) * each).map(|at| devices[at % devices.len()].as_str());
            variables.push(((*name).to_owned(), own.collect::<Vec<_>>().join(",")));
            if *name == CUDA && !is_narrowed && found.is_some() {
                // Our numbers follow the bus, as `-map-by gpu` does; CUDA's own put the fastest first.
                variables.push(("CUDA_DEVICE_ORDER".to_owned(), "PCI_BUS_ID".to_owned()));
            }
        }
    }
    Ok(all)
}

fn tiles_of(device: &str) -> Vec<String> {
    match device.contains('.') {
        true => vec![device.to_owned()],
        false => (0..TILES_PER_GPU).map(|tile| format!("{device}.{tile}")).collect(),
    }
}
