//! The Fortran bindings, which are a layer over the C functions of MPICH's ABI.
//!
//! Their symbols are named as in MPICH, so that programs compiled for it with gfortran run on them.

mod constants;
mod entry_points;
mod interfaces;

use std::path::PathBuf;

use crate::{
    Abi, Table, TableError,
    function::{Function, HANDLES, Parameter, Type},
    join, parse, parse_file, source, write_output,
};

/// Everything that Fortran offers.
pub struct Fortran {
    table: Table,
    /// The functions that differ from C's.
    special: Vec<Function>,
}

/// One of Fortran's two ways to call a function.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Style {
    /// `mpif.h` and `use mpi`: handles are integers, and a buffer is an address.
    Classic,
    /// `use mpi_f08`: handles have types, and a buffer is a descriptor of an array.
    Modern,
}

/// A function in one style.
struct Procedure<'a> {
    function: &'a Function,
    style: Style,
    is_special: bool,
}

impl Fortran {
    /// Reads the tables from the source tree.
    pub fn read() -> Result<Self, TableError> {
        let special: Vec<Function> = parse_file(&special_file(), |text| parse::chapter(text, Abi::Mpich))?;
        Ok(Self { table: Table::read(Abi::Mpich)?, special })
    }

    /// The whole build script of the library's Rust part.
    pub fn build_library(&self) -> Result<(), TableError> {
        println!("cargo::rerun-if-changed={}", special_file().display());
        write_output("entry_points.rs", &entry_points::write(self))
    }

    /// The text of `mpif.h`.
    pub fn header(&self) -> String {
        self.fill(include_str!("../../fortran/mpif.h"))
    }

    /// The source of the modules.
    pub fn modules(&self) -> String {
        self.fill(include_str!("../../fortran/modules.f90"))
    }

    /// A linker script that gives each entry point its other names.
    pub fn aliases(&self) -> String {
        join(self.procedures(Style::Classic).chain(self.procedures(Style::Modern)), "", |procedure| {
            let (name, defined) = (procedure.specific_name().to_lowercase(), procedure.symbol());
            let as_in_mpich = (procedure.style == Style::Modern).then(|| name.replacen("mpi", "pmpir", 1));
            let names =
                [name.clone(), format!("p{name}")].into_iter().chain(as_in_mpich).map(|name| name + "_");
            join(names.filter(|name| *name != defined), "", |name| format!("{name} = {defined};\n"))
        })
    }

    /// Repeats what stands between `@FOR a b c` and `@END` with each word for `@`, and fills the placeholders.
    fn fill(&self, template: &str) -> String {
        let template: String = template.replace("@HANDLES", &HANDLES.join(" "));
        let mut pieces = template.split("@FOR ");
        let first: &str = pieces.next().unwrap_or_default();
        let repeated: String = join(pieces, "", |piece| {
            let (words, rest) = piece.split_once('\n').unwrap_or_default();
            let (body, after) = rest.split_once("@END\n").unwrap_or_default();
            join(words.split(' '), "", |word| body.replace('@', word).replace("(MPI_Type)", "(MPI_Datatype)"))
                + after
        });
        (first.to_owned() + &repeated)
            .replace("@SENTINELS\n", include_str!("../../fortran/sentinels.h"))
            .replace("@CLASSIC_CONSTANTS\n", &constants::write(&self.table, Style::Classic))
            .replace("@MODERN_CONSTANTS\n", &constants::write(&self.table, Style::Modern))
            .replace("@CLASSIC_INTERFACES\n", &interfaces::write(self, Style::Classic))
            .replace("@MODERN_INTERFACES\n", &interfaces::write(self, Style::Modern))
    }

    fn procedures(&self, style: Style) -> impl Iterator<Item = Procedure<'_>> {
        let is_special =
            |function: &Function| self.special.iter().any(|special| special.name == function.name);
        let from_c =
            self.table.functions().filter(move |function| is_in_fortran(function) && !is_special(function));
        let has_c_form = |special: &&Function| {
            special.name == "MPI_F_sync_reg"
                || self.table.functions().any(|function| function.name == special.name)
        };
        let functions = from_c.chain(self.special.iter().filter(has_c_form));
        functions
            .filter(move |function| style == Style::Modern || !function.name.ends_with("_c"))
            .map(move |function| Procedure { function, style, is_special: is_special(function) })
    }
}

fn is_in_fortran(function: &Function) -> bool {
    let name: &str = &function.name;
    let only_in_c: [&str; 6] = ["_c2f", "_f2c", "_c2f08", "_f082c", "_toint", "_fromint"];
    name.starts_with("MPI_")
        && !name.starts_with("MPI_T_")
        && !only_in_c.iter().any(|end| name.ends_with(end))
}

fn special_file() -> PathBuf {
    source("fortran/functions.txt")
}

impl Procedure<'_> {
    /// The name that the standard gives it.
    fn specific_name(&self) -> String {
        let suffix: &str = match self.style {
            Style::Classic => "",
            Style::Modern if self.function.parameters.iter().any(|it| self.is_descriptor(it)) => "_f08ts",
            Style::Modern => "_f08",
        };
        format!("{}{suffix}", self.function.name)
    }

    /// The symbol of its code, which it shares with the classic procedure where they are called alike.
    fn symbol(&self) -> String {
        let differs =
            |parameter: &Parameter| self.is_descriptor(parameter) || parameter.name == "buffer_addr";
        let is_own: bool = self.function.name.ends_with("_c") || self.function.parameters.iter().any(differs);
        let name: String = if is_own { self.specific_name() } else { self.function.name.clone() };
        format!("p{}_", name.to_lowercase())
    }

    fn is_descriptor(&self, parameter: &Parameter) -> bool {
        // The ABI functions pass single logicals.
        self.style == Style::Modern && parameter.of == Type::Buffer && !parameter.name.starts_with("logical_")
    }

    fn has_ierror(&self) -> bool {
        self.function.returns.is_none()
            && !matches!(self.function.name.as_str(), "MPI_Pcontrol" | "MPI_F_sync_reg")
    }
}
