//! An open file as the system sees it. Every failure names the file, and has the standard's class.

use std::{
    fs, io,
    ops::Range,
    os::unix::{
        ffi::OsStrExt,
        fs::{FileExt, OpenOptionsExt},
    },
    path::{Path, PathBuf},
    sync::atomic::{AtomicBool, Ordering::Relaxed},
};

use nix::{
    errno::Errno,
    fcntl::{FcntlArg, fcntl, posix_fallocate},
    libc,
};
use parking_lot::Mutex;

use super::{AccessMode, Direction};
use crate::{Class, Error, Result, ensure};

/// Programs written for MPICH may put the kind of file system in front of a name.
const FILE_SYSTEMS: [&str; 6] = ["ufs:", "nfs:", "lustre:", "gpfs:", "xfs:", "panfs:"];

pub(super) struct Descriptor {
    file: fs::File,
    /// Absolute, so that it still names the file after a change of directory.
    path: PathBuf,
    /// The system's locks belong to the descriptor, so they do not keep our own threads apart.
    locking: Mutex<()>,
    /// Whether we have changed the file since the last sync. Programs sync twice around a barrier.
    is_dirty: AtomicBool,
}

impl Descriptor {
    pub(super) fn open(name: &Path, mode: AccessMode, permissions: u32) -> Result<Self> {
        let path: PathBuf = resolve(name)?;
        let file: fs::File = fs::File::options()
            .read(!mode.contains(AccessMode::WRONLY))
            .write(!mode.contains(AccessMode::RDONLY))
            .create(mode.contains(AccessMode::CREATE))
            .create_new(mode.contains(AccessMode::CREATE | AccessMode::EXCL))
            .mode(permissions)
            .open(&path)
            .map_err(failure("open", &path))?;
        ensure!(!path.is_dir(), BadFile, "cannot open {}: it is a directory", path.display());
        Ok(Self { file, path, locking: Mutex::new(()), is_dirty: mode.contains(AccessMode::CREATE).into() })
    }

    pub(super) fn path(&self) -> &Path {
        &self.path
    }

    pub(super) fn size(&self) -> Result<u64> {
        Ok(self.file.metadata().map_err(failure("examine", &self.path))?.len())
    }

    pub(super) fn set_size(&self, size: u64) -> Result<()> {
        self.changing().set_len(size).map_err(failure("resize", &self.path))
    }

    pub(super) fn preallocate(&self, size: u64) -> Result<()> {
        if size == 0 {
            return Ok(());
        }
        posix_fallocate(self.changing(), 0, size.cast_signed())
            .map_err(failure("allocate space for", &self.path))
    }

    /// Returns how many bytes were read, which is fewer than asked for only at the end of the file.
    pub(super) fn read(&self, at: u64, into: &mut [u8]) -> Result<usize> {
        let mut done: usize = 0;
        while done < into.len() {
            match self.file.read_at(&mut into[done..], at + done as u64) {
                Ok(0) => break,
                Ok(more) => done += more,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(failure("read", &self.path)(error)),
            }
        }
        Ok(done)
    }

    /// Writes all the bytes or fails.
    pub(super) fn write(&self, at: u64, bytes: &[u8]) -> Result<()> {
        self.changing().write_all_at(bytes, at).map_err(failure("write", &self.path))
    }

    /// Puts what was written on the storage device.
    pub(super) fn sync(&self) -> Result<()> {
        if !self.is_dirty.swap(false, Relaxed) {
            return Ok(());
        }
        match self.file.sync_data() {
            // A device such as /dev/null has nothing to synchronize.
            Err(error) if error.kind() == io::ErrorKind::InvalidInput => Ok(()),
            outcome => {
                self.is_dirty.fetch_or(outcome.is_err(), Relaxed);
                outcome.map_err(failure("synchronize", &self.path))
            }
        }
    }

    /// Fails as closing would: a network file system may report a full disk only then.
    pub(super) fn flush(&self) -> Result<()> {
        let twin: fs::File = self.file.try_clone().map_err(failure("close", &self.path))?;
        nix::unistd::close(twin).map_err(failure("close", &self.path))
    }

    /// Does `work` while no other process or thread that locks can conflict with it.
    pub(super) fn locked<T>(
        &self,
        range: Range<u64>,
        direction: Direction,
        work: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        let _alone = self.locking.lock();
        self.set_lock(&range, if direction == Direction::Read { libc::F_RDLCK } else { libc::F_WRLCK })?;
        let outcome: Result<T> = work();
        self.set_lock(&range, libc::F_UNLCK)?;
        outcome
    }

    fn changing(&self) -> &fs::File {
        self.is_dirty.store(true, Relaxed);
        &self.file
    }

    fn set_lock(&self, range: &Range<u64>, kind: libc::c_int) -> Result<()> {
        let lock = libc::flock {
            l_type: kind as libc::c_short,
            l_whence: libc::SEEK_SET as libc::c_short,
            l_start: range.start.cast_signed(),
            l_len: (range.end - range.start).cast_signed(),
            l_pid: 0,
        };
        loop {
            match fcntl(&self.file, FcntlArg::F_OFD_SETLKW(&lock)) {
                Err(Errno::EINTR) => {}
                outcome => return outcome.map(drop).map_err(failure("lock", &self.path)),
            }
        }
    }
}

/// Deletes a file.
pub fn delete(name: &Path) -> Result<()> {
    let path: PathBuf = resolve(name)?;
    fs::remove_file(&path).map_err(failure("delete", &path))
}

fn resolve(name: &Path) -> Result<PathBuf> {
    let bytes: &[u8] = name.as_os_str().as_bytes();
    let bare: &[u8] =
        FILE_SYSTEMS.iter().find_map(|prefix| bytes.strip_prefix(prefix.as_bytes())).unwrap_or(bytes);
    ensure!(!bare.is_empty(), BadFile, "filename is empty");
    std::path::absolute(std::ffi::OsStr::from_bytes(bare)).map_err(failure("find", name))
}

fn failure<E: Into<io::Error>>(verb: &str, path: &Path) -> impl Fn(E) -> Error {
    use io::ErrorKind as Kind;
    move |error| {
        let error: io::Error = error.into();
        let class: Class = match error.kind() {
            Kind::NotFound => Class::NoSuchFile,
            Kind::AlreadyExists => Class::FileExists,
            Kind::PermissionDenied => Class::Access,
            Kind::ReadOnlyFilesystem => Class::ReadOnly,
            Kind::StorageFull => Class::NoSpace,
            Kind::QuotaExceeded => Class::Quota,
            Kind::ResourceBusy | Kind::ExecutableFileBusy => Class::FileInUse,
            Kind::InvalidFilename | Kind::IsADirectory | Kind::NotADirectory => Class::BadFile,
            _ => Class::Io,
        };
        Error::new(class, format!("cannot {verb} {}: {error}", path.display()))
    }
}
