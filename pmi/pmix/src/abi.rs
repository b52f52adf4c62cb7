//! The types, numbers and keys of the PMIx standard's C interface, as far as we use them.

use std::ffi::{c_char, c_int, c_void};

pub type Status = c_int;
pub const SUCCESS: Status = 0;
pub const ERROR: Status = -1;
pub const ERR_NOT_FOUND: Status = -46;
pub const ERR_NOT_SUPPORTED: Status = -47;
/// The work was done at once, and no callback will follow.
pub const OPERATION_SUCCEEDED: Status = -157;

pub const GROUP_DESTRUCT: c_int = 1;
pub const SCOPE_GLOBAL: u8 = 3;
/// A published value lasts until it is first read.
pub const FIRST_READ: u8 = 1;

/// Values of [`Value::kind`].
pub mod kind {
    pub const BOOL: u16 = 1;
    pub const STRING: u16 = 3;
    pub const SIZE: u16 = 4;
    pub const UINT16: u16 = 13;
    pub const UINT32: u16 = 14;
    pub const PROC: u16 = 22;
    pub const INFO: u16 = 24;
    pub const BYTE_OBJECT: u16 = 27;
    pub const PERSISTENCE: u16 = 30;
    pub const DATA_ARRAY: u16 = 39;
    pub const RANK: u16 = 40;
}

pub mod key {
    pub const ABOUT_RANK: &str = "pmix.pdata";
    pub const APPNUM: &str = "pmix.appnum";
    pub const COLLECT_DATA: &str = "pmix.collect";
    pub const DIRECTORY: &str = "pmix.tmpdir";
    pub const GROUP_CONTEXT: &str = "pmix.grp.ctxid";
    pub const GROUP_MEMBERS: &str = "pmix.grp.mbrs";
    pub const HOST: &str = "pmix.host";
    pub const HOSTFILE: &str = "pmix.hostfile";
    pub const HOST_NAME: &str = "pmix.hname";
    pub const IMMEDIATE: &str = "pmix.immediate";
    pub const JOB_DIRECTORY: &str = "pmix.nsdir";
    pub const JOB_ID: &str = "pmix.jobid";
    pub const JOB_SIZE: &str = "pmix.job.size";
    pub const KEEP_DOMAINS: &str = "pmix.fqdn";
    pub const LOCAL_RANK: &str = "pmix.lrank";
    pub const MAX_SIZE: &str = "pmix.max.size";
    pub const NODE_ID: &str = "pmix.nodeid";
    pub const NODE_NAMES: &str = "pmix.nmap";
    pub const NODE_RANK: &str = "pmix.nrank";
    pub const OPTIONAL: &str = "pmix.optional";
    pub const PROCESS_MAPPING: &str = "pmix.anlmap";
    pub const RANK: &str = "pmix.rank";
    pub const RANKS_BY_NODE: &str = "pmix.pmap";
    pub const SECTION_COUNT: &str = "pmix.job.napps";
    pub const SERVER_DIRECTORY: &str = "pmix.srvr.tmpdir";
    pub const SYSTEM_DIRECTORY: &str = "pmix.sys.tmpdir";
    pub const UNIVERSE_SIZE: &str = "pmix.univ.size";
    pub const WAIT: &str = "pmix.wait";
    pub const WORKING_DIRECTORY: &str = "pmix.wdir";

    /// MPI's info keys for a spawn, each with its PMIx key.
    pub const SPAWN_HINTS: [(&str, &str); 3] =
        [("host", HOST), ("hostfile", HOSTFILE), ("wdir", WORKING_DIRECTORY)];
}

pub type Namespace = [u8; 256];
pub type Key = [u8; 512];

/// `pmix_proc_t`
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct Proc {
    pub namespace: Namespace,
    pub rank: u32,
}

/// `pmix_value_t`
#[repr(C)]
pub struct Value {
    pub kind: u16,
    pub payload: Payload,
}

impl Value {
    pub const UNDEFINED: Self = Self { kind: 0, payload: Payload { whole: [std::ptr::null(); 3] } };
}

#[repr(C)]
pub union Payload {
    pub flag: bool,
    pub persistence: u8,
    pub uint16: u16,
    pub uint32: u32,
    pub size: usize,
    pub array: *const DataArray,
    pub string: *const c_char,
    pub bytes: ByteObject,
    /// As large as the largest member that we leave out.
    pub whole: [*const c_void; 3],
}

/// `pmix_byte_object_t`
#[repr(C)]
#[derive(Clone, Copy)]
pub struct ByteObject {
    pub start: *const u8,
    pub length: usize,
}

/// `pmix_info_t`
#[repr(C)]
pub struct Info {
    pub key: Key,
    pub flags: u32,
    pub value: Value,
}

/// `pmix_pdata_t`
#[repr(C)]
pub struct Published {
    pub publisher: Proc,
    pub key: Key,
    pub value: Value,
}

/// `pmix_app_t`
#[repr(C)]
pub struct App {
    pub command: *const c_char,
    pub argv: *const *const c_char,
    pub environment: *const *const c_char,
    pub directory: *const c_char,
    pub count: c_int,
    pub info: *const Info,
    pub info_count: usize,
}

/// `pmix_data_array_t`
#[repr(C)]
pub struct DataArray {
    pub kind: u16,
    pub length: usize,
    pub start: *const c_void,
}

/// `pmix_server_module_t`: the host's functions, null where it has none. It has 28 slots in PMIx 4, and
/// later versions add theirs at the end.
pub type Module = [*const c_void; 64];

pub type Release = unsafe extern "C" fn(*mut c_void);
pub type SimplyDone = unsafe extern "C" fn(Status, *mut c_void);
pub type DataDone = unsafe extern "C" fn(Status, *const u8, usize, *mut c_void, Option<Release>, *mut c_void);
pub type InfoDone =
    unsafe extern "C" fn(Status, *const Info, usize, *mut c_void, Option<Release>, *mut c_void);
pub type LookupDone = unsafe extern "C" fn(Status, *const Published, usize, *mut c_void);
pub type SpawnDone = unsafe extern "C" fn(Status, *const Namespace, *mut c_void);
pub type ExportDone = unsafe extern "C" fn(Status, *const u8, usize, *mut c_void);
