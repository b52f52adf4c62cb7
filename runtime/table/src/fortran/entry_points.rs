//! The procedures as Rust. Each is one call of the C function, on adapters that convert an argument when they
//! are made and copy it back when the statement ends.

use std::collections::BTreeMap;

use super::{Fortran, Procedure, Style};
use crate::{
    function::{Direction, Function, Parameter, Shape, Type},
    join,
};

pub fn write(fortran: &Fortran) -> String {
    let procedures = fortran.procedures(Style::Modern).chain(fortran.procedures(Style::Classic));
    let by_symbol: BTreeMap<String, Procedure<'_>> = procedures.map(|it| (it.symbol(), it)).collect();
    join(by_symbol, "\n", |(symbol, procedure)| entry_point(&symbol, &procedure))
}

fn entry_point(symbol: &str, procedure: &Procedure<'_>) -> String {
    let Function { name, parameters, returns, implementation, .. } = procedure.function;
    let lengths = parameters.iter().filter(|it| matches!(it.of, Type::String | Type::Argv));
    let declared = (parameters.iter().map(|it| format!("r#{}: *mut {}", it.name, pointee(&it.of))))
        .chain(procedure.has_ierror().then(|| "ierror: *mut c_int".to_owned()))
        .chain(lengths.map(|text| format!("{}_length: usize", text.name)));
    let returned: &str = returns.as_ref().map_or("c_int", pointee);
    let (import, callee): (String, String) = if procedure.is_special {
        (String::new(), format!("special::{implementation}"))
    } else {
        let list: String = join(parameters, ", ", |it| format!("_: {}", c_type(it)));
        (format!("    unsafe extern \"C\" {{ fn {name}({list}) -> {returned}; }}\n"), name.clone())
    };
    let described: Vec<&[Parameter]> =
        parameters.windows(3).filter(|it| is_described(procedure, it)).collect();
    let prepare: String = join(&described, "", |triple| {
        let [buffer, count, datatype] = [0, 1, 2].map(|index| &triple[index].name);
        format!("        let {buffer}_view = View::new(r#{buffer}, (*r#{count}).into(), *r#{datatype});\n")
    });
    let arguments: String = join(parameters, ", ", |parameter| {
        let place = |triple: &&[Parameter]| triple.iter().position(|it| it.name == parameter.name);
        match described.iter().find_map(|triple| Some((&triple[0].name, place(triple)?))) {
            Some((buffer, 0)) => format!("{buffer}_view.address"),
            Some((buffer, 1)) => format!("{buffer}_view.count as _"),
            Some((buffer, _)) => format!("{buffer}_view.datatype"),
            None => argument(procedure, parameter),
        }
    });
    let call: String = format!("{callee}({arguments})");
    let (arrow, call): (String, String) = match returns {
        Some(_) => (format!(" -> {returned}"), call),
        None if procedure.has_ierror() => (String::new(), format!("report({call}, ierror);")),
        None => (String::new(), call + ";"),
    };
    format!(
        "#[unsafe(no_mangle)]\nunsafe extern \"C\" fn {symbol}({}){arrow} {{\n{import}    \
         // SAFETY: the caller follows the interface, and so passes what the adapters and the C function need.\n    \
         unsafe {{\n{prepare}        {call}\n    }}\n}}\n",
        join(declared, ", ", |it| it),
    )
}

fn argument(procedure: &Procedure<'_>, parameter: &Parameter) -> String {
    let Parameter { name, of, shape, direction, .. } = parameter;
    let function: &Function = procedure.function;
    let is_array: bool = matches!(shape, Shape::Array(_));
    let is_input: bool = *direction == Direction::In;
    match of {
        Type::Buffer if !procedure.is_descriptor(parameter) => format!("sentinel::buffer(r#{name})"),
        Type::Buffer if takes_only_address(function) => format!("section::first(r#{name})"),
        Type::Buffer if outlives_call(function) => format!("section::whole(r#{name})"),
        Type::Buffer => format!("Staged::new(r#{name}, {}).address()", !is_input),
        Type::Status => format!("sentinel::status(r#{name})"),
        Type::Callback(_) => format!("r#{name}"),
        Type::String if is_array => format!("Strings::row(r#{name}, {name}_length, *count).as_ptr()"),
        Type::Argv if is_array => format!("Argvs::new(r#{name}, {name}_length, *count).as_ptr()"),
        Type::Argv => format!("Strings::argv(r#{name}, {name}_length, 1).as_ptr()"),
        Type::String if !is_input => format!("Padded::new(r#{name}, {name}_length).as_ptr()"),
        // Blanks before a name or a message are part of it.
        Type::String if function.name.ends_with("_set_name") || name == "string" => {
            format!("text::trimmed_end(r#{name}, {name}_length).as_ptr().cast_mut()")
        }
        Type::String => format!("text::trimmed(r#{name}, {name}_length).as_ptr().cast_mut()"),
        Type::Index if is_array => format!("Indexes::new(r#{name}, outcount).as_ptr()"),
        Type::Index => format!("Indexes::one(r#{name}).as_ptr()"),
        Type::Int if is_array && (name.ends_with("weights") || name.ends_with("errcodes")) => {
            format!("sentinel::integers(r#{name})")
        }
        Type::Handle(kind) if kind == "File" && is_input => format!("*r#{name} as usize"),
        Type::Handle(kind) if kind == "File" => format!("FileVariable::new(r#{name}).as_ptr()"),
        // The classic interface passes the buffer itself here, which must not be overwritten.
        Type::Pointer if name == "buffer_addr" && procedure.style == Style::Classic => {
            format!("{{ let _ = r#{name}; &mut 0 }}")
        }
        _ if parameter.is_indirect() => format!("r#{name}"),
        _ => format!("*r#{name}"),
    }
}

fn takes_only_address(function: &Function) -> bool {
    matches!(function.name.as_str(), "MPI_Get_address" | "MPI_Address" | "MPI_F_sync_reg")
}

/// Whether MPI may use the function's buffers after it has returned, so that a copy cannot stand in for them.
fn outlives_call(function: &Function) -> bool {
    let keeps = |parameter: &Parameter| matches!(&parameter.of, Type::Handle(kind) if kind == "Request" || kind == "Win");
    let words: [&str; 4] = ["_begin", "_end", "attach", "Free_mem"];
    function.parameters.iter().any(keeps) || words.iter().any(|word| function.name.contains(word))
}

/// Whether these parameters are a buffer, its whole length and its type, so that a datatype can describe an
/// array section that must stay where it is.
fn is_described(procedure: &Procedure<'_>, triple: &[Parameter]) -> bool {
    let function: &Function = procedure.function;
    let name: String = function.name.to_lowercase();
    let counts_otherwise: bool =
        ["gather", "scatter", "alltoall", "reduce", "scan"].iter().any(|it| name.contains(it));
    procedure.is_descriptor(&triple[0])
        && matches!(triple[1].of, Type::Int | Type::Count)
        && triple[2].of == Type::Handle("Datatype".to_owned())
        && outlives_call(function)
        && !counts_otherwise
}

/// What Fortran passes the address of.
fn pointee(of: &Type) -> &'static str {
    match of {
        Type::Int | Type::Bool | Type::Index | Type::Range | Type::Handle(_) | Type::Status => "c_int",
        Type::Aint | Type::Pointer => "isize",
        Type::Count | Type::Offset => "i64",
        Type::Double => "f64",
        Type::String | Type::Argv => "c_char",
        Type::Buffer | Type::Callback(_) | Type::ToolHandle(_) | Type::ToolEnum(_) => "c_void",
    }
}

fn c_type(parameter: &Parameter) -> String {
    let value: String = match &parameter.of {
        Type::Handle(kind) if kind == "File" => "usize".to_owned(),
        Type::Argv => "*mut *mut c_char".to_owned(),
        Type::String | Type::Buffer | Type::Callback(_) => format!("*mut {}", pointee(&parameter.of)),
        of => pointee(of).to_owned(),
    };
    if parameter.is_indirect() { format!("*mut {value}") } else { value }
}
