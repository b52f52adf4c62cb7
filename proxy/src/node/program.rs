//! One section of a world, made ready to run on this node: its file, its arguments and its environment.

use std::{
    cell::OnceCell,
    collections::BTreeMap,
    env,
    ffi::{CStr, CString, OsStr, OsString},
    fs::File,
    io::Read,
    os::unix::ffi::{OsStrExt, OsStringExt},
    path::{Path, PathBuf},
};

use nix::{
    errno::Errno,
    unistd::{AccessFlags, access},
};
use obelia_pmix::OpenMpi;

use super::access::OPEN_MPI_TRIPWIRE;
use crate::control::RankFault;
use crate::description::Section;
use crate::process::SpawnError;

const NOT_RUNNABLE: u8 = 126;
const NOT_FOUND: u8 = 127;
const SHELL: &CStr = c"/bin/sh";

/// Where a bare name is looked for when there is no `PATH`.
const USUAL_PATH: &str = "/usr/local/bin:/usr/bin:/bin";

pub struct Program {
    /// The program as the user wrote it.
    name: OsString,
    pub file: CString,
    pub arguments: Vec<CString>,
    pub directory: CString,
    environment: Vec<CString>,
    /// Read from its file when first asked.
    open_mpi: OnceCell<Option<OpenMpi>>,
}

impl Program {
    pub fn new(section: &Section) -> Result<Self, RankFault> {
        let variables = variables(section);
        let name = section.command[0].clone();
        let file = locate(section, variables.get(OsStr::new("PATH")))?;
        let pair =
            |(name, value): (&OsString, &OsString)| c_string([name.as_bytes(), value.as_bytes()].join(&b'='));
        Ok(Self {
            name,
            file: c_string(file.into_os_string().into_vec())?,
            arguments: section
                .command
                .iter()
                .map(|word| c_string(word.as_bytes()))
                .collect::<Result<_, _>>()?,
            directory: c_string(section.directory.as_bytes())?,
            environment: variables.iter().map(pair).collect::<Result<_, _>>()?,
            open_mpi: OnceCell::new(),
        })
    }

    /// The Open MPI that it is linked to, if any.
    pub fn open_mpi(&self) -> Option<&OpenMpi> {
        let libraries =
            || self.environment.iter().find_map(|pair| pair.as_bytes().strip_prefix(b"LD_LIBRARY_PATH="));
        self.open_mpi
            .get_or_init(|| OpenMpi::of(&self.path(), OsStr::from_bytes(libraries().unwrap_or_default())))
            .as_ref()
    }

    /// The environment of a rank that has these `NAME=value` pairs of its own.
    pub fn environment<'a>(&'a self, own: &'a [CString]) -> Vec<&'a CStr> {
        let name = |pair: &'a CString| pair.as_bytes().split_inclusive(|&byte| byte == b'=').next();
        let replaced: Vec<&[u8]> = own.iter().filter_map(name).collect();
        let is_kept = |pair: &&CString| !replaced.iter().any(|name| pair.as_bytes().starts_with(name));
        self.environment.iter().filter(is_kept).chain(own).map(CString::as_c_str).collect()
    }

    /// Has a text file without a `#!` line run by the shell, as shells do. Returns whether it is one.
    pub fn fall_back_on_shell(&mut self) -> bool {
        let line = self.first_line();
        let is_script = !line.contains(&0) && !line.starts_with(b"#!");
        if is_script {
            self.arguments[0] = std::mem::replace(&mut self.file, SHELL.into());
            self.arguments.insert(0, SHELL.into());
        }
        is_script
    }

    /// Says why the program did not start.
    pub fn explain(&self, error: SpawnError) -> RankFault {
        let (name, directory) = (self.name.display(), self.directory.to_string_lossy());
        let (code, why) = match error {
            SpawnError::Exec(Errno::ENOENT) if self.path().exists() => {
                (NOT_RUNNABLE, format!("{name}: {}", missing_interpreter(&self.first_line())))
            }
            SpawnError::Exec(Errno::ENOENT | Errno::ENOTDIR) => (NOT_FOUND, format!("{name}: no such file")),
            SpawnError::Exec(errno) => (NOT_RUNNABLE, format!("{name}: {}", errno.desc())),
            SpawnError::Directory(errno) => (1, format!("cannot enter {directory}: {}", errno.desc())),
            other => (1, other.to_string()),
        };
        RankFault::Unstartable { code, why }
    }

    fn path(&self) -> PathBuf {
        Path::new(OsStr::from_bytes(self.directory.as_bytes())).join(OsStr::from_bytes(self.file.as_bytes()))
    }

    fn first_line(&self) -> Vec<u8> {
        let mut start = Vec::new();
        // What cannot be read has no first line to speak of.
        let _ = File::open(self.path()).and_then(|file| file.take(256).read_to_end(&mut start));
        start.split(|&byte| byte == b'\n').next().unwrap_or_default().to_vec()
    }
}

pub fn c_string(bytes: impl Into<Vec<u8>>) -> Result<CString, RankFault> {
    let why = "its command or environment holds a NUL byte";
    CString::new(bytes).map_err(|_| RankFault::Unstartable { code: 1, why: why.to_owned() })
}

fn variables(section: &Section) -> BTreeMap<OsString, OsString> {
    let mut variables: BTreeMap<OsString, OsString> = env::vars_os().collect();
    for name in &section.environment.unset {
        variables.remove(name);
    }
    variables.extend(section.environment.set.iter().cloned());
    variables.retain(|name, value| !is_another_launchers(name.as_bytes()) && value != OPEN_MPI_TRIPWIRE.1);
    if Path::new(&section.directory).is_absolute() {
        variables.insert("PWD".into(), section.directory.clone());
    }
    variables
}

/// Whether a variable would tie a rank to the launcher that started `mpiexec`, or to our own start-up.
fn is_another_launchers(name: &[u8]) -> bool {
    let is_setting = name == b"PMI_DEBUG" || name.starts_with(b"PMIX_MCA_");
    (name.starts_with(b"PMI_") || name.starts_with(b"PMIX_")) && !is_setting
        || name == crate::remote::SECRET_VARIABLE.as_bytes()
}

/// The file to run, relative to the section's directory.
fn locate(section: &Section, path: Option<&OsString>) -> Result<PathBuf, RankFault> {
    let name = Path::new(&section.command[0]);
    if name.as_os_str().as_bytes().contains(&b'/') {
        return Ok(name.to_owned());
    }
    let path = env::split_paths(path.map_or(OsStr::new(USUAL_PATH), OsString::as_os_str));
    let folders = section.path.iter().map(PathBuf::from).chain(path).chain([PathBuf::from(".")]);
    let whole = |file: &PathBuf| Path::new(&section.directory).join(file);
    let mut files = folders.map(|folder| folder.join(name)).filter(|file| whole(file).is_file()).peekable();
    let first = files.peek().cloned();
    files.find(|file| access(&whole(file), AccessFlags::X_OK).is_ok()).or(first).ok_or_else(|| {
        let why = format!("{}: not found in PATH or in {}", name.display(), section.directory.display());
        RankFault::Unstartable { code: NOT_FOUND, why }
    })
}

/// Why the kernel says "no such file" of a file that is there.
fn missing_interpreter(first_line: &[u8]) -> String {
    match first_line.strip_prefix(b"#!") {
        Some(line) if line.ends_with(b"\r") => {
            "its #! line ends in a carriage return; save it with Unix line ends".into()
        }
        Some(line) => format!("its interpreter is missing: {}", line.trim_ascii().escape_ascii()),
        None => "the dynamic loader that it was built for is missing".into(),
    }
}
