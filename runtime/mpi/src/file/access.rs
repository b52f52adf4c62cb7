//! Reads and writes in all their forms.

use std::sync::Arc;

use obelia_datatype::{Buffer, Datatype};

use super::{
    Direction, File, Shared, View, independent,
    payload::Payload,
    selection::Selection,
    two_phase::{Exchange, Intent},
    worker,
};
use crate::{Request, Result, Status, ensure, fail};

/// A shorter access is over sooner than another thread could be woken for it.
const BACKGROUND_BYTES: usize = 1 << 20;

/// A read or a write.
pub struct Access {
    /// Which of the two.
    pub direction: Direction,
    /// Where in the view.
    pub place: Place,
    /// The program's data.
    pub items: Items,
}

/// Where an access starts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    /// At this offset, in etypes.
    At(isize),
    /// At the individual pointer.
    Individual,
    /// At the shared pointer. Ranks that access together take their turns in order.
    Shared,
}

/// Who takes part in an access.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Party {
    /// This rank.
    Alone,
    /// All ranks of the file.
    Together,
}

/// `count` items of a datatype in the program's memory.
pub struct Items {
    /// Their memory.
    pub buffer: Buffer,
    /// How many there are.
    pub count: usize,
    /// What each is.
    pub datatype: Datatype,
    /// The address that the program gave, for a [`Converter`](super::Converter).
    pub address: usize,
    /// The program's name for the datatype, likewise.
    pub label: usize,
}

/// An access that has been checked and given its place.
struct Transfer {
    file: Arc<Shared>,
    direction: Direction,
    selection: Selection,
    payload: Payload,
    is_atomic: bool,
}

/// What became of a transfer: its payload, and how many bytes of that were moved.
type Moved = (Payload, usize);

impl File {
    /// Reads or writes, and returns when that is done.
    pub fn access(&self, access: Access, party: Party) -> Result<Status> {
        let view: Arc<View> = self.view();
        let transfer: Result<Transfer> = self.prepare(&access, &view, party);
        let (payload, len) = match party {
            Party::Alone => transfer?.alone()?,
            Party::Together => {
                self.0.comm.runtime().block_on(self.together(access.direction, transfer, false))?
            }
        };
        if access.place == Place::Individual {
            // A read that met the end of the file leaves the pointer there.
            let mut state = self.state();
            state.pointer = state.pointer.saturating_sub(payload.len() - len);
        }
        conclude(&view, &access, (payload, len))
    }

    /// Starts to read or write.
    pub fn start(&self, access: Access, party: Party) -> Result<Request> {
        let view: Arc<View> = self.view();
        let transfer: Result<Transfer> = self.prepare(&access, &view, party);
        let (runtime, context) = (self.0.comm.runtime(), self.context());
        Ok(match party {
            Party::Alone => {
                let (moved, file) = (transfer?.alone_in_background(), Arc::clone(&self.0));
                Request::spawn(runtime, context, async move {
                    // Closing the file waits for this, even if the request has been freed.
                    let _open = file;
                    conclude(&view, &access, moved.await?)
                })
            }
            Party::Together => {
                let moved = self.together(access.direction, transfer, true);
                Request::spawn(runtime, context, async move { conclude(&view, &access, moved.await?) })
            }
        })
    }

    /// Begins a split collective. The standard lets all the work be done here.
    pub fn begin(&self, access: Access) -> Result<()> {
        ensure!(self.state().split.is_none(), Io, "a split collective has begun on this file and not ended");
        let direction: Direction = access.direction;
        let status: Status = self.access(access, Party::Together)?;
        self.state().split = Some((direction, status));
        Ok(())
    }

    /// Ends the split collective that has begun.
    pub fn end(&self, direction: Direction) -> Result<Status> {
        match self.state().split.take_if(|(begun, _)| *begun == direction) {
            Some((_, status)) => Ok(status),
            None => fail!(Io, "no such split collective has begun on this file"),
        }
    }

    fn prepare(&self, access: &Access, view: &View, party: Party) -> Result<Transfer> {
        let &Access { direction, place, ref items } = access;
        let payload: Result<Payload> =
            self.0.mode.allow(direction).and_then(|()| view.payload(direction, items));
        let len: usize = payload.as_ref().map_or(0, Payload::len);
        // A rank whose data is refused still takes its turn, with no bytes.
        let start: usize = self.claim(place, len, view, party)?;
        let (payload, selection) = (payload?, view.select(start, len)?);
        Ok(Transfer { file: self.0.clone(), direction, selection, payload, is_atomic: self.is_atomic() })
    }

    /// The byte of the view at which an access of `len` bytes starts. A pointer moves past it.
    fn claim(&self, place: Place, len: usize, view: &View, party: Party) -> Result<usize> {
        match (place, party) {
            (Place::At(offset), _) => {
                self.0.mode.allow_random_access()?;
                ensure!(offset >= 0, Arg, "argument offset ({offset}) is negative");
                view.bytes(offset.cast_unsigned())
            }
            (Place::Individual, _) => {
                self.0.mode.allow_random_access()?;
                let mut state = self.state();
                let start: usize = state.pointer;
                state.pointer = start.saturating_add(len);
                Ok(start)
            }
            (Place::Shared, Party::Alone) => self.0.shared_pointer.advance(len),
            (Place::Shared, Party::Together) => self.claim_in_order(len),
        }
    }

    /// A rank with a bad argument takes part too, so that the others do not wait for it.
    fn together(
        &self,
        direction: Direction,
        transfer: Result<Transfer>,
        in_background: bool,
    ) -> impl Future<Output = Result<Moved>> + Send + 'static + use<> {
        let mut state = self.state();
        state.turns += 1;
        let (file, turn, strand) = (self.0.clone(), state.turns, self.0.comm.strand());
        let may_aggregate: bool = state.hints.buffering && !state.is_atomic;
        let intent = Intent::new(
            transfer.as_ref().map_or(&Selection::EMPTY, |it| &it.selection),
            state.hints,
            may_aggregate,
        );
        async move {
            let intents: Vec<Intent> = strand.allgather_value(intent).await?;
            let Some(exchange) = Exchange::plan(&file.comm, &file.descriptor, turn, &intents) else {
                return if in_background { transfer?.alone_in_background().await } else { transfer?.alone() };
            };
            match transfer {
                Ok(Transfer { selection, mut payload, .. }) => {
                    exchange.run(direction, &selection, &mut payload).await.map(|len| (payload, len))
                }
                Err(error) => exchange
                    .run(direction, &Selection::EMPTY, &mut Payload::Converted(Vec::new()))
                    .await
                    .and(Err(error)),
            }
        }
    }
}

impl Transfer {
    fn alone(self) -> Result<Moved> {
        let Self { file, direction, selection, mut payload, is_atomic } = self;
        let mut work = || match direction {
            Direction::Read => independent::read(&file.descriptor, &selection, &mut payload),
            Direction::Write => independent::write(&file.descriptor, &selection, &payload),
        };
        let must_lock: bool = is_atomic && selection.len() > 0;
        let len: usize =
            if must_lock { file.descriptor.locked(selection.bounds(), direction, work) } else { work() }?;
        Ok((payload, len))
    }

    async fn alone_in_background(self) -> Result<Moved> {
        if self.selection.len() < BACKGROUND_BYTES {
            return self.alone();
        }
        worker::run(self.file.comm.runtime(), || self.alone()).await
    }
}

/// The status counts bytes of the program's memory, whatever the file's representation.
fn conclude(view: &View, access: &Access, (payload, len): Moved) -> Result<Status> {
    Ok(Status::of_bytes(match access.direction {
        Direction::Read => view.representation.deliver(payload, len, &access.items)?,
        Direction::Write => access.items.buffer.len(),
    }))
}
