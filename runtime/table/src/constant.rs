//! The table of constants.

use crate::{Abi, function::HANDLES, meaningful_lines};

/// A constant in one ABI.
pub struct Constant {
    /// Without `MPI_`.
    pub name: String,
    pub kind: ConstantKind,
    pub value: i64,
}

#[derive(Clone, PartialEq, Eq)]
pub enum ConstantKind {
    Int,
    Offset,
    Handle(String),
    /// A sentinel of this C type.
    Pointer(String),
}

pub fn parse(text: &str, abi: Abi) -> Result<Vec<Constant>, String> {
    let mut kind: ConstantKind = ConstantKind::Int;
    let mut constants: Vec<Constant> = Vec::new();
    for line in meaningful_lines(text) {
        if let Some(heading) = line.strip_prefix('[').and_then(|line| line.strip_suffix(']')) {
            kind = match heading {
                "int" => ConstantKind::Int,
                "Offset" => ConstantKind::Offset,
                handle if HANDLES.contains(&handle) => ConstantKind::Handle(handle.to_owned()),
                pointer => ConstantKind::Pointer(pointer.to_owned()),
            };
            continue;
        }
        let [name, mpich, standard] = line.split_whitespace().collect::<Vec<&str>>()[..] else {
            return Err(format!("expected a name and two values: {line}"));
        };
        let written: &str = if abi == Abi::Mpich { mpich } else { standard };
        if written != "-" {
            let value = written
                .strip_prefix("0x")
                .map_or_else(|| written.parse(), |hex| i64::from_str_radix(hex, 16));
            let value: i64 = value.map_err(|why| format!("{name}: {why}"))?;
            constants.push(Constant { name: name.to_owned(), kind: kind.clone(), value });
        }
    }
    Ok(constants)
}
