//! Settings of matching, protocols and waiting.

use crate::Switch;

settings! {
    /// Bytes of payload that a rank stores for messages that arrive before their receive. Past it,
    /// senders keep the payload until the receive is posted.
    UNEXPECTED_BYTES: usize = "67108864";

    /// Whether a rank may read a large message straight from the memory of a sender on its node that
    /// is busy outside MPI.
    SINGLE_COPY: Switch = "on";

    /// Makes MPI_Finalize fail if a request, transfer or datatype is still alive.
    LEAK_CHECK: Switch = "off";
}
