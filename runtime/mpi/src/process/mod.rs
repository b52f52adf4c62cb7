//! Meeting the processes of other jobs: by spawning them, through a port, or over a socket.
//!
//! Each way gets an [address](address::Address) from one leader to the other. From there on it is the same as
//! making any intercommunicator.

mod address;
mod join;
mod names;
mod port;
mod spawn;

pub use names::{lookup_name, publish_name, unpublish_name};
pub use obelia_boot::Program;
pub(crate) use port::close_all_ports;
pub use port::{close_port, open_port};
pub use spawn::program;

use crate::{Comm, Result};

impl Comm {
    /// Frees the communicator once all its members have finished with it.
    pub fn disconnect(self) -> Result<()> {
        self.send_buffer().flush()?;
        self.barrier()
    }
}
