//! `mpi.h`: the templates in `c/`, filled with the constants and prototypes.

use crate::{
    Abi, Table,
    constant::{Constant, ConstantKind},
    function::{Direction, Function, Parameter, Shape, Type},
    join,
};

pub fn write(table: &Table) -> String {
    let types: &str = match table.abi {
        Abi::Mpich => include_str!("../c/mpich.h"),
        Abi::Standard => include_str!("../c/standard.h"),
    };
    // The others are there for programs that were built against MPICH.
    let standard = table.functions().filter(|function| function.name.starts_with("MPI_"));
    include_str!("../c/mpi.h")
        .replace("@VERSION@", env!("CARGO_PKG_VERSION"))
        .replace("@ABI@\n", types)
        .replace("@CONSTANTS@", &join(&table.constants, "\n", definition))
        .replace("@PROTOTYPES@\n", &join(standard, "", prototypes))
}

fn definition(Constant { name, kind, value }: &Constant) -> String {
    let value: String = match kind {
        ConstantKind::Int if *value < 0 => format!("({value})"),
        ConstantKind::Int => value.to_string(),
        ConstantKind::Offset => format!("((MPI_Offset){value})"),
        ConstantKind::Handle(kind) => format!("((MPI_{kind}){value:#x})"),
        ConstantKind::Pointer(pointer) => format!("(({pointer}){value})"),
    };
    format!("#define MPI_{name} {value}")
}

fn prototypes(function: &Function) -> String {
    let list: String = match function.name.as_str() {
        // Rust cannot define a variadic function, and one that ignores the rest is called the same way.
        "MPI_Pcontrol" => "const int level, ...".to_owned(),
        _ if function.parameters.is_empty() => "void".to_owned(),
        _ => join(&function.parameters, ", ", declaration),
    };
    let returned: String = c_type(function.returns.as_ref().unwrap_or(&Type::Int));
    format!("{returned}{0}({list});\n{returned}P{0}({list});\n", function.name)
}

fn declaration(parameter: &Parameter) -> String {
    let Parameter { name, of, shape, .. } = parameter;
    let is_read_through: bool = match (of, shape) {
        // The standard leaves these without `const`.
        (Type::Argv | Type::Range, _) | (Type::String, Shape::Array(_)) => false,
        (Type::Buffer | Type::String, _) => true,
        _ => parameter.is_indirect(),
    };
    let qualifier: &str = if is_read_through && parameter.direction == Direction::In { "const " } else { "" };
    let declarator: String = match (of, shape) {
        (Type::Range, _) => format!("{name}[][3]"),
        // As an array, `MPI_STATUSES_IGNORE` would draw a warning about its size.
        (Type::Status, _) => format!("*{name}"),
        (_, Shape::Array(_)) => format!("{name}[]"),
        _ if parameter.is_indirect() && *of != Type::Pointer => format!("*{name}"),
        _ => name.clone(),
    };
    format!("{qualifier}{}{declarator}", c_type(of))
}

/// The type as it stands before a name.
fn c_type(of: &Type) -> String {
    match of {
        Type::Int | Type::Bool | Type::Index | Type::Range => "int ",
        Type::Aint => "MPI_Aint ",
        Type::Count => "MPI_Count ",
        Type::Offset => "MPI_Offset ",
        Type::Double => "double ",
        Type::Status => "MPI_Status ",
        Type::Buffer | Type::Pointer => "void *",
        Type::String => "char *",
        Type::Argv => "char **",
        Type::Handle(name) | Type::ToolHandle(name) | Type::ToolEnum(name) => return format!("MPI_{name} "),
        Type::Callback(name) => return format!("MPI_{name} *"),
    }
    .to_owned()
}
