//! The launcher's side of PMIx. libpmix listens on a loopback port and serves the ranks from a thread of
//! its own; what it cannot settle on this node comes out as a [`Call`].
#![allow(unsafe_code)]

mod call;
mod completion;
mod upcalls;
mod world;

use std::ffi::{CStr, OsStr, OsString, c_char};
use std::fs::Permissions;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::ptr;
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use obelia_pmi::Process;

pub use self::call::Call;
pub use self::completion::{Completion, Outcome};
pub use self::world::World;
use crate::abi::{Proc, key};
use crate::data::{Datum, Infos, until_null};
use crate::library::{Library, PmixError};

/// A libpmix whose thread is stuck must not keep the job from ending.
const FINALIZE_PATIENCE: Duration = Duration::from_secs(2);

const STORE_VARIABLE: &str = "PMIX_GDS_MODULE";

/// The PMIx server of this node, for all of its jobs. A process can start only one.
#[derive(Debug)]
pub struct Server {
    library: Library,
    calls: Receiver<Call>,
    directory: tempfile::TempDir,
}

impl Server {
    /// Starts serving as the node called `host`, on the `preferred` libpmix if that loads and else on
    /// `library`. Its thread runs `wake` after it has queued a call.
    pub fn start(
        preferred: Option<&Path>,
        library: &Path,
        host: &str,
        wake: impl Fn() + Send + Sync + 'static,
    ) -> Result<Self, PmixError> {
        let library =
            preferred.and_then(|path| Library::load(path).ok()).map_or_else(|| Library::load(library), Ok)?;
        let directory = tempfile::Builder::new()
            .prefix("obelia-pmix-")
            .permissions(Permissions::from_mode(0o700))
            .tempdir()
            .map_err(PmixError::Directory)?;
        let path = directory.path().to_string_lossy();
        let settings = Infos::default()
            .with(key::HOST_NAME, Datum::text(host))
            .with(key::KEEP_DOMAINS, Datum::Flag(true))
            .with(key::SERVER_DIRECTORY, Datum::text(&path))
            .with(key::SYSTEM_DIRECTORY, Datum::text(&path));
        let (sender, calls) = mpsc::channel();
        let module = upcalls::module(move |call| {
            // Once the server has gone, nobody is left to care.
            let _ = sender.send(call);
            wake();
        });
        // SAFETY: the module is static, and libpmix copies the settings.
        let status = unsafe { (library.server_init)(module, settings.as_ptr(), settings.len()) };
        library.check("PMIx_server_init", status)?;
        Ok(Self { library, calls, directory })
    }

    /// Makes a job known: one that has ranks here, or one that ours connect to.
    pub fn register(&self, world: &World) -> Result<(), PmixError> {
        std::fs::create_dir(self.directory.path().join(&world.name)).map_err(PmixError::Directory)?;
        let facts = world.facts(self.directory.path());
        let local_ranks = world.here.map_or(0, |node| world.nodes.ranks_on(node).len()) as i32;
        let name = Proc::new(&world.name, 0).namespace;
        // SAFETY: with no callback it returns when it has copied the facts.
        let status = unsafe {
            (self.library.register_job)(
                &name,
                local_ranks,
                facts.as_ptr(),
                facts.len(),
                None,
                ptr::null_mut(),
            )
        };
        self.library.check("PMIx_server_register_nspace", status)
    }

    /// Lets a rank of a registered job connect, and returns the variables by which it finds us.
    pub fn admit(&self, process: &Process) -> Result<Vec<(OsString, OsString)>, PmixError> {
        let proc = Proc::from(process);
        // SAFETY: with no callback it returns when it is done with `proc`.
        let status = unsafe {
            let (user, group) = (libc::geteuid(), libc::getegid());
            (self.library.register_rank)(&proc, user, group, ptr::null_mut(), None, ptr::null_mut())
        };
        self.library.check("PMIx_server_register_client", status)?;

        let mut list: *mut *mut c_char = ptr::null_mut();
        // SAFETY: it makes `list` a null-terminated list of strings.
        let status = unsafe { (self.library.setup_fork)(&proc, &mut list) };
        self.library.check("PMIx_server_setup_fork", status)?;
        // SAFETY: the list and its strings come from `malloc` and are ours.
        let variables = unsafe {
            let entries = until_null(list.cast());
            let variables: Vec<_> =
                entries.iter().filter_map(|&entry| split_variable(CStr::from_ptr(entry))).collect();
            entries.into_iter().for_each(|entry| libc::free(entry.cast_mut().cast()));
            libc::free(list.cast());
            variables
        };
        // The shared-memory stores differ between versions, and ranks may bring their own libpmix.
        let others = variables.into_iter().filter(|(name, _)| name != STORE_VARIABLE);
        Ok(others.chain([(STORE_VARIABLE.into(), "hash".into())]).collect())
    }

    /// Asks for what a rank of this node has committed. It comes as [`Call::Exported`] once it has.
    pub fn export(&self, process: &Process, token: u64) -> Result<(), PmixError> {
        let token = ptr::without_provenance_mut(token as usize);
        // SAFETY: it copies the name, and only hands the token back.
        let status = unsafe { (self.library.export)(&Proc::from(process), upcalls::exported, token) };
        self.library.check("PMIx_server_dmodex_request", status)
    }

    /// The next thing that libpmix wants.
    pub fn next_call(&self) -> Option<Call> {
        self.calls.try_recv().ok()
    }
}

impl Drop for Server {
    /// Also removes the files that ranks asked to have removed, such as Open MPI's in `/dev/shm`.
    fn drop(&mut self) {
        let (finalize, (finished, wait)) = (self.library.server_finalize, mpsc::channel());
        // SAFETY: `start` initialized it, and nothing else can call it any more.
        let thread = std::thread::Builder::new().spawn(move || finished.send(unsafe { finalize() }));
        if thread.is_ok() {
            let _ = wait.recv_timeout(FINALIZE_PATIENCE);
        }
    }
}

fn split_variable(entry: &CStr) -> Option<(OsString, OsString)> {
    let mut parts = entry.to_bytes().splitn(2, |&byte| byte == b'=').map(OsStr::from_bytes);
    Some((parts.next()?.to_owned(), parts.next()?.to_owned()))
}
