//! The syntax of a chapter's table of functions.

use crate::{
    Abi,
    function::{Direction, Function, HANDLES, Parameter, Shape, Type},
    meaningful_lines,
};

/// The functions that `abi` has, each followed by its `_c` form.
pub fn chapter(text: &str, abi: Abi) -> Result<Vec<Function>, String> {
    let mut written: Vec<Function> = Vec::new();
    let mut is_offered: bool = true;
    for row in rows(text) {
        match row.as_str() {
            "only mpich" => is_offered = abi == Abi::Mpich,
            "only standard" => is_offered = abi == Abi::Standard,
            _ if is_offered => {
                written.push(function(&row, &written).map_err(|why| format!("{why}, in {row}"))?)
            }
            _ => {}
        }
    }
    let is_new = |large: &Function| written.iter().all(|function| function.name != large.name);
    let forms =
        written.iter().flat_map(|function| [Some(function.clone()), function.large_form().filter(is_new)]);
    Ok(forms.flatten().collect())
}

/// Joins continued lines.
fn rows(text: &str) -> Vec<String> {
    let mut rows: Vec<String> = Vec::new();
    for line in meaningful_lines(text) {
        match rows.last_mut() {
            Some(row) if line.starts_with(char::is_whitespace) => *row += &format!(" {}", line.trim_start()),
            _ => rows.push(line.to_owned()),
        }
    }
    rows
}

fn function(row: &str, earlier: &[Function]) -> Result<Function, String> {
    let (name, rest) = row.split_once('(').ok_or("expected (")?;
    let (list, rest) = rest.split_once(')').ok_or("expected )")?;
    let (returns, implementation) = split(rest, "=");
    let default: String = name.to_lowercase();
    let (implementation, finisher) = split(implementation.unwrap_or(&default), "|");
    let returns: Option<Type> = match split(returns, "->") {
        ("", returned) => returned.map(named_type).transpose()?,
        (unexpected, _) => return Err(format!("did not expect {unexpected}")),
    };
    Ok(Function {
        name: symbol(name),
        parameters: parameters(list, earlier)?,
        returns,
        implementation: implementation.to_owned(),
        finisher: finisher.map(str::to_owned),
    })
}

fn symbol(name: &str) -> String {
    if name.starts_with("MPI") { name.to_owned() } else { format!("MPI_{name}") }
}

fn parameters(list: &str, earlier: &[Function]) -> Result<Vec<Parameter>, String> {
    let mut parameters: Vec<Parameter> = Vec::new();
    let mut is_in_brackets: bool = false;
    for item in list.split(',').map(str::trim).filter(|item| !item.is_empty()) {
        if let Some(other) = item.strip_prefix("..") {
            let lender = earlier.iter().find(|function| function.name == symbol(other));
            let borrowed = &lender.ok_or_else(|| format!("{other} is not above in this file"))?.parameters;
            parameters.extend(borrowed.iter().map(|lent| Parameter { is_borrowed: true, ..lent.clone() }));
            continue;
        }
        let (opens, item) = item.strip_prefix('[').map_or((false, item), |item| (true, item));
        let closes: bool = item.matches(']').count() > item.matches('[').count();
        parameters.push(parameter(&item[..item.len() - usize::from(closes)], is_in_brackets)?);
        is_in_brackets = (is_in_brackets || opens) && !closes;
    }
    Ok(parameters)
}

fn parameter(item: &str, is_joined: bool) -> Result<Parameter, String> {
    let (name, Some(rest)) = split(item, ":") else { return Err(format!("expected NAME: TYPE for {item}")) };
    let (direction, rest) = match split(rest, " ") {
        ("out", Some(rest)) => (Direction::Out, rest),
        ("inout", Some(rest)) => (Direction::InOut, rest),
        _ => (Direction::In, rest),
    };
    let (types, length) = split(rest.trim_end_matches(']'), "[");
    let (small, large) = split(if types == "count" { "int/Count" } else { types }, "/");
    let of: Type = named_type(small)?;
    let shape: Shape = match length {
        None => Shape::Scalar,
        Some("") => Shape::Array(None),
        Some(capacity) if of == Type::String && direction == Direction::Out => {
            Shape::Text(capacity.to_owned())
        }
        Some(length) => Shape::Array(Some(length.to_owned())),
    };
    let large: Option<Type> = large.map(named_type).transpose()?;
    Ok(Parameter { name: name.to_owned(), direction, of, large, shape, is_joined, is_borrowed: false })
}

fn named_type(name: &str) -> Result<Type, String> {
    Ok(match name {
        "int" => Type::Int,
        "bool" => Type::Bool,
        "index" => Type::Index,
        "Aint" => Type::Aint,
        "Count" => Type::Count,
        "Offset" => Type::Offset,
        "double" => Type::Double,
        "Status" => Type::Status,
        "buffer" => Type::Buffer,
        "pointer" => Type::Pointer,
        "string" => Type::String,
        "argv" => Type::Argv,
        "range" => Type::Range,
        _ if HANDLES.contains(&name) => Type::Handle(name.to_owned()),
        _ if name.contains("_function") => Type::Callback(name.to_owned()),
        "T_cb_safety" | "T_source_order" => Type::ToolEnum(name.to_owned()),
        _ if name.starts_with("T_") => Type::ToolHandle(name.to_owned()),
        _ => return Err(format!("{name} is not a type")),
    })
}

/// What stands before the first `separator`, and what stands after it if there is one.
fn split<'a>(text: &'a str, separator: &str) -> (&'a str, Option<&'a str>) {
    text.split_once(separator)
        .map_or((text.trim(), None), |(before, after)| (before.trim(), Some(after.trim())))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn names(text: &str, abi: Abi) -> Vec<String> {
        chapter(text, abi).unwrap().into_iter().map(|function| function.name).collect()
    }

    #[test]
    fn a_count_brings_a_large_form_unless_one_is_written() {
        assert_eq!(names("A(n: count)\nB(n: int)", Abi::Mpich), ["MPI_A", "MPI_A_c", "MPI_B"]);
        let written = chapter("A(n: count)\nA_c(n: Count, more: int)", Abi::Mpich).unwrap();
        assert_eq!(written.iter().map(|function| function.parameters.len()).collect::<Vec<_>>(), [1, 2]);
    }

    #[test]
    fn only_limits_the_rest_of_a_file() {
        let text = "A()\nonly mpich  # removed\nB()\nonly standard\nC()";
        assert_eq!(names(text, Abi::Mpich), ["MPI_A", "MPI_B"]);
        assert_eq!(names(text, Abi::Standard), ["MPI_A", "MPI_C"]);
    }

    #[test]
    fn borrowed_parameters_keep_their_brackets() {
        let functions =
            chapter("A([x: int, y: int[]], z: int[x])\r\nB(..A,\r\n\tw: int) = a | b", Abi::Mpich).unwrap();
        let marks: Vec<_> = functions[1].parameters.iter().map(|it| (it.is_joined, it.is_borrowed)).collect();
        assert_eq!(marks, [(false, true), (true, true), (false, true), (false, false)]);
        assert_eq!(functions[1].finisher.as_deref(), Some("b"));
    }

    #[test]
    fn a_mistake_is_named_with_its_row() {
        assert_eq!(
            chapter("A(n: number)", Abi::Mpich).err().unwrap(),
            "number is not a type, in A(n: number)"
        );
    }
}
