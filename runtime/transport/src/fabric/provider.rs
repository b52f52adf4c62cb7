//! Chooses one of libfabric's providers.
#![allow(unsafe_code)]

use std::{
    ffi::{CStr, c_char},
    fs, iter,
    path::Path,
    ptr,
};

use obelia_settings::network::{IFACE, Kind, TRANSPORTS};

use super::ffi::{self, API, Api};
use crate::TransportError;

/// The providers of networks that our other transports reach badly or not at all.
const SPECIAL: [&str; 4] = ["cxi", "efa", "opx", "psm2"];
/// The drivers of those networks: Slingshot, EFA and Omni-Path.
const SPECIAL_DRIVERS: [&str; 4] = ["cxi_core", "cxi_ss1", "efa", "hfi1"];

/// A provider and one of its devices.
pub struct Provider {
    pub api: &'static Api,
    /// The whole list that the library returned.
    list: *mut ffi::fi_info,
    pub info: *mut ffi::fi_info,
    pub name: String,
    pub device: String,
    pub registration_mode: u32,
    pub key_bytes: usize,
    pub max_message: usize,
}

impl Provider {
    /// Where the user leaves us a choice of transport, only a special network is worth libfabric.
    pub fn choose() -> Result<Self, TransportError> {
        let absent = |why: &str| TransportError::Absent(why.into());
        let has_rivals = TRANSPORTS.get()?.kinds.iter().any(|kind| matches!(kind, Kind::Tcp | Kind::Verbs));
        if has_rivals && !SPECIAL_DRIVERS.into_iter().any(drives_a_device) {
            return Err(absent("there is no Slingshot, EFA or Omni-Path device"));
        }
        let interfaces = IFACE.get()?;
        let api = API.as_ref().map_err(|_| absent("libfabric.so.1 is missing"))?;
        let list = suitable(api);
        // SAFETY: the list is linked through `next`, and ends in null.
        let infos = iter::successors(unsafe { list.as_mut() }, |info| unsafe { info.next.as_mut() });
        // SAFETY: the library fills in every attribute of what it returns.
        let described = infos
            .map(|info| unsafe { (&raw mut *info, *info.fabric_attr, *info.domain_attr, *info.ep_attr) });
        let is_named = |device: String| interfaces.split(',').any(|name| name.trim() == device);
        let best = described
            .filter(|(_, fabric, ..)| !has_rivals || SPECIAL.contains(&text(fabric.prov_name).as_str()))
            .min_by_key(|(_, _, domain, _)| !is_named(text(domain.name)));
        let Some((info, fabric, domain, endpoint)) = best else {
            // SAFETY: the list is the library's, or null.
            unsafe { (api.fi_freeinfo)(list) };
            return Err(absent(
                "no provider offers reliable messages and remote access; see fi_info and FI_PROVIDER",
            ));
        };
        let (name, device) = (text(fabric.prov_name), text(domain.name));
        Ok(Self {
            api,
            list,
            info,
            name,
            device,
            registration_mode: domain.mr_mode,
            key_bytes: domain.mr_key_size,
            max_message: endpoint.max_msg_size,
        })
    }

    /// Whether an adapter, and not the target's CPU, serves remote access.
    pub fn is_hardware(&self) -> bool {
        self.name.starts_with("verbs") || self.name == "cxi"
    }

    /// Words for one of the library's error numbers, of either sign.
    pub fn explain(&self, code: isize) -> String {
        // SAFETY: it returns a constant string for any number.
        format!("{}: {}", self.name, text(unsafe { (self.api.fi_strerror)(code.unsigned_abs() as _) }))
    }
}

impl Drop for Provider {
    fn drop(&mut self) {
        // SAFETY: the list is the library's, and nothing refers to it any more.
        unsafe { (self.api.fi_freeinfo)(self.list) };
    }
}

fn drives_a_device(driver: &str) -> bool {
    let entries =
        fs::read_dir(Path::new("/sys/bus/pci/drivers").join(driver)).into_iter().flatten().flatten();
    entries.into_iter().any(|entry| entry.path().join("vendor").exists())
}

/// The providers that can do what we need, the best first, or null. The modes are those that we honour.
fn suitable(api: &Api) -> *mut ffi::fi_info {
    let mut list = ptr::null_mut();
    // SAFETY: from null it makes a zeroed description with all its attributes, which we fill in and free.
    unsafe {
        let Some(hints) = (api.fi_dupinfo)(ptr::null()).as_mut() else { return list };
        (hints.caps, hints.mode) = (ffi::MSG | ffi::RMA, ffi::CONTEXT | ffi::CONTEXT2);
        (*hints.ep_attr).kind = ffi::EP_RDM;
        let domain = &mut *hints.domain_attr;
        (domain.threading, domain.resource_mgmt) = (ffi::THREAD_DOMAIN, ffi::RM_ENABLED);
        domain.mr_mode =
            ffi::MR_LOCAL | ffi::MR_VIRT_ADDR | ffi::MR_ALLOCATED | ffi::MR_PROV_KEY | ffi::MR_ENDPOINT;
        (api.fi_getinfo)(ffi::VERSION, ptr::null(), ptr::null(), 0, hints, &raw mut list);
        (api.fi_freeinfo)(hints);
    }
    list
}

fn text(string: *const c_char) -> String {
    if string.is_null() {
        return String::new();
    }
    // SAFETY: it is one of the library's strings.
    unsafe { CStr::from_ptr(string) }.to_string_lossy().into_owned()
}
