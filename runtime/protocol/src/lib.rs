//! Matching, eager and rendezvous protocols, requests and progress: written once, for every transport.
//!
//! A [`Runtime`] has a few channels. Each is an engine, which holds all protocol state and does no I/O,
//! and the links that carry its frames, together behind a lock that is biased to the thread that uses
//! them. Operations of several steps are futures over [`Request`]s, polled by the same progress loop.

mod activity;
mod background;
mod channel;
mod engine;
mod envelope;
mod frame;
mod links;
mod lock;
mod long_wait;
mod matching;
mod messaging;
mod node;
mod pace;
mod payload;
mod progress;
mod remote;
mod request;
mod runtime;
mod slots;
mod startup;
mod status;
mod tasks;
mod wire;

pub use activity::{current_call, note_call};
pub use envelope::{ANY, Context, Envelope, Mode};
pub use long_wait::Describer;
pub use messaging::Message;
pub use obelia_network::{Action, Limits, Operation, Peer};
pub use remote::Exposed;
pub use request::{Borrowed, Request};
pub use runtime::Runtime;
pub use startup::StartError;
pub use status::{Failure, Outcome, Status};
