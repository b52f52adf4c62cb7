//! Reads the tables of MPI's functions and constants, and writes the bindings that follow from them.
//! `docs/bindings.md` describes the tables.

mod constant;
mod entry_points;
mod fortran;
mod function;
mod header;
mod parse;
mod rust_constants;

use std::{
    env, fs, io,
    path::{Path, PathBuf},
};

use constant::Constant;
pub use fortran::Fortran;
use function::Function;

/// A binary interface of MPI.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Abi {
    /// That of MPICH and its derivatives.
    Mpich,
    /// That of the MPI 5.0 standard.
    Standard,
}

/// A table cannot be read, or what follows from it cannot be written.
#[derive(Debug, thiserror::Error)]
#[error("{}: {why}", path.display())]
pub struct TableError {
    path: PathBuf,
    why: String,
}

impl TableError {
    fn at<Why: ToString>(path: &Path) -> impl FnOnce(Why) -> Self {
        move |why| Self { path: path.to_owned(), why: why.to_string() }
    }
}

/// Everything that one ABI offers.
pub struct Table {
    abi: Abi,
    constants: Vec<Constant>,
    chapters: Vec<Chapter>,
}

/// The functions of one table file, which one module implements.
struct Chapter {
    name: String,
    functions: Vec<Function>,
}

impl Table {
    /// Reads the tables from the source tree.
    pub fn read(abi: Abi) -> Result<Self, TableError> {
        let list = |folder: &Path| -> io::Result<Vec<PathBuf>> {
            fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect()
        };
        let mut files: Vec<PathBuf> =
            list(&functions_folder()).map_err(TableError::at(&functions_folder()))?;
        files.sort();
        let chapters = files.iter().map(|file| {
            let name: String = file.file_stem().unwrap_or_default().to_string_lossy().into_owned();
            Ok(Chapter { name, functions: parse_file(file, |text| parse::chapter(text, abi))? })
        });
        Ok(Self {
            abi,
            constants: parse_file(&constants_file(), |text| constant::parse(text, abi))?,
            chapters: chapters.collect::<Result<_, TableError>>()?,
        })
    }

    /// The text of `mpi.h`.
    pub fn header(&self) -> String {
        header::write(self)
    }

    fn functions(&self) -> impl Iterator<Item = &Function> {
        self.chapters.iter().flat_map(|chapter| &chapter.functions)
    }
}

/// The whole build script of a library that offers `abi`.
pub fn build_library(abi: Abi) -> Result<(), TableError> {
    let table: Table = Table::read(abi)?;
    write_output("constants.rs", &rust_constants::write(&table))?;
    write_output("entry_points.rs", &entry_points::write(&table, &Table::read(Abi::Standard)?))?;
    let (column, soname) = match abi {
        Abi::Mpich => ("mpich", "libmpi.so.12"),
        Abi::Standard => ("standard", "libmpi_abi.so.1"),
    };
    println!("cargo::rustc-check-cfg=cfg(abi, values(\"mpich\", \"standard\"))");
    println!("cargo::rustc-cfg=abi=\"{column}\"");
    // Our own calls stay inside the library, which also leaves the loader fewer symbols to look up.
    // It stays loaded, since its background thread may outlive a `dlclose`.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,{soname},-Bsymbolic-functions,-z,nodelete");
    // With its own unwinder, it spares each rank the loading of libgcc_s.
    println!("cargo::rustc-link-lib=static:-bundle=gcc_eh");
    Ok(())
}

fn write_output(name: &str, text: &str) -> Result<(), TableError> {
    println!("cargo::rerun-if-changed={}", constants_file().display());
    println!("cargo::rerun-if-changed={}", functions_folder().display());
    let path: PathBuf = Path::new(&env::var_os("OUT_DIR").unwrap_or_default()).join(name);
    fs::write(&path, text).map_err(TableError::at(&path))
}

fn parse_file<T>(path: &Path, parse: impl FnOnce(&str) -> Result<T, String>) -> Result<T, TableError> {
    parse(&fs::read_to_string(path).map_err(TableError::at(path))?).map_err(TableError::at(path))
}

fn constants_file() -> PathBuf {
    source("constants.txt")
}

fn functions_folder() -> PathBuf {
    source("functions")
}

fn source(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(name)
}

/// The lines of a table without comments, skipping those that are then blank.
fn meaningful_lines(text: &str) -> impl Iterator<Item = &str> {
    let uncommented = text.lines().map(|line| line.split_once('#').map_or(line, |(before, _)| before));
    uncommented.map(str::trim_end).filter(|line| !line.is_empty())
}

/// Writes each item and joins the results.
fn join<T>(items: impl IntoIterator<Item = T>, separator: &str, write: impl FnMut(T) -> String) -> String {
    items.into_iter().map(write).collect::<Vec<String>>().join(separator)
}

fn camel_case(name: &str) -> String {
    join(name.split('_'), "", |word| word[..1].to_uppercase() + &word[1..].to_lowercase())
}
