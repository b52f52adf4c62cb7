//! The part of `infiniband/verbs.h` that we use.
#![allow(unsafe_code, non_camel_case_types)]

use std::ffi::{c_char, c_int, c_void};

use crate::foreign::{constants, functions, structs};

pub type Gid = [u8; 16];
/// A protection domain or an address handle.
pub type Opaque = c_void;

functions! {
    "libibverbs.so.1":
    ibv_is_fork_initialized() -> u32;
    ibv_fork_init() -> c_int;
    ibv_get_device_list(*mut c_int) -> *mut *mut ibv_device;
    ibv_open_device(*mut ibv_device) -> *mut ibv_context;
    ibv_close_device(*mut ibv_context) -> c_int;
    ibv_query_device(*mut ibv_context, *mut ibv_device_attr) -> c_int;
    ibv_query_port(*mut ibv_context, u8, *mut ibv_port_attr) -> c_int;
    _ibv_query_gid_ex(*mut ibv_context, u32, u32, *mut ibv_gid_entry, u32, usize) -> c_int;
    ibv_get_async_event(*mut ibv_context, *mut ibv_async_event) -> c_int;
    ibv_ack_async_event(*mut ibv_async_event);
    ibv_alloc_pd(*mut ibv_context) -> *mut Opaque;
    ibv_dealloc_pd(*mut Opaque) -> c_int;
    ibv_reg_mr(*mut Opaque, *mut c_void, usize, u32) -> *mut ibv_mr;
    ibv_dereg_mr(*mut ibv_mr) -> c_int;
    ibv_create_comp_channel(*mut ibv_context) -> *mut ibv_comp_channel;
    ibv_destroy_comp_channel(*mut ibv_comp_channel) -> c_int;
    ibv_create_cq(*mut ibv_context, c_int, *mut c_void, *mut ibv_comp_channel, c_int) -> *mut Opaque;
    ibv_destroy_cq(*mut Opaque) -> c_int;
    ibv_get_cq_event(*mut ibv_comp_channel, *mut *mut Opaque, *mut *mut c_void) -> c_int;
    ibv_ack_cq_events(*mut Opaque, u32);
    ibv_create_srq(*mut Opaque, *mut ibv_srq_init_attr) -> *mut Opaque;
    ibv_destroy_srq(*mut Opaque) -> c_int;
    ibv_create_qp(*mut Opaque, *mut ibv_qp_init_attr) -> *mut ibv_qp;
    ibv_modify_qp(*mut ibv_qp, *mut ibv_qp_attr, u32) -> c_int;
    ibv_destroy_qp(*mut ibv_qp) -> c_int;
    ibv_create_ah(*mut Opaque, *mut ibv_ah_attr) -> *mut Opaque;
    ibv_destroy_ah(*mut Opaque) -> c_int;
    ibv_wc_status_str(u32) -> *const c_char;
}

type Post<Queue, Request> =
    Option<unsafe extern "C" fn(*mut Queue, *mut Request, *mut *mut Request) -> c_int>;

structs! {
    whole ibv_device {
        _ops: [usize; 2], node_type: u32, transport_type: u32, name: [u8; 64], _dev_name: [u8; 64],
        _dev_path: [u8; 256], ibdev_path: [u8; 256],
    }
    // The calls of the data path are not exported: the header reaches them through this table.
    prefix ibv_context {
        _before_poll_cq: [usize; 12],
        poll_cq: Option<unsafe extern "C" fn(*mut Opaque, c_int, *mut ibv_wc) -> c_int> = "ops.poll_cq",
        req_notify_cq: Option<unsafe extern "C" fn(*mut Opaque, c_int) -> c_int> = "ops.req_notify_cq",
        _before_post_srq_recv: [usize; 7],
        post_srq_recv: Post<Opaque, ibv_recv_wr> = "ops.post_srq_recv",
        _before_post_send: [usize; 4],
        post_send: Post<ibv_qp, ibv_send_wr> = "ops.post_send",
        post_recv: Post<ibv_qp, ibv_recv_wr> = "ops.post_recv",
        _before_cmd_fd: [usize; 5], cmd_fd: c_int, async_fd: c_int,
    }
    whole ibv_device_attr {
        _identity: [u64; 12], _counts: [u32; 12], max_qp_rd_atom: u32, _ee_and_res: [u32; 2],
        max_qp_init_rd_atom: u32, _ee_init: u32, atomic_cap: u32, _limits: [u8; 59], phys_port_cnt: u8,
    }
    roomy ibv_port_attr {
        state: u32, max_mtu: u32, active_mtu: u32, gid_tbl_len: u32, _flags: u32, max_msg_sz: u32,
        _counters: [u16; 5], lid: u16, _subnet: [u8; 7], active_width: u8, active_speed: u8, _physical: u8,
        link_layer: u8, _flags_and_room_for_newer_fields: [u8; 17],
    }
    whole ibv_gid_entry { _align: [u64; 0], gid: Gid, gid_index: u32, port_num: u32, gid_type: u32, _netdev: u32 }
    whole ibv_async_event { element: usize, event_type: u32 }
    prefix ibv_comp_channel { context: *mut ibv_context, fd: c_int }
    whole ibv_mr { _owners: [usize; 2], addr: usize, length: usize, handle: u32, lkey: u32, rkey: u32 }
    prefix ibv_qp { _owners: [usize; 6], handle: u32, qp_num: u32 }
    whole ibv_srq_init_attr { srq_context: usize, max_wr: u32 = "attr.max_wr", max_sge: u32 = "attr.max_sge", _limit: u32 }
    whole ibv_qp_cap { max_send_wr: u32, max_recv_wr: u32, max_send_sge: u32, max_recv_sge: u32, max_inline_data: u32 }
    whole ibv_qp_init_attr {
        qp_context: usize, send_cq: *mut Opaque, recv_cq: *mut Opaque, srq: *mut Opaque, cap: ibv_qp_cap,
        qp_type: u32, sq_sig_all: c_int,
    }
    whole ibv_global_route { _align: [u64; 0], dgid: Gid, flow_label: u32, sgid_index: u8, hop_limit: u8, traffic_class: u8 }
    whole ibv_ah_attr {
        grh: ibv_global_route, dlid: u16, sl: u8, src_path_bits: u8, static_rate: u8, is_global: u8, port_num: u8,
    }
    whole ibv_qp_attr {
        qp_state: u32, cur_qp_state: u32, path_mtu: u32, path_mig_state: u32, qkey: u32, rq_psn: u32, sq_psn: u32,
        dest_qp_num: u32, qp_access_flags: u32, cap: ibv_qp_cap, ah_attr: ibv_ah_attr, alt_ah_attr: ibv_ah_attr,
        pkey_index: u16, _draining: [u8; 4], max_rd_atomic: u8, max_dest_rd_atomic: u8, min_rnr_timer: u8,
        port_num: u8, timeout: u8, retry_cnt: u8, rnr_retry: u8, _alternate: [u8; 2], rate_limit: u32,
    }
    whole ibv_sge { addr: u64, length: u32, lkey: u32 }
    whole ibv_recv_wr { wr_id: u64, next: usize, sg_list: *const ibv_sge, num_sge: c_int }
    whole ibv_send_wr {
        wr_id: u64, next: usize, sg_list: *const ibv_sge, num_sge: c_int, opcode: u32, send_flags: u32,
        imm_data: u32, wr: Destination, _other_kinds: [u64; 7],
    }
    whole ibv_wc {
        wr_id: u64, status: u32, opcode: u32, vendor_err: u32, byte_len: u32, imm_data: u32, qp_num: u32,
        _source: [u32; 4],
    }
}

/// The union `wr` of a send request.
#[derive(Clone, Copy)]
#[repr(C)]
pub union Destination {
    pub rdma: Rdma,
    pub atomic: Atomic,
    pub ud: Datagram,
}

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Rdma {
    pub remote_addr: u64,
    pub rkey: u32,
}

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Atomic {
    pub remote_addr: u64,
    pub compare_add: u64,
    pub swap: u64,
    pub rkey: u32,
}

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Datagram {
    pub ah: *mut Opaque,
    pub remote_qpn: u32,
    pub remote_qkey: u32,
}

constants! {
    constant_claims, "IBV_", u32:
    NODE_CA = 1, PORT_ACTIVE = 4, LINK_LAYER_ETHERNET = 2, GID_TYPE_ROCE_V2 = 2, ATOMIC_NONE = 0, ATOMIC_GLOB = 2,
    FORK_UNNEEDED = 2, ACCESS_LOCAL_WRITE = 1, ACCESS_REMOTE_WRITE = 2, ACCESS_REMOTE_READ = 4, ACCESS_REMOTE_ATOMIC = 8,
    QPT_RC = 2, QPT_UD = 4, QPS_INIT = 1, QPS_RTR = 2, QPS_RTS = 3, QPS_ERR = 6,
    QP_STATE = 1, QP_ACCESS_FLAGS = 1 << 3, QP_PKEY_INDEX = 1 << 4, QP_PORT = 1 << 5, QP_QKEY = 1 << 6,
    QP_AV = 1 << 7, QP_PATH_MTU = 1 << 8, QP_TIMEOUT = 1 << 9, QP_RETRY_CNT = 1 << 10, QP_RNR_RETRY = 1 << 11,
    QP_RQ_PSN = 1 << 12, QP_MAX_QP_RD_ATOMIC = 1 << 13, QP_MIN_RNR_TIMER = 1 << 15, QP_SQ_PSN = 1 << 16,
    QP_MAX_DEST_RD_ATOMIC = 1 << 17, QP_DEST_QPN = 1 << 20,
    WR_RDMA_WRITE = 0, WR_SEND = 2, WR_RDMA_READ = 4, WR_ATOMIC_CMP_AND_SWP = 5, WR_ATOMIC_FETCH_AND_ADD = 6,
    SEND_SIGNALED = 2, SEND_INLINE = 8, WC_SUCCESS = 0, WC_WR_FLUSH_ERR = 5,
    EVENT_CQ_ERR = 0, EVENT_DEVICE_FATAL = 8, EVENT_SRQ_ERR = 14,
}

#[cfg(test)]
mod tests {
    use std::mem::offset_of;

    use super::*;

    #[test]
    fn layouts_and_constants_match_the_installed_header() {
        let in_union = [
            ("rdma.rkey", offset_of!(Rdma, rkey)),
            ("atomic.compare_add", offset_of!(Atomic, compare_add)),
            ("atomic.swap", offset_of!(Atomic, swap)),
            ("atomic.rkey", offset_of!(Atomic, rkey)),
            ("ud.remote_qpn", offset_of!(Datagram, remote_qpn)),
            ("ud.remote_qkey", offset_of!(Datagram, remote_qkey)),
        ]
        .map(|(path, at)| {
            format!("offsetof(struct ibv_send_wr, wr.{path}) == {}", offset_of!(ibv_send_wr, wr) + at)
        });
        let claims = [layout_claims(), constant_claims(), in_union.into()].concat();
        crate::foreign::assert_in_c(&["infiniband/verbs.h"], &claims);
    }
}
