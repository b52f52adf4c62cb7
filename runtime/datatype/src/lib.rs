//! MPI datatypes and reduction operations, with no handles and no communication.
//!
//! A [`Constructor`] says how a [`Datatype`] is made. Committing it compiles a copy plan whose size does not
//! grow with its counts. A [`Buffer`] is memory described by a datatype, seen as a string of packed bytes
//! of which any range can be read or written. A [`Reducer`] applies an [`Op`] to such memory.
//!
//! ```
//! use obelia_datatype::{Constructor, Datatype};
//!
//! let column = Datatype::new(Constructor::Vector { count: 3, length: 1, stride: 4, of: Datatype::DOUBLE })?;
//! assert_eq!((column.size(), column.extent()), (24, 72));
//! assert_eq!(column.runs(8, 16).map(|run| run.at).collect::<Vec<_>>(), [32, 64]);
//! # Ok::<(), obelia_datatype::TypeError>(())
//! ```

mod array;
mod buffer;
mod constructor;
mod datatype;
mod error;
mod external32;
mod layout;
mod op;
mod plan;
mod predefined;
mod representation;
mod signature;
mod storage;
mod typemap;
mod wire;

pub use array::{Distribution, Order, Partition, Slice};
pub use buffer::Buffer;
pub use constructor::{Constructor, Member};
pub use datatype::{Datatype, live_datatypes};
pub use error::TypeError;
pub use op::{Builtin, Kernel, Op, OpError, Reducer};
pub use plan::{Run, Runs};
pub use predefined::{Class, Format, Predefined};
pub use storage::Storage;
