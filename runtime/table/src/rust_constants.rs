//! The constants as Rust.

use crate::{
    Table, camel_case,
    constant::{Constant, ConstantKind},
    join,
};

pub fn write(table: &Table) -> String {
    let datatypes = table.constants.iter().filter(|constant| {
        constant.kind == ConstantKind::Handle("Datatype".to_owned()) && constant.name != "DATATYPE_NULL"
    });
    let classes = table.constants.iter().filter_map(|constant| constant.name.strip_prefix("ERR_"));
    let tool_errors = table.constants.iter().filter(|constant| constant.name.starts_with("T_ERR_"));
    format!(
        "{}\n/// The predefined datatypes and their names. Synonyms come after the usual name.\n\
         pub const DATATYPES: &[(Handle<kind::Datatype>, &str)] = &[{}];\n\
         /// The error classes, their values and their names.\n\
         pub const ERROR_CLASSES: &[(Class, c_int, &str)] = &[{}];\n\
         /// The errors of the tool interface and their names.\n\
         pub const TOOL_ERRORS: &[(c_int, &str)] = &[{}];\n",
        join(&table.constants, "\n", definition),
        join(datatypes, ", ", |datatype| format!(
            "({}, \"MPI_{}\")",
            identifier(&datatype.name),
            datatype.name
        )),
        join(classes.filter(|name| *name != "LASTCODE"), ", ", |name| {
            format!("(Class::{}, ERR_{name}, \"MPI_ERR_{name}\")", camel_case(name))
        }),
        join(tool_errors, ", ", |error| format!("({0}, \"MPI_{0}\")", error.name)),
    )
}

fn definition(Constant { name, kind, value }: &Constant) -> String {
    let rest: String = match kind {
        ConstantKind::Int => format!("c_int = {value}"),
        ConstantKind::Offset => format!("i64 = {value}"),
        ConstantKind::Handle(kind) => format!("Handle<kind::{kind}> = Handle({value:#x})"),
        ConstantKind::Pointer(_) => format!("usize = {value:#x}"),
    };
    format!("/// `MPI_{name}`\npub const {}: {rest};", identifier(name))
}

/// `MPI_2INT` becomes `TWO_INT`.
fn identifier(name: &str) -> String {
    name.strip_prefix('2').map_or_else(|| name.to_owned(), |rest| format!("TWO_{rest}"))
}
