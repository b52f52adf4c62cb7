//! Sets of ranks.

use std::{cell::Cell, marker::PhantomData};

use obelia_mpi::{Comm, Info, Result, comm::SplitType, ensure};

/// Ranks that can talk to each other, apart from all other traffic. It cannot outlive [`run`](crate::run).
///
/// Collectives on a communicator must come in the same order on all ranks, so threads cannot share one. Give each
/// a [duplicate](Communicator::duplicate), which also gives it a channel of its own:
///
/// ```
/// obelia::run(|world| {
///     std::thread::scope(|threads| {
///         let ours = world.duplicate();
///         let worker = threads.spawn(move || ours.barrier());
///         world.barrier().and(worker.join().unwrap())
///     })?;
///     Ok(())
/// });
/// ```
pub struct Communicator<'job> {
    pub(crate) comm: Comm,
    job: PhantomData<Cell<&'job ()>>,
}

impl Communicator<'_> {
    pub(crate) fn new(comm: Comm) -> Self {
        Self { comm, job: PhantomData }
    }

    /// Our rank, counted from 0.
    #[inline]
    pub fn rank(&self) -> u32 {
        self.comm.rank()
    }

    /// The number of ranks.
    #[inline]
    pub fn size(&self) -> u32 {
        self.comm.size()
    }

    /// Another communicator over the same ranks. All of them must call this, though nothing is sent.
    pub fn duplicate(&self) -> Self {
        Self::new(self.comm.duplicate())
    }

    /// The communicator of the ranks that give the same `colour`, ordered by `key` and then by rank.
    ///
    /// ```
    /// obelia::run(|world| {
    ///     let row = world.split(world.rank() / 4, 0)?;
    ///     assert_eq!(row.rank(), world.rank() % 4);
    ///     Ok(())
    /// });
    /// ```
    pub fn split(&self, colour: u32, key: i32) -> Result<Self> {
        ensure!(i32::try_from(colour).is_ok(), Arg, "colour {colour} is above {}", i32::MAX);
        self.comm.split(Some(colour), key).map(Self::coloured)
    }

    /// The communicator of the ranks that share memory with us.
    pub fn split_by_node(&self) -> Result<Self> {
        self.comm.split_by(Some(SplitType::Shared), 0, &mut Info::new()).map(Self::coloured)
    }

    fn coloured(part: Option<Comm>) -> Self {
        Self::new(part.expect("a rank with a colour is in one of the parts"))
    }
}
