//! The name service behind `MPI_Publish_name`.
//!
//! The jobs of one launcher share a table. So that separately started jobs find each other too, each
//! launcher mirrors its table in a folder of its own, one file a name, inside a directory that the user's
//! jobs share. It holds a lock in that folder, so the names of a launcher that was killed go with it.

use std::collections::HashMap;
use std::fs::{self, DirBuilder, File};
use std::hash::{BuildHasher, RandomState};
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use crate::{Answer, fingerprint, limits};

const FOLDER_PREFIX: &str = "names-";
const LOCK_FILE: &str = "lock";

/// Somewhere to keep published names.
pub trait Names {
    /// Answers [`Query::Publish`](crate::Query::Publish).
    fn publish(&mut self, service: &str, port: &str) -> Answer;
    /// Answers [`Query::Lookup`](crate::Query::Lookup).
    fn lookup(&self, service: &str) -> Answer;
    /// Answers [`Query::Unpublish`](crate::Query::Unpublish).
    fn unpublish(&mut self, service: &str) -> Answer;
}

/// The names published by the jobs of one launcher, and a view of those of the user's other launchers.
#[derive(Debug)]
pub struct NameService {
    ports: HashMap<String, String>,
    directory: Option<PathBuf>,
    /// Made by the first publication, so other jobs touch no file.
    mirror: Option<Mirror>,
}

impl NameService {
    /// A service that meets other launchers in `directory`, or with `None` keeps to itself.
    pub fn new(directory: Option<PathBuf>) -> Self {
        Self { ports: HashMap::new(), directory, mirror: None }
    }

    fn mirror_name(&mut self, service: &str, port: &str) -> io::Result<()> {
        let Some(directory) = &self.directory else { return Ok(()) };
        let mirror = match &mut self.mirror {
            Some(mirror) => mirror,
            vacant => vacant.insert(Mirror::create(directory)?),
        };
        // Renamed into place, so that no reader sees half of it.
        let draft = mirror.folder.join("draft");
        fs::write(&draft, format!("{service}\0{port}"))?;
        fs::rename(draft, entry_path(&mirror.folder, service))
    }
}

impl Names for NameService {
    fn publish(&mut self, service: &str, port: &str) -> Answer {
        if self.ports.contains_key(service) {
            return Answer::Failed(format!("'{service}' is already published"));
        }
        if service.len().max(port.len()) > limits::NAME || self.ports.len() == limits::NAMES {
            let (names, bytes) = (limits::NAMES, limits::NAME);
            return Answer::Failed(format!(
                "at most {names} names and ports of {bytes} bytes can be published"
            ));
        }
        self.ports.insert(service.to_owned(), port.to_owned());
        // Without a writable directory, as in many containers, the name still serves this launcher's jobs.
        let _ = self.mirror_name(service, port);
        Answer::Done
    }

    /// Our own jobs come first, then the newest other.
    fn lookup(&self, service: &str) -> Answer {
        let elsewhere = || newest_port(self.directory.as_ref()?, service);
        self.ports.get(service).cloned().or_else(elsewhere).map_or(Answer::Missing, Answer::Value)
    }

    fn unpublish(&mut self, service: &str) -> Answer {
        if let Some(mirror) = &self.mirror {
            let _ = fs::remove_file(entry_path(&mirror.folder, service));
        }
        self.ports.remove(service).map_or(Answer::Missing, |_| Answer::Done)
    }
}

#[derive(Debug)]
struct Mirror {
    folder: PathBuf,
    _lock: File,
}

impl Mirror {
    fn create(directory: &Path) -> io::Result<Self> {
        let unique = RandomState::new().hash_one(std::process::id());
        // Readers remove an unlocked folder, so ours gets its name only once it is locked.
        let draft = directory.join(format!("draft-{unique:016x}"));
        DirBuilder::new().recursive(true).mode(0o700).create(&draft)?;
        let lock = File::create(draft.join(LOCK_FILE))?;
        lock.lock()?;
        let folder = directory.join(format!("{FOLDER_PREFIX}{unique:016x}"));
        fs::rename(draft, &folder)?;
        Ok(Self { folder, _lock: lock })
    }
}

impl Drop for Mirror {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(&self.folder);
    }
}

fn entry_path(folder: &Path, service: &str) -> PathBuf {
    folder.join(format!("{:016x}", fingerprint(service)))
}

fn newest_port(directory: &Path, service: &str) -> Option<String> {
    let entries = fs::read_dir(directory).ok()?.flatten();
    let mirrors =
        entries.filter(|entry| entry.file_name().as_encoded_bytes().starts_with(FOLDER_PREFIX.as_bytes()));
    mirrors.filter_map(|mirror| live_port(&mirror.path(), service)).max().map(|(_, port)| port)
}

/// Also clears away the folder of a launcher that has died.
fn live_port(folder: &Path, service: &str) -> Option<(SystemTime, String)> {
    if File::open(folder.join(LOCK_FILE)).ok()?.try_lock_shared().is_ok() {
        let _ = fs::remove_dir_all(folder);
        return None;
    }
    let path = entry_path(folder, service);
    let port = fs::read_to_string(&path).ok()?.strip_prefix(service)?.strip_prefix('\0')?.to_owned();
    Some((path.metadata().ok()?.modified().ok()?, port))
}
