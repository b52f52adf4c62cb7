//! The constants as Fortran, in a form that is both fixed and free.

use super::Style;
use crate::{
    Table,
    constant::{Constant, ConstantKind},
};

/// The constants that C has no need of. Not every call takes an array section: see `docs/fortran.md`.
const OWN: &str = "      integer MPI_INTEGER_KIND, MPI_ADDRESS_KIND
      integer MPI_COUNT_KIND, MPI_OFFSET_KIND
      parameter (MPI_INTEGER_KIND = 4, MPI_ADDRESS_KIND = 8)
      parameter (MPI_COUNT_KIND = 8, MPI_OFFSET_KIND = 8)
      logical MPI_SUBARRAYS_SUPPORTED, MPI_ASYNC_PROTECTS_NONBLOCKING
      parameter (MPI_SUBARRAYS_SUPPORTED = .false.)
      parameter (MPI_ASYNC_PROTECTS_NONBLOCKING = .false.)
";

pub fn write(table: &Table, style: Style) -> String {
    let constants = table.constants.iter().filter(|constant| !constant.name.starts_with("T_"));
    OWN.to_owned() + &constants.filter_map(|constant| definition(constant, style)).collect::<String>()
}

fn definition(Constant { name, kind, value }: &Constant, style: Style) -> Option<String> {
    let (name, value): (&str, i32) = match (name.as_str(), *value as i32) {
        ("F_STATUS_SIZE", size) => ("STATUS_SIZE", size),
        ("F_SOURCE" | "F_TAG" | "F_ERROR", index) => (&name[2..], index + 1),
        // Strings need no terminator.
        (_, size) if name.starts_with("MAX_") => (name, size - 1),
        // In MPICH's ABI, a predefined key tells the language that asks for it.
        (_, key) if *kind == ConstantKind::Int && matches!(key >> 24, 0x64 | 0x66) => (name, key + 1),
        other => other,
    };
    let (declared, value): (String, String) = match (kind, style) {
        (ConstantKind::Pointer(_), _) => return None,
        (ConstantKind::Handle(kind), Style::Modern) => {
            (format!("type(MPI_{kind})"), format!("MPI_{kind}({value})"))
        }
        (ConstantKind::Offset, _) => ("integer(kind=8)".to_owned(), value.to_string()),
        _ => ("integer".to_owned(), value.to_string()),
    };
    Some(format!("      {declared} MPI_{name}\n      parameter (MPI_{name} = {value})\n"))
}
