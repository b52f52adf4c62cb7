//! The part of libfabric's headers that we use.
//!
//! The library allocates the descriptions that grow from release to release, so we declare only
//! their beginnings. Nearly every call goes through a table that hangs on its object.
#![allow(unsafe_code, non_camel_case_types)]

use std::ffi::{c_char, c_int, c_void};

use crate::foreign::{constants, functions, structs};

/// 1.9, the oldest interface that has all we need.
pub const VERSION: u32 = 1 << 16 | 9;

functions! {
    "libfabric.so.1":
    fi_getinfo(u32, *const c_char, *const c_char, u64, *const fi_info, *mut *mut fi_info) -> c_int;
    fi_dupinfo(*const fi_info) -> *mut fi_info;
    fi_freeinfo(*mut fi_info);
    fi_fabric(*mut fi_fabric_attr, *mut *mut fid_fabric, Context) -> c_int;
    fi_strerror(c_int) -> *const c_char;
}

pub type Context = *mut c_void;
/// Makes a `Child` of a `Parent`, as some `Attributes` describe it.
pub type Open<Parent, Attributes, Child> =
    unsafe extern "C" fn(*mut Parent, *mut Attributes, *mut *mut Child, Context) -> c_int;
type Register =
    unsafe extern "C" fn(*mut fid, usize, usize, u64, u64, u64, u64, *mut *mut fid_mr, Context) -> c_int;
type Message = unsafe extern "C" fn(*mut fid_ep, *mut u8, usize, Context, u64, Context) -> isize;
type Access = unsafe extern "C" fn(*mut fid_ep, *const fi_msg_rma, u64) -> isize;

structs! {
    prefix fi_info {
        next: *mut fi_info, caps: u64, mode: u64, addr_format: u32, _addresses: [usize; 7],
        ep_attr: *mut fi_ep_attr, domain_attr: *mut fi_domain_attr, fabric_attr: *mut fi_fabric_attr,
    }
    prefix fi_ep_attr { kind: u32 = "type", _protocol: [u32; 2], max_msg_size: usize }
    prefix fi_domain_attr {
        _domain: usize, name: *const c_char, threading: u32, _progress: [u32; 2], resource_mgmt: u32,
        av_type: u32, mr_mode: u32, mr_key_size: usize,
    }
    prefix fi_fabric_attr { _fabric: usize, name: *const c_char, prov_name: *const c_char }

    whole fid { fclass: usize, context: Context, ops: *const fi_ops }
    prefix fi_ops {
        size: usize,
        close: Option<unsafe extern "C" fn(*mut fid) -> c_int>,
        bind: Option<unsafe extern "C" fn(*mut fid, *mut fid, u64) -> c_int>,
        control: Option<unsafe extern "C" fn(*mut fid, u32, *mut c_void) -> c_int>,
    }
    prefix fid_fabric { fid: fid, ops: *const fi_ops_fabric }
    prefix fi_ops_fabric {
        size: usize, domain: Option<Open<fid_fabric, fi_info, fid_domain>>, _others: [usize; 3],
        trywait: Option<unsafe extern "C" fn(*mut fid_fabric, *mut *mut fid, c_int) -> c_int>,
    }
    prefix fid_domain { fid: fid, ops: *const fi_ops_domain, mr: *const fi_ops_mr }
    prefix fi_ops_domain {
        size: usize,
        av_open: Option<Open<fid_domain, fi_av_attr, fid_av>>,
        cq_open: Option<Open<fid_domain, fi_cq_attr, fid_cq>>,
        endpoint: Option<Open<fid_domain, fi_info, fid_ep>>,
    }
    prefix fi_ops_mr { size: usize, reg: Option<Register> }
    prefix fid_mr { fid: fid, mem_desc: Context, key: u64 }

    whole fi_av_attr { kind: u32 = "type", rx_ctx_bits: c_int, count: usize, _sharing: [usize; 4] }
    prefix fid_av { fid: fid, ops: *const fi_ops_av }
    prefix fi_ops_av {
        size: usize,
        insert: Option<unsafe extern "C" fn(*mut fid_av, *const u8, usize, *mut u64, u64, Context) -> c_int>,
    }

    whole fi_cq_attr { size: usize, flags: u64, format: u32, wait_obj: u32, _signalling: [usize; 2] }
    prefix fid_cq { fid: fid, ops: *const fi_ops_cq }
    prefix fi_ops_cq {
        size: usize,
        read: Option<unsafe extern "C" fn(*mut fid_cq, *mut fi_cq_msg_entry, usize) -> isize>,
        _readfrom: usize,
        readerr: Option<unsafe extern "C" fn(*mut fid_cq, *mut fi_cq_err_entry, u64) -> isize>,
    }
    whole fi_cq_msg_entry { op_context: usize, flags: u64, len: usize }
    roomy fi_cq_err_entry { op_context: usize, _message: [u64; 6], err: c_int, _details_and_room: [u64; 6] }

    prefix fid_ep { fid: fid, _ops: usize, cm: *const fi_ops_cm, msg: *const fi_ops_msg, rma: *const fi_ops_rma }
    prefix fi_ops_cm {
        size: usize, _setname: usize,
        getname: Option<unsafe extern "C" fn(*mut fid, *mut u8, *mut usize) -> c_int>,
    }
    prefix fi_ops_msg { size: usize, recv: Option<Message>, _receives: [usize; 2], send: Option<Message> }
    prefix fi_ops_rma {
        size: usize, _reads: [usize; 2], readmsg: Option<Access>, _writes: [usize; 2], writemsg: Option<Access>,
    }
    whole fi_rma_iov { addr: u64, len: usize, key: u64 }
    whole fi_msg_rma {
        msg_iov: *const libc::iovec, desc: *const Context, iov_count: usize, addr: u64,
        rma_iov: *const fi_rma_iov, rma_iov_count: usize, context: Context, data: u64,
    }
    whole fi_context2 { internal: [usize; 8] }
}

constants! {
    flag_claims, "FI_", u64:
    MSG = 1 << 1, RMA = 1 << 2, READ = 1 << 8, WRITE = 1 << 9, RECV = 1 << 10, SEND = 1 << 11,
    REMOTE_READ = 1 << 12, REMOTE_WRITE = 1 << 13, COMPLETION = 1 << 24, DELIVERY_COMPLETE = 1 << 28,
    CONTEXT2 = 1 << 52, CONTEXT = 1 << 59,
}

constants! {
    constant_claims, "FI_", u32:
    EP_RDM = 3, THREAD_DOMAIN = 3, RM_ENABLED = 2, CQ_FORMAT_MSG = 2, WAIT_NONE = 0, WAIT_FD = 3,
    GETWAIT = 5, ENABLE = 6, EAGAIN = 11, EAVAIL = 259,
    MR_LOCAL = 1 << 2, MR_VIRT_ADDR = 1 << 4, MR_ALLOCATED = 1 << 5, MR_PROV_KEY = 1 << 6, MR_ENDPOINT = 1 << 9,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn layouts_and_constants_match_the_installed_headers() {
        let headers = ["rdma/fi_cm.h", "rdma/fi_errno.h", "rdma/fi_rma.h"];
        crate::foreign::assert_in_c(&headers, &[layout_claims(), flag_claims(), constant_claims()].concat());
    }
}
