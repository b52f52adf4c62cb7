//! Operations that run on while the program does something else.

use std::{
    cell::RefCell,
    marker::PhantomData,
    panic::{self, AssertUnwindSafe},
};

use obelia_mpi::{Comm, Completion, Request, Result, collective::Collective, message::Mode};

use crate::{
    Communicator, Number, Op, Plain, Received, Tag,
    collective::reduction,
    memory::{Loan, source, target},
    message::partner,
};

/// Starts operations on memory that it borrows until they are over. See [`Communicator::scope`].
pub struct Scope<'data> {
    comm: Comm,
    /// The scope keeps them, so that forgetting a [`Pending`] cannot end a borrow early.
    requests: RefCell<Vec<Option<Request>>>,
    /// Invariant, or a shorter borrow could pass for this one.
    data: PhantomData<fn(&'data ()) -> &'data ()>,
}

/// An operation under way, which holds the slice `S` that it will fill. The scope waits for it if nobody does.
pub struct Pending<'scope, S> {
    requests: &'scope RefCell<Vec<Option<Request>>>,
    comm: &'scope Comm,
    index: usize,
    slice: S,
}

impl Communicator<'_> {
    /// Calls `work`, and then waits for every operation that it started.
    ///
    /// ```
    /// obelia::run(|world| {
    ///     let (edge, mut halo) = ([world.rank(); 8], [0; 8]);
    ///     let opposite = world.size() - 1 - world.rank();
    ///     world.scope(|scope| {
    ///         let arriving = scope.receive(&mut halo, opposite, 0)?;
    ///         scope.send(&edge, opposite, 0)?;
    ///         // Compute here.
    ///         let (halo, _) = arriving.wait()?;
    ///         assert_eq!(halo, [opposite; 8]);
    ///         Ok(())
    ///     })?;
    ///     Ok(())
    /// });
    /// ```
    ///
    /// Memory in flight can be neither touched nor dropped:
    ///
    /// ```compile_fail,E0503
    /// obelia::run(|world| {
    ///     let mut halo = [0; 8];
    ///     world.scope(|scope| {
    ///         scope.receive(&mut halo, 0, 0)?;
    ///         Ok(halo[0])
    ///     })?;
    ///     Ok(())
    /// });
    /// ```
    ///
    /// ```compile_fail,E0597
    /// obelia::run(|world| {
    ///     world.scope(|scope| {
    ///         let edge = vec![1; 8];
    ///         scope.send(&edge, 0, 0).map(drop)
    ///     })?;
    ///     Ok(())
    /// });
    /// ```
    ///
    /// If `work` fails, its receives are cancelled first. If it panics, the job ends.
    pub fn scope<'data, T>(&self, work: impl FnOnce(&Scope<'data>) -> Result<T>) -> Result<T> {
        let scope: Scope<'data> =
            Scope { comm: self.comm.clone(), requests: RefCell::default(), data: PhantomData };
        let outcome: Result<T> = panic::catch_unwind(AssertUnwindSafe(|| work(&scope)))
            .unwrap_or_else(|_| crate::abort("the program panicked while messages were in flight"));
        let mut ended: Result<()> = Ok(());
        let requests: Vec<Option<Request>> = scope.requests.into_inner();
        if outcome.is_err() {
            ended = requests.iter().flatten().try_for_each(Request::cancel);
        }
        for request in requests.into_iter().flatten() {
            ended = ended.and(request.wait(self.comm.runtime()).result);
        }
        outcome.and_then(|value| ended.map(|()| value))
    }
}

impl<'data> Scope<'data> {
    /// Starts a send.
    #[inline]
    pub fn send<T: Plain>(&self, values: &'data [T], to: u32, tag: Tag) -> Result<Pending<'_, ()>> {
        Ok(self.keep(self.comm.start_send(&source(values), partner(to), tag, Mode::Standard)?, ()))
    }

    /// Starts a receive. As the sender or the tag, `None` matches any.
    #[inline]
    pub fn receive<T: Plain>(
        &self,
        into: &'data mut [T],
        from: impl Into<Option<u32>>,
        tag: impl Into<Option<Tag>>,
    ) -> Result<Pending<'_, Inbox<'data, T>>> {
        let (loan, request) =
            Loan::to(into, |into| self.comm.start_receive(target(into), partner(from), tag.into()));
        Ok(self.keep(request?, Inbox(loan)))
    }

    /// Starts a [barrier](Communicator::barrier).
    pub fn barrier(&self) -> Pending<'_, ()> {
        self.keep(self.comm.start(Collective::Barrier), ())
    }

    /// Starts an [all-reduce](Communicator::all_reduce).
    pub fn all_reduce<T: Number>(
        &self,
        values: &'data mut [T],
        op: Op,
    ) -> Result<Pending<'_, Loan<'data, T>>> {
        let (loan, reduction) = Loan::to(values, |values| reduction(values, op));
        Ok(self.keep(self.comm.start(Collective::Allreduce(reduction?)), loan))
    }

    #[inline(always)]
    fn keep<S>(&self, request: Request, slice: S) -> Pending<'_, S> {
        let mut requests = self.requests.borrow_mut();
        requests.push(Some(request));
        Pending { requests: &self.requests, comm: &self.comm, index: requests.len() - 1, slice }
    }
}

impl<S> Pending<'_, S> {
    /// Makes some progress, and tells whether waiting would return at once.
    pub fn is_complete(&self) -> bool {
        self.comm.runtime().progress();
        self.requests.borrow()[self.index].as_ref().is_none_or(Request::is_complete)
    }

    #[inline(always)]
    fn finish(&self) -> Completion {
        let mut requests = self.requests.borrow_mut();
        let request: Request = requests[self.index].take().expect("only this handle takes its request");
        // A scope that starts and waits in a loop does not grow.
        while requests.pop_if(|request| request.is_none()).is_some() {}
        request.wait(self.comm.runtime())
    }
}

impl Pending<'_, ()> {
    /// Waits until it is over.
    #[inline]
    pub fn wait(self) -> Result<()> {
        self.finish().result
    }
}

impl<'data, T> Pending<'_, Loan<'data, T>> {
    /// Waits for the result.
    pub fn wait(self) -> Result<&'data mut [T]> {
        self.finish().result.map(|()| self.slice.take_back())
    }
}

impl<'data, T> Pending<'_, Inbox<'data, T>> {
    /// Waits for the message, and returns the part of the slice that it fills.
    #[inline]
    pub fn wait(self) -> Result<(&'data mut [T], Received)> {
        let received: Received = Received::of::<T>(self.finish())?;
        Ok((&mut self.slice.0.take_back()[..received.len], received))
    }
}

/// A slice that a message is to fill.
pub struct Inbox<'data, T>(Loan<'data, T>);
