//! Gives each rank of a node its CPUs, memory policy and GPUs, within what the proxy itself may use.

mod deal;
mod gpus;
mod kernel;
mod numbers;
mod request;
mod topology;

use std::{fmt, io};

pub use gpus::GPU_LISTS;
pub use numbers::Numbers;
pub use request::{Bind, Device, Gpus, Memory, Object, Request, Slot, Span, SyntaxError};
use topology::Topology;

/// One rank's place on its node. As text it is its CPUs and memory policy.
#[derive(Clone, Debug, Default)]
pub struct Binding {
    cpus: Option<Numbers>,
    memory: Memory,
    /// Made from another machine's topology, and so only to be shown.
    is_simulated: bool,
    /// Variables to add to the rank's environment.
    pub environment: Vec<(String, String)>,
    /// What `--report-bindings` shows after the rank and its host, if it was asked for.
    pub report: Option<String>,
}

impl Binding {
    /// Binds the calling thread, and so whatever it starts next. It allocates nothing and may run
    /// between `fork` and `exec`.
    pub fn apply(&self) -> io::Result<()> {
        if self.is_simulated {
            return Ok(());
        }
        self.cpus.iter().try_for_each(kernel::bind_cpus)?;
        kernel::bind_memory(&self.memory)
    }
}

impl fmt::Display for Binding {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.cpus {
            Some(cpus) => write!(out, "{cpus}")?,
            None => write!(out, "any")?,
        }
        match &self.memory {
            Memory::Inherited => Ok(()),
            policy => write!(out, " (memory {policy})"),
        }
    }
}

/// A request cannot be met on this node.
#[derive(Debug, thiserror::Error)]
pub enum BindingError {
    /// The kernel does not tell which CPUs we may use.
    #[error("cannot read the CPU mask: {0}")]
    Mask(#[from] io::Error),
    /// hwloc failed.
    #[error("cannot load the topology: {0}")]
    Topology(String),
    /// The request names something that is not there, or not ours to use.
    #[error("cannot bind: the job has no {0} on this node")]
    NoSuch(String),
    /// The request lists CPUs outside the inherited mask.
    #[error("cannot bind to CPUs {asked}: the job may use only {allowed}")]
    Denied {
        /// One rank's CPUs.
        asked: Numbers,
        /// The mask.
        allowed: Numbers,
    },
    /// One rank wants more GPUs than the node has.
    #[error("cannot give each rank {each} GPUs: the job has {there} on this node")]
    TooFewGpus {
        /// What each rank wants.
        each: usize,
        /// What there is.
        there: usize,
    },
}

/// Returns a binding for each of a node's `ranks`, in ascending rank order.
pub fn assign(request: &Request, ranks: usize) -> Result<Vec<Binding>, BindingError> {
    let plain =
        Request { bind: request.bind.clone(), cpus_per_rank: request.cpus_per_rank, ..Request::default() };
    let shares = match request.bind {
        _ if *request != plain => return assign_by_topology(request, ranks),
        Bind::None => vec![None; ranks],
        Bind::Evenly if topology::description().is_none() => {
            let allowed = kernel::allowed_cpus()?;
            match ranks > allowed.len() || (ranks == 1 && request.cpus_per_rank.is_none()) {
                true => vec![None; ranks],
                false => deal::evenly(&kernel::cores(&allowed), ranks, request.cpus_per_rank),
            }
        }
        _ => return assign_by_topology(request, ranks),
    };
    Ok(shares.into_iter().map(|cpus| Binding { cpus, ..Binding::default() }).collect())
}

/// How many such objects a job with this request has on this node.
pub fn count(request: &Request, object: &Object) -> Result<usize, BindingError> {
    let (_, usable) = topologies(&Request { map: Some(object.clone().into()), ..request.clone() })?;
    Ok(usable.cpus_of(object)?.len())
}

fn assign_by_topology(request: &Request, ranks: usize) -> Result<Vec<Binding>, BindingError> {
    let (whole, usable) = topologies(request)?;
    let environments = match &request.gpus {
        Some(gpus) => gpus::variables(gpus, &usable, ranks)?,
        None => vec![Vec::new(); ranks],
    };
    let bind = |(share, environment): (Option<Numbers>, Vec<(String, String)>)| {
        let cpus = share.or_else(|| request.cores.is_some().then(|| usable.allowed.clone()));
        let drawn = cpus.clone().unwrap_or_else(|| usable.allowed.clone());
        let memory = with_nodes(&request.memory, &drawn, &usable)?;
        let mut binding =
            Binding { cpus, memory, is_simulated: !whole.is_this_system(), environment, report: None };
        if request.report {
            binding.report = Some(format!("{} CPUs {binding}", whole.picture(&drawn)?));
        }
        Ok(binding)
    };
    deal::shares(request, &usable, ranks)?.into_iter().zip(environments).map(bind).collect()
}

/// All that we may use, and the part of it that the request keeps to.
fn topologies(request: &Request) -> Result<(Topology, Topology), BindingError> {
    let is_device = |span: &Span| matches!(span.object, Object::Device(..) | Object::Pci(_));
    let binds_to_device = matches!(&request.bind, Bind::To(span) if is_device(span));
    let whole =
        Topology::load(binds_to_device || request.map.iter().any(is_device) || request.gpus.is_some())?;
    let mut usable = whole.clone();
    if request.cores.is_some() {
        usable.allowed =
            deal::of_slots(&[Slot { package: None, cores: request.cores.clone() }], request, &whole)?;
    }
    Ok((whole, usable))
}

/// The policy of a rank on `cpus`, with its memory nodes spelled out.
fn with_nodes(memory: &Memory, cpus: &Numbers, topology: &Topology) -> Result<Memory, BindingError> {
    let mut memory = memory.clone();
    if let Memory::Bind(nodes) | Memory::Interleave(nodes) = &mut memory {
        let nodes = nodes.get_or_insert_with(|| topology.memory_nodes(Some(cpus)));
        if let Some(missing) = nodes.difference(&topology.memory_nodes(None)).next() {
            return Err(BindingError::NoSuch(format!("memory node {missing}")));
        }
    }
    Ok(memory)
}
