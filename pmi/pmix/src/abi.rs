//! The types, numbers and keys of the PMIx standard's C interface, as far as we use them.

use std::ffi::{c_char, c_int, c_void};

pub type Status = c_int;
pub const SUCCESS: Status = 0;
pub const ERR_NOT_FOUND: Status = -46;
/// The work was done at once, and no callback will follow.
pub const OPERATION_SUCCEEDED: Status = -157;

/// Stands for every rank of a job.
pub const RANK_WILDCARD: u32 = u32::MAX - 1;
pub const SCOPE_GLOBAL: u8 = 3;

/// Values of [`Value::kind`].
pub mod kind {
    pub const BOOL: u16 = 1;
    pub const STRING: u16 = 3;
    pub const UINT32: u16 = 14;
    pub const BYTE_OBJECT: u16 = 27;
}

pub mod key {
    pub const APPNUM: &str = "pmix.appnum";
    pub const COLLECT_DATA: &str = "pmix.collect";
    pub const HOST: &str = "pmix.host";
    pub const HOSTFILE: &str = "pmix.hostfile";
    pub const IMMEDIATE: &str = "pmix.immediate";
    pub const JOB_SIZE: &str = "pmix.job.size";
    pub const NODE_ID: &str = "pmix.nodeid";
    pub const OPTIONAL: &str = "pmix.optional";
    pub const PROCESS_MAPPING: &str = "pmix.anlmap";
    pub const UNIVERSE_SIZE: &str = "pmix.univ.size";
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
    pub uint32: u32,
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
