//! Tells from a program's file whether it uses Open MPI.

use std::collections::{HashSet, VecDeque};
use std::env;
use std::ffi::OsStr;
use std::fs::File;
use std::path::{Path, PathBuf};

use elf::abi::{DT_NEEDED, DT_RPATH, DT_RUNPATH, SHT_DYNAMIC};
use elf::{ElfStream, endian::AnyEndian};

/// Libraries of the compilers, which lead to no MPI. Most programs need nothing else.
const LANGUAGE_RUNTIMES: [&str; 9] =
    ["ld-", "libc.", "libdl.", "libgcc_s.", "libgfortran.", "libm.", "libpthread.", "librt.", "libstdc++."];

/// The Open MPI that a program is linked to.
#[derive(Clone, Debug, Default)]
pub struct OpenMpi {
    /// The libpmix that it loads, if that was found. Only a server of the same version serves it in full.
    pub pmix_library: Option<PathBuf>,
}

impl OpenMpi {
    /// Looks at `program` and the libraries that it needs. `library_path` is its `LD_LIBRARY_PATH`.
    pub fn of(program: &Path, library_path: &OsStr) -> Option<Self> {
        let multiarch = format!("/usr/lib/{}-linux-gnu", env::consts::ARCH);
        let system = [multiarch.as_str(), "/usr/lib64", "/usr/lib", "/usr/local/lib"].map(PathBuf::from);
        let directories: Vec<PathBuf> = env::split_paths(library_path).chain(system).collect();

        let mut found: Option<Self> = None;
        let mut seen = HashSet::new();
        let mut files = VecDeque::from([program.to_owned()]);
        while let Some(file) = files.pop_front() {
            let Needs { libraries, run_path } = needs(&file).unwrap_or_default();
            let locate = |name: &str| {
                run_path
                    .iter()
                    .chain(&directories)
                    .map(|directory| directory.join(name))
                    .find(|path| path.is_file())
            };
            for name in libraries {
                match is_open_mpi(&name) {
                    Some(true) => found = Some(Self::default()),
                    Some(false) if found.is_none() => return None,
                    _ if found.is_some() && name == "libpmix.so.2" => {
                        return Some(Self { pmix_library: locate(&name) });
                    }
                    _ => {}
                }
                if !LANGUAGE_RUNTIMES.iter().any(|stem| name.starts_with(stem)) && seen.insert(name.clone()) {
                    files.extend(locate(&name));
                }
            }
        }
        found
    }
}

/// `None` for a library that is no MPI. Open MPI numbers its own 40 since version 3, and 80 since 6.
fn is_open_mpi(library: &str) -> Option<bool> {
    match library.strip_prefix("libmpi")?.rsplit_once(".so.")?.1 {
        "40" | "80" => Some(true),
        "12" => Some(false),
        _ => None,
    }
}

#[derive(Default)]
struct Needs {
    libraries: Vec<String>,
    run_path: Vec<PathBuf>,
}

fn needs(path: &Path) -> Option<Needs> {
    let mut file = ElfStream::<AnyEndian, _>::open_stream(File::open(path).ok()?).ok()?;
    let headers = file.section_headers();
    let names =
        *headers.get(headers.iter().find(|header| header.sh_type == SHT_DYNAMIC)?.sh_link as usize)?;
    let entries: Vec<(i64, u64)> =
        file.dynamic().ok()??.iter().map(|entry| (entry.d_tag, entry.d_val())).collect();
    let names = file.section_data_as_strtab(&names).ok()?;

    let mut needs = Needs::default();
    for (tag, offset) in entries {
        let text = || names.get(offset as usize).ok();
        match tag {
            DT_NEEDED => needs.libraries.push(text()?.to_owned()),
            DT_RPATH | DT_RUNPATH => {
                let origin = path.parent()?.to_string_lossy();
                needs.run_path.extend(env::split_paths(&text()?.replace("$ORIGIN", &origin)));
            }
            _ => {}
        }
    }
    Some(needs)
}
