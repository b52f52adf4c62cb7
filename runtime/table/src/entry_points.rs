//! The exported C functions, as Rust. Each decodes its arguments, calls the implementation, stores the
//! results, and hands an error to the right handler.

use crate::{
    Table, camel_case,
    function::{Direction, Function, Parameter, Shape, Type},
    join,
};

/// The kinds of object that have an error handler.
const HANDLER_OWNERS: &[&str] = &["Comm", "Win", "File", "Session"];

/// A module for each chapter, so that a change in one leaves the compiled code of the others valid.
/// Profiles cover the functions of the `standard` table, so that ranks with different ABIs agree on them.
pub fn write(table: &Table, standard: &Table) -> String {
    let is_timed = |function: &&Function| function.returns.is_none() && function.name != "MPI_Finalize";
    let timed: Vec<&str> =
        standard.functions().filter(is_timed).map(|function| function.name.as_str()).collect();
    let chapters = table.chapters.iter().filter(|chapter| !chapter.functions.is_empty());
    let modules: String = join(chapters, "\n", |chapter| {
        format!(
            "mod {0} {{\nuse super::*;\nuse crate::chapters::{0} as chapter;\n\n{1}}}\n",
            chapter.name,
            join(&chapter.functions, "\n", |function| entry_points(function, &timed))
        )
    });
    format!("pub(crate) const TIMED: &[&str] = &{timed:?};\n\n{modules}")
}

fn entry_points(function: &Function, timed: &[&str]) -> String {
    let Function { name, parameters, implementation, .. } = function;
    let declared: String = join(parameters, ", ", |it| format!("r#{}: {}", it.name, parameter_type(it)));
    let passed: String = join(parameters, ", ", |it| format!("r#{}", it.name));
    let returned: String = rust_type(function.returns.as_ref().unwrap_or(&Type::Int));
    let export = |symbol: &str, body: &str| {
        format!(
            "#[unsafe(no_mangle)]\n#[inline(never)]\nextern \"C\" fn {symbol}({declared}) -> {returned} {{\n{body}\n}}\n"
        )
    };
    let body: String = match function.returns {
        Some(_) => format!("    chapter::{implementation}({passed})"),
        None if name.starts_with("MPI_T_") => tool_body(function),
        None => fallible_body(function),
    };
    let Some(shifted) = function.profiling_name() else { return export(name, &body) };
    let call: String = format!("{shifted}({passed})");
    // Either way out is a jump, since the timed form is a function of its own.
    let outer: String = timed.iter().position(|it| it == name).map_or(call.clone(), |index| {
        format!(
            "#[cold]\n    #[inline(never)]\n    \
             extern \"C\" fn timed({declared}) -> c_int {{ let _watch = profile::Stopwatch::start({index}); {call} }}\n    \
             if profile::is_on() {{ timed({passed}) }} else {{ {call} }}"
        )
    });
    export(&shifted, &body) + &export(name, &format!("    {outer}"))
}

fn fallible_body(function: &Function) -> String {
    let name: &str = &function.name;
    // A call that only starts a request never waits, and threads would contend for the note.
    let may_wait: bool = function.handle(&["Request"], Direction::Out).is_none();
    format!(
        "{note}    let owner = {owner};\n    let outcome: Result<()> = attempt(|| {{\n\
         {steps}{inherit}        Ok(())\n    }});\n    conclude(outcome, &\"{name}\", owner)",
        note = if may_wait { format!("    note_call(&\"{name}\");\n") } else { String::new() },
        owner = handler_owner(function),
        steps = steps(function, "output"),
        inherit = inheritance(function).unwrap_or_default(),
    )
}

/// The tool interface has no error handlers, and any of its outputs may be a null pointer.
fn tool_body(function: &Function) -> String {
    format!(
        "    let outcome: chapter::Outcome<()> = attempt(|| {{\n{check}{steps}        Ok(())\n    }});\n    \
         outcome.map_or_else(|refusal| refusal.0, |()| abi::SUCCESS)",
        check =
            if function.name == "MPI_T_init_thread" { "" } else { "        chapter::check_started()?;\n" },
        steps = steps(function, "optional_output"),
    )
}

/// Checks the outputs with the function named `output`, calls the implementation, and stores its results.
fn steps(function: &Function, output: &str) -> String {
    let outputs: Vec<&Parameter> = function.parameters.iter().filter(|it| is_returned(it)).collect();
    let values: String = join(&outputs, ", ", |it| format!("{}_value", it.name));
    format!(
        "{prepare}        let {pattern} = {call}?;\n{store}",
        prepare = join(&outputs, "", |Parameter { name, shape, .. }| match shape {
            Shape::Text(capacity) => {
                format!("        let {name}_place = text_output(r#{name}, \"{name}\", abi::{capacity})?;\n")
            }
            _ => format!("        let {name}_place = {output}(r#{name}, \"{name}\")?;\n"),
        }),
        pattern = if outputs.len() == 1 { values } else { format!("({values})") },
        call = call(function),
        store = join(&outputs, "", |it| format!("        {0}_place.store({0}_value)?;\n", it.name)),
    )
}

/// Whether the implementation returns this output, rather than writing it in place.
fn is_returned(parameter: &Parameter) -> bool {
    match (&parameter.shape, &parameter.of) {
        (Shape::Text(_), _) => true,
        (Shape::Array(_), _) | (_, Type::Status | Type::Buffer | Type::String) => false,
        (Shape::Scalar, _) => parameter.direction == Direction::Out && !parameter.is_joined,
    }
}

fn call(function: &Function) -> String {
    let is_length = |candidate: &Parameter| {
        let measured: Shape = Shape::Array(Some(candidate.name.clone()));
        function.parameters.iter().any(|it| it.shape == measured && it.direction != Direction::Out)
    };
    let groups = function.parameters.chunk_by(|_, next| next.is_joined);
    let groups: Vec<&[Parameter]> =
        groups.filter(|group| !matches!(group, [only] if is_returned(only) || is_length(only))).collect();
    let decoded = |groups: &[&[Parameter]]| join(groups, ", ", |group| format!("take({})?", argument(group)));
    let first: &str = &function.implementation;
    let Some(second) = &function.finisher else { return format!("chapter::{first}({})", decoded(&groups)) };
    let borrows: bool = groups.iter().any(|group| group[0].is_borrowed);
    let (early, late): (Vec<&[Parameter]>, Vec<&[Parameter]>) =
        groups.iter().partition(|group| group[0].is_borrowed || !borrows);
    format!("chapter::{second}(chapter::{first}({})?, {})", decoded(&early), decoded(&late))
}

fn argument(group: &[Parameter]) -> String {
    let name: &str = &group[0].name;
    let value: String = match group {
        [Parameter { shape: Shape::Array(Some(length)), .. }] => {
            format!("counted(r#{name}, named(r#{length}, \"{length}\"))")
        }
        [_] => format!("r#{name}"),
        _ => format!("({})", join(group.chunks(1), ", ", argument)),
    };
    format!("named({value}, \"{name}\")")
}

/// The handle whose error handler is called.
fn handler_owner(function: &Function) -> String {
    let owner: Option<&Parameter> = function.handle(HANDLER_OWNERS, Direction::In);
    let creates: bool = function.handle(HANDLER_OWNERS, Direction::Out).is_some();
    let given: Option<&Parameter> = function.handle(&["Errhandler"], Direction::In).filter(|_| creates);
    match (given.or(owner), function.handle(HANDLER_OWNERS, Direction::InOut)) {
        _ if matches!(function.name.as_str(), "MPI_File_open" | "MPI_File_delete") => {
            "abi::FILE_NULL".to_owned()
        }
        _ if function.name.starts_with("MPI_Register_datarep") => "abi::FILE_NULL".to_owned(),
        (Some(owner), _) => format!("r#{}", owner.name),
        (None, Some(freed)) => format!("r#{}.handle()", freed.name),
        (None, None) => "abi::COMM_NULL".to_owned(),
    }
}

/// A new object starts with the handler of the call that made it, except that a window starts afresh.
fn inheritance(function: &Function) -> Option<String> {
    let heir: &Parameter = function.handle(&["Comm", "File", "Session"], Direction::Out)?;
    Some(format!("        handler::inherit(owner, r#{}.handle());\n", heir.name))
}

fn parameter_type(parameter: &Parameter) -> String {
    let of: String = rust_type(&parameter.of);
    if parameter.is_indirect() { format!("Pointer<{of}>") } else { of }
}

fn rust_type(of: &Type) -> String {
    match of {
        Type::Int | Type::Bool | Type::Index | Type::ToolEnum(_) => "c_int",
        Type::Aint => "isize",
        Type::Count | Type::Offset => "i64",
        Type::Double => "f64",
        Type::Status => "Status",
        Type::Buffer | Type::Pointer | Type::ToolHandle(_) => "Address",
        Type::String => "Text",
        Type::Argv => "Argv",
        Type::Range => "[c_int; 3]",
        Type::Handle(kind) => return format!("Handle<kind::{kind}>"),
        Type::Callback(name) => return format!("Callback<callback::{}>", camel_case(name)),
    }
    .to_owned()
}
