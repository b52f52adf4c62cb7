//! Starts ranks at a cost that does not grow with their number.
//!
//! `fork` copies the proxy's memory map and `posix_spawn` still its descriptor table, which has three
//! entries for each rank. Here the child borrows both until it calls `exec`, and copies only the bottom of the
//! table, where its own descriptors have been put.
#![allow(unsafe_code)]

use std::{
    ffi::{CStr, CString, c_char, c_int, c_void},
    fs::File,
    io,
    mem::MaybeUninit,
    os::{
        fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd, RawFd},
        unix::process::CommandExt,
    },
    process::Command,
    ptr,
};

use nix::{
    errno::Errno,
    fcntl::{FcntlArg, FdFlag, OFlag, fcntl},
    sched::{CloneFlags, unshare},
    sys::{
        prctl,
        resource::{Resource, getrlimit, setrlimit},
        signal::{SigHandler, SigSet, SigmaskHow, Signal, signal},
    },
    unistd::{Pid, chdir, dup2_stderr, dup2_stdin, dup2_stdout, dup3, getpid, getppid, setpgid},
};

use super::descendants;
use crate::binding::Binding;

/// The signals that a proxy catches.
pub const HANDLED_SIGNALS: [Signal; 5] =
    [Signal::SIGCHLD, Signal::SIGHUP, Signal::SIGINT, Signal::SIGQUIT, Signal::SIGTERM];

/// The signals that a proxy ignores. Batch systems send the last three to every process of a job.
const IGNORED_SIGNALS: [Signal; 6] =
    [Signal::SIGPIPE, Signal::SIGTTOU, Signal::SIGXFSZ, Signal::SIGUSR1, Signal::SIGUSR2, Signal::SIGXCPU];

/// A rank keeps what `mpiexec` inherited below this number, such as a shell's `<(...)` at 63.
const INHERITED_DESCRIPTORS: RawFd = 128;

const STACK_BYTES: usize = 256 << 10;

/// How to start one rank.
pub struct Recipe<'a> {
    pub program: &'a CStr,
    pub arguments: &'a [CString],
    pub environment: &'a [&'a CStr],
    pub directory: &'a CStr,
    /// Its PMI socket, stdin, stdout and stderr. Those left out are the null device.
    pub descriptors: [Option<BorrowedFd<'a>>; 4],
    pub binding: &'a Binding,
    /// The process group to join, if not a new one.
    pub group: Option<Pid>,
}

/// The step at which a start failed.
#[derive(Debug, thiserror::Error)]
pub enum SpawnError {
    #[error("cannot make a process: {}", .0.desc())]
    Process(#[from] Errno),
    #[error("cannot enter the directory: {}", .0.desc())]
    Directory(Errno),
    #[error("cannot bind it: {0}")]
    Binding(io::Error),
    #[error("{}", .0.desc())]
    Exec(Errno),
}

/// Starts the processes of a proxy. Ranks are killed when the thread that started them ends.
pub struct Spawner {
    /// Low descriptor numbers, kept for a child's descriptors while it starts.
    slots: [OwnedFd; 4],
    null: File,
    stack: Box<[MaybeUninit<u8>]>,
    /// The user's limit on descriptors, which children get back.
    file_limit: (u64, u64),
}

/// What parent and child share while the child starts.
struct Handover<'a> {
    recipe: &'a Recipe<'a>,
    slots: &'a [OwnedFd; 4],
    file_limit: (u64, u64),
    parent: Pid,
    arguments: Vec<*const c_char>,
    environment: Vec<*const c_char>,
    error: Option<SpawnError>,
}

impl Spawner {
    /// Also readies the process for its work: it becomes a subreaper, lifts its descriptor limit, and drops
    /// the signal settings that it inherited. Call it before opening many descriptors or catching signals.
    pub fn new() -> io::Result<Self> {
        let first = File::options().read(true).write(true).open("/dev/null")?;
        let slot = || first.try_clone().map(OwnedFd::from);
        let (stdin, stdout, stderr, null) = (slot()?, slot()?, slot()?, first.try_clone()?);
        let file_limit = getrlimit(Resource::RLIMIT_NOFILE)?;
        setrlimit(Resource::RLIMIT_NOFILE, file_limit.1, file_limit.1)?;
        prctl::set_child_subreaper(true)?;
        for each in Signal::iterator() {
            set_ignored(each, IGNORED_SIGNALS.contains(&each));
        }
        SigSet::empty().thread_set_mask()?;
        let stack = Box::new_uninit_slice(STACK_BYTES);
        Ok(Self { slots: [first.into(), stdin, stdout, stderr], null, stack, file_limit })
    }

    /// The number that the PMI socket has in every rank.
    pub fn pmi_descriptor(&self) -> RawFd {
        self.slots[0].as_raw_fd()
    }

    /// Makes room for `count` more descriptors in one step. Once a process has threads, each growth of its
    /// table waits for the kernel to quiesce, which takes longer than starting dozens of ranks.
    pub fn reserve_descriptors(&self, count: usize) {
        let highest = (count as u64 + INHERITED_DESCRIPTORS as u64).min(self.file_limit.1 - 1);
        if let Ok(spare) = fcntl(&self.null, FcntlArg::F_DUPFD_CLOEXEC(highest as RawFd)) {
            let _ = nix::unistd::close(spare);
        }
    }

    /// Starts a rank, and returns when it runs its program.
    pub fn spawn(&mut self, recipe: &Recipe<'_>) -> Result<Pid, SpawnError> {
        let started = self.fill_slots(recipe.descriptors).and_then(|()| self.clone_child(recipe));
        self.fill_slots([None; 4])?;
        started
    }

    /// Makes `command`, which starts a proxy elsewhere, run in a process group of its own, or else in the
    /// terminal's `group`. There it can ask for a password, and must outlive the signals that it shares.
    pub fn prepare(&self, command: &mut Command, group: Option<Pid>) {
        const SHARED: [Signal; 5] =
            [Signal::SIGHUP, Signal::SIGINT, Signal::SIGQUIT, Signal::SIGTERM, Signal::SIGTSTP];
        let (soft, hard) = self.file_limit;
        let settle = move || {
            set_ignored(Signal::SIGTTOU, false);
            SHARED.into_iter().for_each(|each| set_ignored(each, group.is_some()));
            Ok(setrlimit(Resource::RLIMIT_NOFILE, soft, hard)?)
        };
        // SAFETY: `settle` makes system calls only, and neither allocates nor locks.
        unsafe { command.process_group(group.map_or(0, Pid::as_raw)).pre_exec(settle) };
    }

    fn fill_slots(&mut self, descriptors: [Option<BorrowedFd<'_>>; 4]) -> Result<(), SpawnError> {
        for (slot, descriptor) in self.slots.iter_mut().zip(descriptors) {
            dup3(descriptor.unwrap_or(self.null.as_fd()), slot, OFlag::O_CLOEXEC)?;
        }
        Ok(())
    }

    fn clone_child(&mut self, recipe: &Recipe<'_>) -> Result<Pid, SpawnError> {
        let mut handover = Handover {
            recipe,
            slots: &self.slots,
            file_limit: self.file_limit,
            parent: getpid(),
            arguments: recipe.arguments.iter().map(|word| word.as_ptr()).chain([ptr::null()]).collect(),
            environment: recipe.environment.iter().map(|pair| pair.as_ptr()).chain([ptr::null()]).collect(),
            error: None,
        };
        let stack_top = self.stack.as_mut_ptr_range().end.map_addr(|address| address & !15);
        let flags = libc::CLONE_VM | libc::CLONE_VFORK | libc::CLONE_FILES | libc::SIGCHLD;
        // Our handlers must not run in the child, on our memory.
        let mask = SigSet::all().thread_swap_mask(SigmaskHow::SIG_SETMASK)?;
        // SAFETY: CLONE_VFORK holds this thread until the child has called exec or exited, so the child alone
        // uses the stack and the handover meanwhile. It neither allocates nor takes a lock.
        let cloned = unsafe { libc::clone(child_main, stack_top.cast(), flags, (&raw mut handover).cast()) };
        let cloned = Errno::result(cloned);
        mask.thread_set_mask()?;
        let pid = Pid::from_raw(cloned?);
        let Some(error) = handover.error else { return Ok(pid) };
        descendants::wait_for(pid);
        Err(error)
    }
}

extern "C" fn child_main(handover: *mut c_void) -> c_int {
    // SAFETY: `clone_child` passed its handover, and does not touch it until we are gone.
    let handover = unsafe { &mut *handover.cast::<Handover<'_>>() };
    let Err(error) = handover.become_rank();
    handover.error = Some(error);
    127
}

impl Handover<'_> {
    fn become_rank(&self) -> Result<std::convert::Infallible, SpawnError> {
        let [pmi, stdin, stdout, stderr] = self.slots;
        keep_descriptors_below(INHERITED_DESCRIPTORS.max(stderr.as_raw_fd() + 1))?;
        fcntl(pmi, FcntlArg::F_SETFD(FdFlag::empty()))?;
        dup2_stdin(stdin)?;
        dup2_stdout(stdout)?;
        dup2_stderr(stderr)?;
        setrlimit(Resource::RLIMIT_NOFILE, self.file_limit.0, self.file_limit.1)?;
        setpgid(Pid::from_raw(0), self.recipe.group.unwrap_or(Pid::from_raw(0)))?;
        prctl::set_pdeathsig(Signal::SIGKILL)?;
        if getppid() != self.parent {
            return Err(Errno::ESRCH.into());
        }
        chdir(self.recipe.directory).map_err(SpawnError::Directory)?;
        self.recipe.binding.apply().map_err(SpawnError::Binding)?;
        HANDLED_SIGNALS.into_iter().chain(IGNORED_SIGNALS).for_each(|each| set_ignored(each, false));
        SigSet::empty().thread_set_mask()?;
        // SAFETY: both lists end in a null pointer, and the recipe keeps their strings alive.
        unsafe {
            libc::execve(self.recipe.program.as_ptr(), self.arguments.as_ptr(), self.environment.as_ptr())
        };
        Err(SpawnError::Exec(Errno::last()))
    }
}

/// Gives the caller a descriptor table of its own. Before Linux 5.9 that is a copy of the whole.
fn keep_descriptors_below(limit: RawFd) -> Result<(), Errno> {
    // SAFETY: with this flag only the caller's new table loses descriptors, and the caller uses none of them.
    let closed = unsafe { libc::syscall(libc::SYS_close_range, limit, u32::MAX, libc::CLOSE_RANGE_UNSHARE) };
    if closed == 0 { Ok(()) } else { unshare(CloneFlags::CLONE_FILES) }
}

/// Whether this process ignores a signal, as it does SIGHUP under `nohup`.
pub fn is_ignored(which: Signal) -> bool {
    // SAFETY: `sigaction` holds only integers and an optional pointer.
    let mut action: libc::sigaction = unsafe { std::mem::zeroed() };
    // SAFETY: with no new action the call only fills in the old one.
    unsafe { libc::sigaction(which as c_int, ptr::null(), &mut action) };
    action.sa_sigaction == libc::SIG_IGN
}

/// Has a signal ignored, or else given its default effect.
fn set_ignored(which: Signal, is_ignored: bool) {
    // SAFETY: neither choice installs a handler. It fails, harmlessly, for SIGKILL and SIGSTOP.
    let _ = unsafe { signal(which, if is_ignored { SigHandler::SigIgn } else { SigHandler::SigDfl }) };
}
