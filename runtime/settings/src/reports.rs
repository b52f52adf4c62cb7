//! Settings of what a job tells about itself.

use crate::Switch;

settings! {
    /// Times every MPI call, and has rank 0 print the totals in MPI_Finalize. All ranks must agree on it.
    PROFILE: Switch = "off";
}
