//! What the table says about a function.

/// The kinds of handle, by the name of their C type without `MPI_`.
pub const HANDLES: &[&str] = &[
    "Comm",
    "Datatype",
    "Errhandler",
    "File",
    "Group",
    "Info",
    "Message",
    "Op",
    "Request",
    "Session",
    "Win",
];

/// One entry point. A `_c` form is a function of its own.
#[derive(Clone)]
pub struct Function {
    /// The C symbol.
    pub name: String,
    pub parameters: Vec<Parameter>,
    /// What a function that cannot fail returns instead of an error code.
    pub returns: Option<Type>,
    pub implementation: String,
    /// A second implementation, which takes the result of the first and the parameters that are not borrowed.
    pub finisher: Option<String>,
}

#[derive(Clone)]
pub struct Parameter {
    pub name: String,
    pub direction: Direction,
    pub of: Type,
    /// Its type in the `_c` form, where that differs.
    pub large: Option<Type>,
    pub shape: Shape,
    /// It is handed over together with the parameter before it.
    pub is_joined: bool,
    /// It came with `..Other`.
    pub is_borrowed: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    In,
    Out,
    InOut,
}

#[derive(Clone, PartialEq, Eq)]
pub enum Shape {
    Scalar,
    /// With the parameter that gives its length, if one does.
    Array(Option<String>),
    /// An output string with the constant that gives its capacity.
    Text(String),
}

#[derive(Clone, PartialEq, Eq)]
pub enum Type {
    Int,
    Bool,
    Index,
    Aint,
    Count,
    Offset,
    Double,
    Status,
    Buffer,
    Pointer,
    String,
    Argv,
    Range,
    Handle(String),
    Callback(String),
    /// A handle of the tool interface.
    ToolHandle(String),
    /// An enumeration of the tool interface.
    ToolEnum(String),
}

impl Function {
    /// The name under which profilers reach it. MPICH's private functions have none.
    pub fn profiling_name(&self) -> Option<String> {
        (self.name.starts_with("MPI_") || self.name.starts_with("MPIX_")).then(|| format!("P{}", self.name))
    }

    /// The `_c` form, if some parameter calls for one.
    pub fn large_form(&self) -> Option<Self> {
        let mut large: Self = Self { name: format!("{}_c", self.name), ..self.clone() };
        for parameter in &mut large.parameters {
            parameter.of = parameter.large.take().unwrap_or_else(|| parameter.of.clone());
        }
        self.parameters.iter().any(|parameter| parameter.large.is_some()).then_some(large)
    }

    /// The first single handle of one of these kinds that goes in this direction.
    pub fn handle(&self, kinds: &[&str], direction: Direction) -> Option<&Parameter> {
        self.parameters.iter().find(|parameter| {
            let is_wanted: bool =
                matches!(&parameter.of, Type::Handle(kind) if kinds.contains(&kind.as_str()));
            is_wanted && parameter.shape == Shape::Scalar && parameter.direction == direction
        })
    }
}

impl Parameter {
    /// Whether C passes the address of a value of its type, rather than the value.
    pub fn is_indirect(&self) -> bool {
        match (&self.of, &self.shape) {
            (_, Shape::Array(_)) | (Type::Status, _) => true,
            (Type::Buffer | Type::String, _) => false,
            _ => self.direction != Direction::In,
        }
    }
}
