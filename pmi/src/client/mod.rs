//! The rank's side of PMI-1 and PMI-2.

mod handshake;
mod link;
mod mute;
mod spawn;

use std::io;
use std::os::unix::net::UnixStream;

pub use self::link::Link;
pub use self::mute::MuteLauncher;
use crate::wire::{Message, Version, WireError};
use crate::{BadNodeMap, Barrier, MAPPING_KEY, NodeMap, Spawn};

/// Why a call to the launcher failed.
#[derive(Debug, thiserror::Error)]
pub enum ClientError {
    /// The environment names a launcher but not our place in its job.
    #[error("the launcher's variable {0} is missing or not valid")]
    BadVariable(&'static str),
    /// The descriptor that `PMI_FD` names did not reach this process.
    #[error(
        "PMI_FD={0} is not a connection to the launcher. If a wrapper closes descriptors, as Python's \
         subprocess does, use mpiexec -pmi-port; if a rank started this program, start it with mpiexec"
    )]
    NotInherited(i32),
    /// Nobody answers at the address that `PMI_PORT` names.
    #[error("cannot reach the launcher through PMI_PORT={address}: {source}")]
    Unreachable {
        /// The host and port.
        address: String,
        /// What went wrong.
        source: io::Error,
    },
    /// The launcher has gone.
    #[error("the launcher closed its PMI connection")]
    Closed,
    /// The connection failed.
    #[error("the PMI connection to the launcher failed: {0}")]
    Io(#[from] io::Error),
    /// The request cannot be written, or the reply read.
    #[error(transparent)]
    Wire(#[from] WireError),
    /// The launcher's process mapping cannot be read.
    #[error(transparent)]
    Mapping(#[from] BadNodeMap),
    /// The launcher said no. The connection is still good.
    #[error("the launcher refused: {0}")]
    Refused(String),
    /// The launcher or the version of PMI lacks the feature.
    #[error("this launcher's PMI has no {0}")]
    Unsupported(&'static str),
}

/// What a rank learns when it joins its job.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Identity {
    /// Its rank.
    pub rank: u32,
    /// The number of ranks.
    pub size: u32,
    /// The index of its section of the command line; Slurm says -1.
    pub appnum: i32,
    /// The job's name.
    pub job: String,
    /// Whether another job spawned this one.
    pub is_spawned: bool,
    /// Bytes in a key, counting the NUL that C adds.
    pub max_key: usize,
    /// Bytes in a value, likewise.
    pub max_value: usize,
}

/// A rank's connection to Obelia, Hydra, Slurm or another PMI launcher. Every call waits for its reply.
///
/// ```no_run
/// use obelia_pmi::{Client, wire::Version};
///
/// let mut pmi = Client::from_environment(Version::One)?.expect("started by a launcher");
/// let (rank, size) = (pmi.identity().rank, pmi.identity().size);
/// pmi.put(&format!("address-{rank}"), "10.0.0.7:4000")?;
/// pmi.fence()?;
/// let neighbour = pmi.get(&format!("address-{}", (rank + 1) % size))?;
/// pmi.finalize()?;
/// # Ok::<(), obelia_pmi::ClientError>(())
/// ```
#[derive(Debug)]
pub struct Client {
    link: Link,
    version: Version,
    identity: Identity,
    /// The reply to `init`. Obelia's server packs into it what others must be asked for.
    greeting: Message,
}

impl Client {
    /// Who we are.
    pub fn identity(&self) -> &Identity {
        &self.identity
    }

    /// Whether the server is Obelia's and was asked for PMI-1.
    pub fn is_under_obelia(&self) -> bool {
        self.greeting.get("kvsname").is_some()
    }

    /// `MPI_UNIVERSE_SIZE`, if the launcher sets it.
    pub fn universe_size(&mut self) -> Result<Option<u32>, ClientError> {
        let text = match (self.greeting.get("universe"), self.version) {
            (Some(text), _) => Some(text.to_owned()),
            (None, Version::One) => self.call(Message::new("get_universe_size"))?.require("size").ok(),
            (None, Version::Two) => self.job_attribute("universeSize")?,
        };
        Ok(text.and_then(|text| text.parse().ok()).filter(|&size| size > 0))
    }

    /// Which ranks share a node, if the launcher says.
    pub fn node_map(&mut self) -> Result<Option<NodeMap>, ClientError> {
        let text = match self.greeting.get("mapping") {
            Some(text) => Some(text.to_owned()),
            None => self.job_attribute(MAPPING_KEY)?.filter(|text| !text.is_empty()),
        };
        Ok(text.map(|text| NodeMap::parse(&text, self.identity.size)).transpose()?)
    }

    /// Stores a value, which other ranks can get after the next fence.
    pub fn put(&mut self, key: &str, value: &str) -> Result<(), ClientError> {
        let request = match self.version {
            Version::One => Message::new("put").with("kvsname", &self.identity.job),
            Version::Two => Message::new("kvs-put"),
        };
        self.call(request.with("key", key).with("value", value)).map(drop)
    }

    /// Waits for every rank of the job.
    pub fn fence(&mut self) -> Result<(), ClientError> {
        self.call(self.request("barrier_in", "kvs-fence")).map(drop)
    }

    /// A fence among some ranks. Needs a server of PMI 1.2.
    pub fn fence_group(&mut self, barrier: &Barrier) -> Result<(), ClientError> {
        if *barrier == Barrier::WORLD {
            return self.fence();
        }
        if self.version == Version::Two || self.greeting.require::<u32>("pmi_subversion")? < 2 {
            return Err(ClientError::Unsupported("group barrier"));
        }
        self.call(Message::new("barrier_in").with("group", barrier)).map(drop)
    }

    /// Reads a value of this job. Never waits for it to be put.
    pub fn get(&mut self, key: &str) -> Result<Option<String>, ClientError> {
        self.get_from(&self.identity.job.clone(), key)
    }

    /// Reads a value of the job with that name.
    pub fn get_from(&mut self, job: &str, key: &str) -> Result<Option<String>, ClientError> {
        let request = match self.version {
            Version::One => Message::new("get").with("kvsname", job),
            Version::Two => Message::new("kvs-get").with("jobid", job).with("srcid", -1),
        };
        self.find(request.with("key", key))
    }

    /// Reads a value that the launcher defines, such as `PMI_process_mapping`.
    pub fn job_attribute(&mut self, key: &str) -> Result<Option<String>, ClientError> {
        match self.version {
            Version::One => self.get(key),
            Version::Two => self.find(Message::new("info-getjobattr").with("key", key)),
        }
    }

    /// Stores a value that the ranks of this node see at once. Needs PMI-2.
    pub fn put_node_attribute(&mut self, key: &str, value: &str) -> Result<(), ClientError> {
        self.call(self.request_v2("info-putnodeattr")?.with("key", key).with("value", value)).map(drop)
    }

    /// Reads such a value, and with `wait` waits until it has been put. Needs PMI-2.
    pub fn node_attribute(&mut self, key: &str, wait: bool) -> Result<Option<String>, ClientError> {
        let wait = if wait { "TRUE" } else { "FALSE" };
        self.find(self.request_v2("info-getnodeattr")?.with("key", key).with("wait", wait))
    }

    /// Swaps `value` with both neighbours in a ring of all ranks. Returns our position, the left
    /// neighbour's value and the right one's. Needs the PMI-2 of Slurm or Obelia.
    pub fn ring(&mut self, value: &str) -> Result<(u32, String, String), ClientError> {
        let request = self.request_v2("ring")?.with("ring-count", 1);
        let reply = self.call(request.with("ring-left", value).with("ring-right", value))?;
        Ok((reply.require("ring-count")?, reply.require("ring-left")?, reply.require("ring-right")?))
    }

    /// Makes `port` known under the name `service`.
    pub fn publish(&mut self, service: &str, port: &str) -> Result<(), ClientError> {
        self.call(self.name_request("publish", service, Some(port))).map(drop)
    }

    /// The port that was published under `service`.
    pub fn lookup(&mut self, service: &str) -> Result<Option<String>, ClientError> {
        self.find(self.name_request("lookup", service, None))
    }

    /// Withdraws a name.
    pub fn unpublish(&mut self, service: &str) -> Result<(), ClientError> {
        self.call(self.name_request("unpublish", service, None)).map(drop)
    }

    /// Starts another job, and returns its name if the launcher tells it. PMI cannot carry
    /// [`Program::environment`](crate::Program::environment).
    pub fn spawn(&mut self, spawn: &Spawn) -> Result<Option<String>, ClientError> {
        let messages: Vec<Message> = match self.version {
            Version::One => spawn::blocks(spawn).collect(),
            Version::Two => vec![spawn::message(spawn)],
        };
        if spawn.programs.is_empty() || spawn.programs.iter().any(|program| program.count == 0) {
            return Err(ClientError::Unsupported("spawn of no processes"));
        }
        self.link.send(self.version, &messages)?;
        Ok(self.link.receive()?.require("jobid").ok())
    }

    /// Asks the launcher to end the job with exit status `code`. The caller should then exit.
    pub fn abort(&mut self, code: i32, message: &str) -> Result<(), ClientError> {
        let abort = Message::new("abort").with("exitcode", code);
        let abort = match self.version {
            Version::One => {
                abort.with_optional("value", self.is_under_obelia().then(|| message.replace('\n', " ")))
            }
            Version::Two => {
                abort.with("isworld", "TRUE").with_optional("msg", Some(message).filter(|m| !m.is_empty()))
            }
        };
        self.link.send(self.version, &[abort])
    }

    /// Tells the launcher that this rank may now exit.
    pub fn finalize(&mut self) -> Result<(), ClientError> {
        self.call(Message::new("finalize")).map(drop)
    }

    /// Gives up the connection, for someone else to go on with.
    pub fn into_socket(self) -> UnixStream {
        self.link.into_socket()
    }

    fn request(&self, v1: &str, v2: &str) -> Message {
        Message::new(if self.version == Version::One { v1 } else { v2 })
    }

    fn request_v2(&self, command: &'static str) -> Result<Message, ClientError> {
        (self.version == Version::Two).then(|| Message::new(command)).ok_or(ClientError::Unsupported(command))
    }

    fn name_request(&self, verb: &str, service: &str, port: Option<&str>) -> Message {
        let request = self.request(&format!("{verb}_name"), &format!("name-{verb}"));
        match self.version {
            Version::One => request.with("service", service).with_optional("port", port),
            Version::Two => request.with("name", service).with_optional("port", port).with("infokeycount", 0),
        }
    }

    fn call(&mut self, request: Message) -> Result<Message, ClientError> {
        self.link.call(self.version, &request)
    }

    /// Servers report a missing key as a refusal, as `found=FALSE`, or by leaving the value out.
    fn find(&mut self, request: Message) -> Result<Option<String>, ClientError> {
        let reply = match self.call(request) {
            Err(ClientError::Refused(_)) => return Ok(None),
            reply => reply?,
        };
        let is_found = reply.get("found").is_none() || reply.flag("found");
        let value = reply.get("value").or(reply.get("port")).filter(|_| is_found);
        // Hydra 4.1 writes this field behind the one that should end the line.
        Ok(value.map(|value| value.strip_suffix(" found=TRUE").unwrap_or(value).to_owned()))
    }
}
