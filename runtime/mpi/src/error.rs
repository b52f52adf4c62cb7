//! What goes wrong: the standard's class, and a message that names the argument at fault.

use obelia_datatype::{OpError, TypeError};
use obelia_protocol::{Context, Failure};

/// The result of an MPI operation.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Returns an [`Error`] of the given class with a formatted message.
#[macro_export]
macro_rules! fail {
    ($class:ident, $($message:tt)+) => {
        return Err($crate::Error::formatted($crate::Class::$class, format_args!($($message)+)))
    };
}

/// Fails unless the condition holds: `ensure!(tag >= 0, Tag, "tag {tag} is negative")`.
#[macro_export]
macro_rules! ensure {
    ($condition:expr, $class:ident, $($message:tt)+) => {
        if !$condition {
            $crate::fail!($class, $($message)+);
        }
    };
}

/// A failed operation. It is one word wide, so that success costs a register.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{}", .0.message)]
pub struct Error(Box<Details>);

#[derive(Clone, Debug)]
struct Details {
    class: Class,
    message: String,
    callback_code: Option<i32>,
    context: Option<Context>,
}

impl Error {
    /// An error whose message names the cause.
    #[cold]
    pub fn new(class: Class, message: impl Into<String>) -> Self {
        Self(Box::new(Details { class, message: message.into(), callback_code: None, context: None }))
    }

    /// Keeps the formatting of [`fail!`](crate::fail) out of its caller's code.
    #[cold]
    #[inline(never)]
    pub fn formatted(class: Class, message: std::fmt::Arguments<'_>) -> Self {
        Self::new(class, message.to_string())
    }

    /// The program's own `callback` returned `code`, which the program should get back unchanged.
    #[cold]
    pub fn from_callback(callback: &str, code: i32) -> Self {
        let mut error: Self = Self::new(Class::Other, format!("{callback} returned error code {code}"));
        error.0.callback_code = Some(code);
        error
    }

    /// Addresses the error to the communicator, window or file that has `context`, as those of requests are.
    #[must_use]
    pub fn within(mut self, context: Context) -> Self {
        self.0.context = Some(context);
        self
    }

    /// The context given to [`Error::within`].
    pub fn context(&self) -> Option<Context> {
        self.0.context
    }

    /// The standard's class.
    pub fn class(&self) -> Class {
        self.0.class
    }

    /// The code given to [`Error::from_callback`].
    pub fn callback_code(&self) -> Option<i32> {
        self.0.callback_code
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        Self::new(Class::ProcAborted, failure.to_string())
    }
}

impl From<TypeError> for Error {
    fn from(error: TypeError) -> Self {
        Self::new(
            if matches!(error, TypeError::Argument(_)) { Class::Arg } else { Class::Type },
            error.to_string(),
        )
    }
}

impl From<OpError> for Error {
    fn from(error: OpError) -> Self {
        Self::new(Class::Op, error.to_string())
    }
}

macro_rules! classes {
    ($($name:ident: $meaning:literal,)*) => {
        /// The standard's error classes: `RmaSync` is `MPI_ERR_RMA_SYNC`, and so on.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Class {
            $(#[doc = $meaning] $name,)*
        }

        impl Class {
            /// Every class, in the order of declaration.
            pub const ALL: &[Self] = &[$(Self::$name),*];

            /// What the class means, in a few words.
            pub fn meaning(self) -> &'static str {
                match self {
                    $(Self::$name => $meaning,)*
                }
            }
        }
    };
}

classes! {
    Buffer: "invalid buffer pointer",
    Count: "invalid count",
    Type: "invalid datatype",
    Tag: "invalid tag",
    Comm: "invalid communicator",
    Rank: "invalid rank",
    Request: "invalid request",
    Root: "invalid root",
    Group: "invalid group",
    Op: "invalid operation",
    Topology: "invalid topology",
    Dims: "invalid dimensions",
    Arg: "invalid argument",
    Unknown: "unknown error",
    Truncate: "message truncated",
    Other: "other error",
    Intern: "internal error",
    Pending: "request still pending",
    InStatus: "the error is in a status",
    Access: "permission denied",
    Amode: "invalid access mode",
    Assert: "invalid assertion",
    BadFile: "invalid file name",
    Base: "invalid base address",
    Conversion: "data conversion failed",
    Disp: "invalid displacement",
    DupDatarep: "data representation already defined",
    FileExists: "file exists",
    FileInUse: "file in use",
    File: "invalid file",
    InfoKey: "invalid info key",
    InfoNokey: "no such info key",
    InfoValue: "invalid info value",
    Info: "invalid info",
    Io: "input or output failed",
    Keyval: "invalid attribute key",
    Locktype: "invalid lock type",
    Name: "no such service name",
    NoMem: "out of memory",
    NotSame: "arguments differ between ranks",
    NoSpace: "no space left",
    NoSuchFile: "no such file",
    Port: "invalid port",
    Quota: "quota exceeded",
    ReadOnly: "read-only file",
    RmaAttach: "memory cannot be attached",
    RmaConflict: "conflicting accesses to a window",
    RmaRange: "access outside the window",
    RmaShared: "memory cannot be shared",
    RmaSync: "wrong synchronization of a window",
    Service: "invalid service name",
    Size: "invalid size",
    Spawn: "processes could not be started",
    UnsupportedDatarep: "unsupported data representation",
    UnsupportedOperation: "unsupported operation",
    Win: "invalid window",
    RmaFlavor: "wrong kind of window",
    ProcAborted: "a peer has gone",
    ValueTooLarge: "value too large for its type",
    Session: "invalid session",
    Errhandler: "invalid error handler",
    Abi: "invalid use of the ABI",
}
