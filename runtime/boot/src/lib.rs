//! How a rank finds its job: through PMI-1, PMI-2 or PMIx under any launcher, or alone as a singleton.
//!
//! ```
//! let mut boot = obelia_boot::Boot::connect()?;
//! boot.put("card", b"how to reach me")?;
//! boot.fence()?;
//! let neighbour = (boot.rank() + 1) % boot.size();
//! assert_eq!(boot.get(neighbour, "card")?.as_deref(), Some(&b"how to reach me"[..]));
//! boot.finalize()?;
//! # Ok::<(), obelia_boot::BootError>(())
//! ```

mod detect;
mod error;
mod launcher;
mod pmi;
mod pmix;
mod process;
mod singleton;

pub use error::BootError;
use launcher::{Launcher, Place};
pub use obelia_pmi::{NodeMap, Program, SEGMENT_KEY, Spawn};

/// The key under which a spawning job leaves its port for the spawned one.
pub const PARENT_PORT_KEY: &str = "PARENT_ROOT_PORT_NAME";

/// A rank's place in its job, and its line to the launcher.
pub struct Boot {
    launcher: Box<dyn Launcher>,
    place: Place,
    nodes: NodeMap,
}

impl Boot {
    /// Joins the job that started this process. Under Obelia's own launcher this is one round trip.
    pub fn connect() -> Result<Self, BootError> {
        let mut launcher = detect::launcher()?;
        let place = launcher.place()?;
        let nodes = match launcher.node_map()? {
            Some(nodes) => nodes,
            None => compare_host_names(launcher.as_mut(), place.size)?,
        };
        Ok(Self { launcher, place, nodes })
    }

    /// Our rank.
    pub fn rank(&self) -> u32 {
        self.place.rank
    }

    /// The number of ranks.
    pub fn size(&self) -> u32 {
        self.place.size
    }

    /// Tells this job from others.
    pub fn job(&self) -> u64 {
        self.place.job
    }

    /// `MPI_APPNUM`, if the launcher sets it.
    pub fn appnum(&self) -> Option<u32> {
        self.place.appnum
    }

    /// `MPI_UNIVERSE_SIZE`, if the launcher sets it.
    pub fn universe_size(&self) -> Option<u32> {
        self.place.universe_size
    }

    /// Whether another job spawned this one.
    pub fn is_spawned(&self) -> bool {
        self.place.is_spawned
    }

    /// Whether this process was started without a launcher.
    pub fn is_singleton(&self) -> bool {
        self.place.is_singleton
    }

    /// Which ranks share a node.
    pub fn nodes(&self) -> &NodeMap {
        &self.nodes
    }

    /// Stores a value of ours, of any length, which other ranks can get after the next fence.
    /// `key` is one word of at most 32 bytes.
    pub fn put(&mut self, key: &str, value: &[u8]) -> Result<(), BootError> {
        self.launcher.put(key, value)
    }

    /// Waits for every rank of the job.
    pub fn fence(&mut self) -> Result<(), BootError> {
        self.launcher.fence()
    }

    /// Reads a value that `owner` put before the last fence.
    pub fn get(&mut self, owner: u32, key: &str) -> Result<Option<Vec<u8>>, BootError> {
        self.launcher.get(owner, key)
    }

    /// Reads a value that the launcher or our parent defines: [`SEGMENT_KEY`] or [`PARENT_PORT_KEY`].
    pub fn launcher_value(&mut self, key: &str) -> Result<Option<String>, BootError> {
        self.launcher.launcher_value(key)
    }

    /// Starts another job, which reads `spawn.preput` through [`launcher_value`](Self::launcher_value).
    pub fn spawn(&mut self, spawn: &Spawn) -> Result<(), BootError> {
        self.launcher.spawn(spawn)
    }

    /// Makes `port` known under the name `service`.
    pub fn publish(&mut self, service: &str, port: &str) -> Result<(), BootError> {
        self.launcher.publish(service, port)
    }

    /// The port that was published under `service`.
    pub fn lookup(&mut self, service: &str) -> Result<Option<String>, BootError> {
        self.launcher.lookup(service)
    }

    /// Withdraws a name. It is an error if the name is not published.
    pub fn unpublish(&mut self, service: &str) -> Result<(), BootError> {
        self.launcher.unpublish(service)
    }

    /// Ends the job with exit status `code`. The user sees `message` once: from Obelia's launcher, or
    /// else on our stderr.
    pub fn abort(&mut self, code: i32, message: &str) -> ! {
        // The launcher may kill us as soon as it hears.
        process::flush_c_streams();
        if !self.launcher.shows_abort_messages() {
            eprintln!("obelia: rank {}: {message}", self.place.rank);
        }
        // If it cannot be told, it learns from our exit.
        let _ = self.launcher.abort(code, message);
        std::process::exit(code)
    }

    /// Tells the launcher that this rank may now exit.
    pub fn finalize(&mut self) -> Result<(), BootError> {
        self.launcher.finalize()
    }
}

/// For a launcher that gives no process mapping.
fn compare_host_names(launcher: &mut dyn Launcher, size: u32) -> Result<NodeMap, BootError> {
    launcher.put("host", nix::unistd::gethostname().unwrap_or_default().as_encoded_bytes())?;
    launcher.fence()?;
    let names: Vec<Option<Vec<u8>>> =
        (0..size).map(|rank| launcher.get(rank, "host")).collect::<Result<_, _>>()?;
    Ok(NodeMap::from_labels(names))
}
