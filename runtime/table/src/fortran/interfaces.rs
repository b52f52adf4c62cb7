//! The interface blocks of the two modules.

use super::{Fortran, Procedure, Style};
use crate::{
    function::{Direction, Function, Parameter, Shape, Type},
    join,
};

pub fn write(fortran: &Fortran, style: Style) -> String {
    let procedures: Vec<Procedure<'_>> = fortran.procedures(style).collect();
    join(&procedures, "", |procedure| {
        let generic: Option<&str> = match style {
            Style::Classic => None,
            Style::Modern => Some(generic_name(procedure.function, &procedures)),
        };
        join(["", "P"], "", |prefix| {
            let name: String = generic.map(|name| format!(" {prefix}{name}")).unwrap_or_default();
            format!("interface{name}\n{}end interface\n", body(procedure, prefix))
        })
    })
}

/// A large-count form goes by the name of the ordinary one, if a compiler can tell them apart.
fn generic_name<'a>(function: &'a Function, all: &[Procedure<'a>]) -> &'a str {
    let widths = |function: &Function| -> Vec<bool> {
        function.parameters.iter().map(|it| it.of == Type::Int).collect()
    };
    let mut others = all.iter().map(|procedure| procedure.function);
    let ordinary = others.find(|other| function.name.strip_suffix("_c") == Some(&other.name));
    &ordinary.filter(|ordinary| widths(ordinary) != widths(function)).unwrap_or(function).name
}

fn body(procedure: &Procedure<'_>, prefix: &str) -> String {
    let Function { parameters, returns, .. } = procedure.function;
    let names =
        parameters.iter().map(|it| it.name.as_str()).chain(procedure.has_ierror().then_some("ierror"));
    let (form, result): (&str, String) = match returns {
        Some(Type::Double) => ("function", "double precision ".to_owned()),
        Some(of) => ("function", format!("{} ", scalar_type(of, procedure.style))),
        None => ("subroutine", String::new()),
    };
    let ierror: &str = match (procedure.has_ierror(), procedure.style) {
        (false, _) => "",
        (true, Style::Classic) => "    integer :: ierror\n",
        (true, Style::Modern) => "    integer, optional, intent(out) :: ierror\n",
    };
    format!(
        "  {result}{form} {prefix}{}({})\n    import\n{}{ierror}  end {form}\n",
        procedure.specific_name(),
        join(names, ", ", str::to_owned),
        join(parameters, "", |parameter| declaration(procedure, parameter)),
    )
}

fn declaration(procedure: &Procedure<'_>, parameter: &Parameter) -> String {
    let Parameter { name, of, shape, .. } = parameter;
    let is_classic: bool = procedure.style == Style::Classic;
    let is_array: bool = matches!(shape, Shape::Array(_));
    let unchecked = || format!("    !GCC$ ATTRIBUTES NO_ARG_CHECK :: {name}\n    type(*) :: {name}(*)\n");
    let bounds: &str = match of {
        Type::Callback(_) => return format!("    external :: {name}\n"),
        _ if procedure.is_descriptor(parameter) => {
            return format!("    type(*), asynchronous :: {name}(..)\n");
        }
        Type::Buffer => return unchecked(),
        // Programs pass an integer, a C pointer or a Cray pointer.
        Type::Pointer if is_classic => return unchecked(),
        Type::Status if name.contains("f08") => "",
        Type::Status if is_classic && is_array => "(MPI_STATUS_SIZE, *)",
        Type::Status if is_classic => "(MPI_STATUS_SIZE)",
        Type::Argv if is_array => "(count, *)",
        Type::Range => "(3, *)",
        Type::Argv => "(*)",
        _ if is_array => "(*)",
        _ => "",
    };
    let style: Style = if name.contains("f08") { Style::Modern } else { procedure.style };
    // An output has no intent, since it may be a sentinel, and some are left as they were.
    let intent: &str = if parameter.direction == Direction::In { ", intent(in)" } else { "" };
    format!("    {}{intent} :: {name}{bounds}\n", scalar_type(of, style))
}

fn scalar_type(of: &Type, style: Style) -> String {
    match (of, style) {
        (Type::Handle(kind), Style::Modern) => return format!("type(MPI_{kind})"),
        (Type::Status, Style::Modern) => "type(MPI_Status)",
        (Type::Pointer, _) => "type(c_ptr)",
        (Type::Bool, _) => "logical",
        (Type::Aint, _) => "integer(MPI_ADDRESS_KIND)",
        (Type::Count, _) => "integer(MPI_COUNT_KIND)",
        (Type::Offset, _) => "integer(MPI_OFFSET_KIND)",
        (Type::String | Type::Argv, _) => "character(len=*)",
        _ => "integer",
    }
    .to_owned()
}
