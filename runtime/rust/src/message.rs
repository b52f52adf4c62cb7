//! Blocking messages between two ranks.

use obelia_mpi::{Completion, Partner, Result, Status, ensure, message::Mode};

use crate::{
    Communicator, Plain,
    memory::{source, target},
};

/// Tells messages between the same two ranks apart. It must not be negative.
pub type Tag = i32;

/// Describes a message that has arrived.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Received {
    /// The sender's rank.
    pub source: u32,
    /// Its tag.
    pub tag: Tag,
    /// How many values it has, which may be fewer than there was room for.
    pub len: usize,
}

impl Received {
    #[inline(always)]
    pub(crate) fn of<T>(completion: Completion) -> Result<Self> {
        let Status { source, tag, bytes, .. } = completion.into_result()?;
        let unit: usize = size_of::<T>().max(1);
        ensure!(
            bytes % unit == 0,
            Type,
            "a message of {bytes} bytes is no slice of {}",
            std::any::type_name::<T>()
        );
        let source: u32 = if let Partner::Rank(rank) = source { rank as u32 } else { 0 };
        Ok(Self { source, tag: tag.unwrap_or_default(), len: bytes / unit })
    }
}

/// A rank, or any.
#[inline(always)]
pub(crate) fn partner(rank: impl Into<Option<u32>>) -> Partner {
    rank.into().map_or(Partner::Any, |rank| Partner::Rank(rank as i32))
}

impl Communicator<'_> {
    /// Sends `values`. A long message waits here until it is received.
    #[inline]
    pub fn send<T: Plain>(&self, values: &[T], to: u32, tag: Tag) -> Result<()> {
        self.comm.send(&source(values), partner(to), tag, Mode::Standard)
    }

    /// Receives a message that fits `into`. As the sender or the tag, `None` matches any.
    #[inline]
    pub fn receive<T: Plain>(
        &self,
        into: &mut [T],
        from: impl Into<Option<u32>>,
        tag: impl Into<Option<Tag>>,
    ) -> Result<Received> {
        Received::of::<T>(self.comm.receive(target(into), partner(from), tag.into())?)
    }

    /// Receives a message of any length.
    ///
    /// ```
    /// obelia::run(|world| {
    ///     world.send(b"hello", 0, 7)?;
    ///     if world.rank() == 0 {
    ///         for _ in 0..world.size() {
    ///             let (greeting, received) = world.receive_vec::<u8>(None, None)?;
    ///             assert_eq!((greeting.as_slice(), received.tag), (&b"hello"[..], 7));
    ///         }
    ///     }
    ///     Ok(())
    /// });
    /// ```
    pub fn receive_vec<T: Plain>(
        &self,
        from: impl Into<Option<u32>>,
        tag: impl Into<Option<Tag>>,
    ) -> Result<(Vec<T>, Received)> {
        let message = self.comm.claim(partner(from), tag.into())?;
        let mut values: Vec<T> =
            vec![T::new_zeroed(); message.status().bytes.div_ceil(size_of::<T>().max(1))];
        let received: Received =
            Received::of::<T>(message.receive(target(&mut values)).wait(self.comm.runtime()))?;
        Ok((values, received))
    }

    /// Sends to one rank and receives from another, without either waiting for the other.
    #[inline]
    pub fn exchange<T: Plain, U: Plain>(
        &self,
        (values, to): (&[T], u32),
        (into, from): (&mut [U], u32),
        tag: Tag,
    ) -> Result<Received> {
        let (outgoing, incoming) =
            ((&source(values), partner(to), tag), (target(into), partner(from), Some(tag)));
        Received::of::<U>(self.comm.exchange(outgoing, incoming)?)
    }
}
