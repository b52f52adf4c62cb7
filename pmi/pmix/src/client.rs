//! The rank's side of PMIx.
#![allow(unsafe_code)]

use std::ffi::CString;
use std::path::Path;
use std::ptr;

use obelia_pmi::{NodeMap, Process, Program};

use crate::abi::{self, App, Namespace, Proc, Published, Value, key};
use crate::data::{Argv, Datum, Infos, c_string, fixed};
use crate::library::{Library, PmixError};

/// A rank's connection to a PMIx launcher. Every call waits for its result, and libpmix copies what it keeps.
#[derive(Debug)]
pub struct Client {
    library: Library,
    me: Proc,
}

impl Client {
    /// Loads libpmix from `library` and joins the job that the `PMIX_*` variables name.
    pub fn connect(library: &Path) -> Result<Self, PmixError> {
        let library = Library::load(library)?;
        let mut me = Proc::new("", 0);
        // SAFETY: it fills in `me`.
        library.check("PMIx_Init", unsafe { (library.init)(&mut me, ptr::null(), 0) })?;
        Ok(Self { library, me })
    }

    /// The job's name.
    pub fn job(&self) -> String {
        self.me.job()
    }

    /// Our rank.
    pub fn rank(&self) -> u32 {
        self.me.rank
    }

    /// The number of ranks.
    pub fn size(&self) -> Result<u32, PmixError> {
        self.number(Process::EVERY_RANK, key::JOB_SIZE).ok_or(PmixError::Missing("the job's size"))
    }

    /// The index of our section of the command line.
    pub fn appnum(&self) -> Option<u32> {
        self.number(self.me.rank, key::APPNUM)
    }

    /// `MPI_UNIVERSE_SIZE`, if the launcher sets it.
    pub fn universe_size(&self) -> Option<u32> {
        self.number(Process::EVERY_RANK, key::UNIVERSE_SIZE)
    }

    /// Which ranks share a node, if the launcher says.
    pub fn node_map(&self) -> Option<NodeMap> {
        let size = self.size().ok()?;
        let text = self.fact(Process::EVERY_RANK, key::PROCESS_MAPPING).and_then(Datum::into_text);
        text.and_then(|text| NodeMap::parse(&text, size).ok()).or_else(|| {
            let nodes: Option<Vec<u32>> = (0..size).map(|rank| self.number(rank, key::NODE_ID)).collect();
            Some(NodeMap::from_labels(nodes?))
        })
    }

    /// Stores a value of ours, which other ranks can get after the next fence.
    pub fn put(&mut self, key: &str, value: &[u8]) -> Result<(), PmixError> {
        let (key, value) = (c_string(key), Datum::Bytes(value.to_vec()));
        // SAFETY: both outlive the call.
        self.library
            .check("PMIx_Put", unsafe { (self.library.put)(abi::SCOPE_GLOBAL, key.as_ptr(), &value.view()) })
    }

    /// Waits for every rank of the job.
    pub fn fence(&mut self) -> Result<(), PmixError> {
        // SAFETY: we are initialized.
        self.library.check("PMIx_Commit", unsafe { (self.library.commit)() })?;
        let collect = Infos::default().with(key::COLLECT_DATA, Datum::Flag(true));
        // SAFETY: `collect` outlives the call, and no list of ranks means the whole job.
        self.library.check("PMIx_Fence", unsafe { (self.library.fence)(ptr::null(), 0, collect.as_ptr(), 1) })
    }

    /// Reads a value that `owner` put. Never waits for it to be put.
    pub fn get(&self, owner: u32, key: &str) -> Result<Option<Vec<u8>>, PmixError> {
        Ok(match self.read(owner, key, key::IMMEDIATE)? {
            Some(Datum::Bytes(bytes)) => Some(bytes),
            _ => None,
        })
    }

    /// Makes `port` known under the name `service`.
    pub fn publish(&mut self, service: &str, port: &str) -> Result<(), PmixError> {
        let entry = Infos::default().with(service, Datum::text(port));
        // SAFETY: `entry` outlives the call.
        self.library.check("PMIx_Publish", unsafe { (self.library.publish)(entry.as_ptr(), 1) })
    }

    /// The port that was published under `service`.
    pub fn lookup(&mut self, service: &str) -> Result<Option<String>, PmixError> {
        let mut entry = Published { publisher: self.me, key: fixed(service), value: Value::UNDEFINED };
        // SAFETY: it fills in the one entry.
        let status = unsafe { (self.library.lookup)(&mut entry, 1, ptr::null(), 0) };
        if status != abi::ERR_NOT_FOUND {
            self.library.check("PMIx_Lookup", status)?;
        }
        // SAFETY: the value is still undefined, or is now ours.
        Ok(unsafe { Datum::take(&entry.value) }.and_then(Datum::into_text))
    }

    /// Withdraws a name.
    pub fn unpublish(&mut self, service: &str) -> Result<(), PmixError> {
        let keys = [c_string(service)];
        // SAFETY: the list outlives the call.
        let status = unsafe { (self.library.unpublish)(Argv::new(&keys).as_ptr(), ptr::null(), 0) };
        self.library.check("PMIx_Unpublish", status)
    }

    /// Starts another job.
    pub fn spawn(&mut self, programs: &[Program]) -> Result<(), PmixError> {
        let parts: Vec<AppParts> = programs.iter().map(AppParts::new).collect();
        let lists: Vec<[Argv<'_>; 2]> =
            parts.iter().map(|part| [Argv::new(&part.words), Argv::new(&part.environment)]).collect();
        let apps: Vec<App> = (programs.iter().zip(&parts).zip(&lists))
            .map(|((program, part), [argv, environment])| App {
                command: part.words[0].as_ptr(),
                argv: argv.as_ptr(),
                environment: environment.as_ptr(),
                directory: ptr::null(),
                count: program.count as i32,
                info: part.hints.as_ptr(),
                info_count: part.hints.len(),
            })
            .collect();
        let mut job: Namespace = [0; _];
        // SAFETY: `parts` and `lists` outlive the call, and `job` has room for any name.
        let status =
            unsafe { (self.library.spawn)(ptr::null(), 0, apps.as_ptr(), apps.len(), job.as_mut_ptr()) };
        self.library.check("PMIx_Spawn", status)
    }

    /// Asks the launcher to end the job with exit status `code`. The caller should then exit.
    pub fn abort(&mut self, code: i32, message: &str) -> Result<(), PmixError> {
        let message = c_string(message);
        // SAFETY: `message` outlives the call, and no list of ranks means the whole job.
        self.library
            .check("PMIx_Abort", unsafe { (self.library.abort)(code, message.as_ptr(), ptr::null(), 0) })
    }

    /// Tells the launcher that this rank may now exit.
    pub fn finalize(&mut self) -> Result<(), PmixError> {
        // SAFETY: libpmix refuses a second call, and any call after this one.
        self.library.check("PMIx_Finalize", unsafe { (self.library.finalize)(ptr::null(), 0) })
    }

    fn number(&self, rank: u32, key: &str) -> Option<u32> {
        match self.fact(rank, key)? {
            Datum::Number(number) => Some(number),
            _ => None,
        }
    }

    /// Something that the launcher gave us at the start.
    fn fact(&self, rank: u32, key: &str) -> Option<Datum> {
        self.read(rank, key, key::OPTIONAL).ok().flatten()
    }

    /// `reach` says how far libpmix may look: without it, a get of a missing key waits for ever.
    fn read(&self, rank: u32, key: &str, reach: &str) -> Result<Option<Datum>, PmixError> {
        let (owner, key) = (Proc { rank, ..self.me }, c_string(key));
        let reach = Infos::default().with(reach, Datum::Flag(true));
        let mut value: *mut Value = ptr::null_mut();
        // SAFETY: the arguments outlive the call.
        let status = unsafe { (self.library.get)(&owner, key.as_ptr(), reach.as_ptr(), 1, &mut value) };
        if status != abi::ERR_NOT_FOUND {
            self.library.check("PMIx_Get", status)?;
        }
        // SAFETY: it is still null, or points to a value from `malloc` that is now ours.
        unsafe {
            let datum = value.as_ref().and_then(|value| Datum::take(value));
            libc::free(value.cast());
            Ok(datum)
        }
    }
}

/// What an [`App`] points to.
struct AppParts {
    words: Vec<CString>,
    environment: Vec<CString>,
    hints: Infos,
}

impl AppParts {
    fn new(program: &Program) -> Self {
        let mut hints = Infos::default();
        for (name, value) in &program.info {
            if let Some((_, key)) = key::SPAWN_HINTS.iter().find(|(mpi_name, _)| mpi_name == name) {
                hints = hints.with(key, Datum::text(value));
            }
        }
        Self {
            words: [&program.command]
                .into_iter()
                .chain(&program.arguments)
                .map(|word| c_string(word))
                .collect(),
            environment: program
                .environment
                .iter()
                .map(|(name, value)| c_string(&format!("{name}={value}")))
                .collect(),
            hints,
        }
    }
}
