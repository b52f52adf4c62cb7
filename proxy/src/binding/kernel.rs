//! The kernel's side of binding: masks, memory policies and its own list of cores.

#![allow(unsafe_code)]

use std::{fs, io, os::unix::fs::MetadataExt};

use libc::c_ulong;
use nix::errno::Errno;

use super::{Memory, Numbers, numbers::LIMIT};

const WORD_BITS: usize = c_ulong::BITS as usize;

/// Wider than `cpu_set_t`, which the largest machines outgrow.
type Mask = [c_ulong; LIMIT / WORD_BITS];

fn mask_of(numbers: &Numbers) -> Mask {
    let mut mask = [0; _];
    numbers.range(..LIMIT).for_each(|number| mask[number / WORD_BITS] |= 1 << (number % WORD_BITS));
    mask
}

/// The CPUs that this thread may run on, which never exceed its cpuset.
pub fn allowed_cpus() -> io::Result<Numbers> {
    let mut mask: Mask = [0; _];
    // SAFETY: the kernel writes at most the given number of bytes, and returns how many.
    let bytes = Errno::result(unsafe {
        libc::syscall(libc::SYS_sched_getaffinity, 0, size_of::<Mask>(), mask.as_mut_ptr())
    })?;
    Ok((0..bytes as usize * 8).filter(|cpu| mask[cpu / WORD_BITS] >> (cpu % WORD_BITS) & 1 == 1).collect())
}

pub fn bind_cpus(cpus: &Numbers) -> io::Result<()> {
    let mask = mask_of(cpus);
    // SAFETY: the kernel reads at most the given number of bytes.
    Errno::result(unsafe {
        libc::syscall(libc::SYS_sched_setaffinity, 0, size_of::<Mask>(), mask.as_ptr())
    })?;
    Ok(())
}

pub fn bind_memory(memory: &Memory) -> io::Result<()> {
    let (mode, nodes) = match memory {
        Memory::Inherited => return Ok(()),
        Memory::FirstTouch => (libc::MPOL_LOCAL, &None),
        Memory::Bind(nodes) => (libc::MPOL_BIND, nodes),
        Memory::Interleave(nodes) => (libc::MPOL_INTERLEAVE, nodes),
    };
    let mask = nodes.as_ref().map_or([0; _], mask_of);
    // SAFETY: the kernel reads at most the given number of bits.
    match Errno::result(unsafe { libc::syscall(libc::SYS_set_mempolicy, mode, mask.as_ptr(), LIMIT) }) {
        // A kernel without NUMA has one memory node, which meets every policy.
        Ok(_) | Err(Errno::ENOSYS) => Ok(()),
        Err(error) => Err(error.into()),
    }
}

/// The allowed part of each core, package by package. This is all that the default binding needs, and
/// it takes one small file a core where hwloc reads dozens.
pub fn cores(allowed: &Numbers) -> Vec<Numbers> {
    let split = |cpus: &Numbers, siblings_file: &str| {
        let (mut groups, mut left) = (Vec::new(), (**cpus).clone());
        while let Some(cpu) = left.pop_first() {
            let listed =
                fs::read_to_string(format!("/sys/devices/system/cpu/cpu{cpu}/topology/{siblings_file}"));
            let siblings: Numbers = listed.ok().and_then(|text| text.trim().parse().ok()).unwrap_or_default();
            groups.push(siblings.iter().filter_map(|sibling| left.take(sibling)).chain([cpu]).collect());
        }
        groups
    };
    let packages: Vec<Numbers> = split(allowed, "core_siblings_list");
    packages.iter().flat_map(|package| split(package, "thread_siblings_list")).collect()
}

/// Runs `work` with an environment variable set, if the variable is free and that can be done safely.
pub fn with_variable<T>(name: &str, value: &str, work: impl FnOnce() -> T) -> T {
    // The folder has a link for each thread, and the two that every folder has.
    let single_threaded = fs::metadata("/proc/self/task").is_ok_and(|tasks| tasks.nlink() == 3);
    if !single_threaded || std::env::var_os(name).is_some() {
        return work();
    }
    // SAFETY: there is no other thread to read the environment.
    unsafe { std::env::set_var(name, value) };
    let result = work();
    // SAFETY: as above; our one caller starts no thread.
    unsafe { std::env::remove_var(name) };
    result
}
