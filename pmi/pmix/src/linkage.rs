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

/// Whether `program`, or a library that it needs, is linked to Open MPI. `library_path` is the
/// `LD_LIBRARY_PATH` that it will run with.
pub fn uses_open_mpi(program: &Path, library_path: &OsStr) -> bool {
    let multiarch = format!("/usr/lib/{}-linux-gnu", env::consts::ARCH);
    let system = [multiarch.as_str(), "/usr/lib64", "/usr/lib", "/usr/local/lib"].map(PathBuf::from);
    let directories: Vec<PathBuf> = env::split_paths(library_path).chain(system).collect();

    let mut seen = HashSet::new();
    let mut files = VecDeque::from([program.to_owned()]);
    while let Some(file) = files.pop_front() {
        let Some(Needs { libraries, run_path }) = needs(&file) else { continue };
        if let Some(is_open_mpi) = libraries.iter().find_map(|name| is_open_mpi(name)) {
            return is_open_mpi;
        }
        for name in libraries {
            if !LANGUAGE_RUNTIMES.iter().any(|stem| name.starts_with(stem)) && seen.insert(name.clone()) {
                let mut candidates =
                    run_path.iter().chain(&directories).map(|directory| directory.join(&name));
                files.extend(candidates.find(|candidate| candidate.is_file()));
            }
        }
    }
    false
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
