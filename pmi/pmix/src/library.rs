//! Loads libpmix.
#![allow(unsafe_code)]

use std::ffi::{c_char, c_int, c_void};
use std::path::{Path, PathBuf};

use libc::{gid_t, uid_t};
use libloading::os::unix::{Library as Loaded, RTLD_GLOBAL, RTLD_NOW};

use crate::abi::{
    App, ExportDone, Info, Module, Namespace, OPERATION_SUCCEEDED, Proc, Published, SUCCESS, SimplyDone,
    Status, Value,
};
use crate::data::read_text;

/// Why PMIx failed.
#[derive(Debug, thiserror::Error)]
pub enum PmixError {
    /// libpmix is absent or too old.
    #[error(
        "PMIx needs {library}, which cannot be loaded ({reason}); install it (Debian and Ubuntu: libpmix2) or \
         name it in OBELIA_PMIX_LIBRARY"
    )]
    NoLibrary {
        /// The name that was tried.
        library: PathBuf,
        /// What the dynamic loader said.
        reason: String,
    },
    /// libpmix returned an error.
    #[error("{function} failed: {status}")]
    Call {
        /// From which function.
        function: &'static str,
        /// The error's name.
        status: String,
    },
    /// The server needs a directory for its files and its ranks'.
    #[error("cannot make a temporary directory for PMIx: {0}")]
    Directory(std::io::Error),
    /// The launcher left out something that every job has.
    #[error("the PMIx launcher did not give {0}")]
    Missing(&'static str),
}

macro_rules! functions {
    ($($field:ident = $symbol:literal ($($argument:ty),*) -> $result:ty;)*) => {
        /// The functions of libpmix, which is never unloaded.
        #[derive(Clone, Copy, Debug)]
        pub struct Library {
            $(pub $field: unsafe extern "C" fn($($argument),*) -> $result,)*
        }

        impl Library {
            fn open(path: &Path) -> Result<Self, libloading::Error> {
                // SAFETY: libpmix's initializers have no preconditions. Its plug-ins need its symbols global.
                let loaded = std::mem::ManuallyDrop::new(unsafe { Loaded::open(Some(path), RTLD_NOW | RTLD_GLOBAL)? });
                // SAFETY: each type is the one that the PMIx standard gives the function.
                unsafe { Ok(Self { $($field: *loaded.get($symbol)?,)* }) }
            }
        }
    };
}

functions! {
    error_string = "PMIx_Error_string"(Status) -> *const c_char;
    init = "PMIx_Init"(*mut Proc, *const Info, usize) -> Status;
    finalize = "PMIx_Finalize"(*const Info, usize) -> Status;
    abort = "PMIx_Abort"(c_int, *const c_char, *const Proc, usize) -> Status;
    put = "PMIx_Put"(u8, *const c_char, *const Value) -> Status;
    commit = "PMIx_Commit"() -> Status;
    fence = "PMIx_Fence"(*const Proc, usize, *const Info, usize) -> Status;
    get = "PMIx_Get"(*const Proc, *const c_char, *const Info, usize, *mut *mut Value) -> Status;
    publish = "PMIx_Publish"(*const Info, usize) -> Status;
    lookup = "PMIx_Lookup"(*mut Published, usize, *const Info, usize) -> Status;
    unpublish = "PMIx_Unpublish"(*const *const c_char, *const Info, usize) -> Status;
    spawn = "PMIx_Spawn"(*const Info, usize, *const App, usize, *mut u8) -> Status;
    server_init = "PMIx_server_init"(*const Module, *const Info, usize) -> Status;
    server_finalize = "PMIx_server_finalize"() -> Status;
    register_job = "PMIx_server_register_nspace"
        (*const Namespace, c_int, *const Info, usize, Option<SimplyDone>, *mut c_void) -> Status;
    register_rank = "PMIx_server_register_client"
        (*const Proc, uid_t, gid_t, *mut c_void, Option<SimplyDone>, *mut c_void) -> Status;
    setup_fork = "PMIx_server_setup_fork"(*const Proc, *mut *mut *mut c_char) -> Status;
    export = "PMIx_server_dmodex_request"(*const Proc, ExportDone, *mut c_void) -> Status;
}

impl Library {
    pub fn load(path: &Path) -> Result<Self, PmixError> {
        Self::open(path).map_err(|error| {
            let reason =
                std::error::Error::source(&error).map_or_else(|| error.to_string(), ToString::to_string);
            PmixError::NoLibrary { library: path.to_owned(), reason }
        })
    }

    pub fn check(&self, function: &'static str, status: Status) -> Result<(), PmixError> {
        if matches!(status, SUCCESS | OPERATION_SUCCEEDED) {
            return Ok(());
        }
        // SAFETY: it takes any number and returns a static C string.
        Err(PmixError::Call { function, status: unsafe { read_text((self.error_string)(status)) } })
    }
}
