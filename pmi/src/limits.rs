//! What the server accepts. Input past a limit is refused.

/// Bytes in a job's name, counting the NUL that C adds.
pub const JOB_NAME: usize = 256;

/// Bytes in a key.
pub const KEY: usize = 64;

/// Bytes in a value. Clients size their puts by this figure, and MPICH 4 has a line buffer of 1 KiB.
pub const VALUE: usize = 1024;

/// Bytes in one message: what the six digits of a PMI-2 length can say.
pub const MESSAGE: usize = 999_999;

/// Bytes that one rank may keep in the store. MPI libraries keep a few KiB.
pub const STORE_PER_RANK: usize = 16 << 20;

/// Requests of one rank that may wait for a reply at once. A thread has at most one.
pub const OPEN_REQUESTS: usize = 1024;

/// Programs in one spawn request.
pub const SPAWN_PROGRAMS: usize = 4096;

/// Bytes of keys and values after which an [`Event::Share`](crate::Event::Share) is cut.
pub const SHARE_CHUNK: usize = 64 << 10;

/// Ranks above which a job should set [`Job::on_demand`](crate::Job::on_demand). Up to here all
/// business cards together are a few hundred KiB.
pub const ON_DEMAND_RANKS: u32 = 1024;

/// Names that the jobs of one launcher may have published at once.
pub const NAMES: usize = 16_384;

/// Bytes in a published name, and in its port. `MPI_MAX_PORT_NAME` is at most 1024.
pub const NAME: usize = 4096;
