//! Making a window: one region for each node holds its members' locks, and any memory that we allocate.
#![allow(unsafe_code)]

use std::{io, sync::Arc};

use obelia_segment::{Place, Region};
use parking_lot::Mutex;
use zerocopy::{FromBytes, Immutable, IntoBytes};

use super::{Allocation, Control, Flavor, Memory, Shared, Target, Window, memory, service};
use crate::{Comm, Info, Result, ensure, fail};

/// What each member tells the others.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct Card {
    size: usize,
    unit: usize,
    /// For memory that we allocate; 1 asks for no gap before it.
    alignment: usize,
    /// The region that holds the program's own memory, if any does, and where in it.
    home: [u64; 2],
    offset: usize,
}

impl Window {
    /// Makes a window over `memory`, whose base counts only if the program provides it. Collective.
    pub fn new(comm: &Comm, flavor: Flavor, memory: Memory, hints: &Info) -> Result<Self> {
        ensure!(memory.unit > 0, Disp, "disp_unit is not positive");
        let is_packed = flavor == Flavor::Shared && !hints.is_true("alloc_shared_noncontig");
        let alignment = if is_packed { 1 } else { memory::alignment(hints)? };
        let comm = comm.require_intra()?.duplicate();
        ensure!(
            flavor != Flavor::Shared || comm.is_on_node(),
            RmaShared,
            "the members do not all share memory"
        );
        let home = Allocation::region_of(memory).filter(|_| flavor == Flavor::Create);
        let (place, offset) =
            home.as_ref().map_or((Place::default(), 0), |(region, offset)| (region.place(), *offset));
        let card = Card {
            size: memory.size,
            unit: memory.unit,
            alignment,
            home: [place.offset, place.bytes],
            offset,
        };
        let cards = comm.allgather_value(card)?;

        let mut regions = Vec::from_iter(home.map(|(region, _)| region));
        let targets = lay_out(&comm, flavor, &cards, &mut regions)?;
        let all_have_memory = !comm.allgather_value(u8::from(targets.is_ok()))?.contains(&0);
        let mut targets = match targets {
            Ok(targets) if all_have_memory => targets,
            Ok(_) => fail!(NoMem, "another member cannot get the window's shared memory"),
            Err(error) => fail!(NoMem, "cannot get the window's shared memory: {error}"),
        };
        let own = &mut targets[comm.rank() as usize];
        let needs_service = comm.size() > 1
            && (own.base.is_none() && own.size > 0 || flavor == Flavor::Dynamic || !comm.is_on_node());
        if matches!(flavor, Flavor::Create | Flavor::Dynamic) {
            own.base = Some(memory.base);
        }
        let window = Self(Arc::new(Shared {
            comm,
            flavor,
            targets,
            epochs: Default::default(),
            origins: Mutex::default(),
            attached: Mutex::default(),
            hints: Mutex::default(),
            is_freed: false.into(),
            is_serving: needs_service.into(),
            _regions: regions,
        }));
        window.set_hints(hints);
        if needs_service {
            window.0.runtime().serve(service::run(window.0.clone()));
        }
        Ok(window)
    }
}

/// Maps what we can of each member. The outer error is the collective's, and the inner one only ours.
fn lay_out(
    comm: &Comm,
    flavor: Flavor,
    cards: &[Card],
    regions: &mut Vec<Arc<Region>>,
) -> Result<io::Result<Box<[Target]>>> {
    let segment = comm.runtime().segment();
    let neighbours =
        Vec::from_iter((0..comm.size()).filter(|&rank| comm.runtime().shares_memory(comm.peer(rank))));
    let is_ours = matches!(flavor, Flavor::Allocate | Flavor::Shared);
    let controls = (neighbours.len() * size_of::<Control>()).next_multiple_of(4096);
    let slack = |card: &Card| card.size.saturating_add(card.alignment - 1);
    let parts = neighbours.iter().map(|&rank| if is_ours { slack(&cards[rank as usize]) } else { 0 });
    let made = (comm.rank() == neighbours[0])
        .then(|| memory::allocate_shared(segment, parts.fold(controls, usize::saturating_add)));
    let place = made.iter().flatten().map(Region::place).next().unwrap_or_default();
    let [offset, bytes] = comm.allgather_value([place.offset, place.bytes])?[neighbours[0] as usize];

    let mut map = |[offset, bytes]: [u64; 2]| -> io::Result<usize> {
        let region = segment.map(Place { offset, bytes })?;
        regions.push(Arc::new(region));
        Ok(regions[regions.len() - 1].as_ptr().expose_provenance())
    };
    let locate = || -> io::Result<Box<[Target]>> {
        let _made = made.transpose()?;
        let start =
            if bytes > 0 { map([offset, bytes])? } else { return Err(io::ErrorKind::OutOfMemory.into()) };
        let unmapped = |card: &Card| Target {
            size: card.size,
            unit: card.unit,
            base: None,
            control: None,
            access: Default::default(),
        };
        let mut targets: Box<[Target]> = cards.iter().map(unmapped).collect();
        let mut end = controls;
        for (index, &rank) in neighbours.iter().enumerate() {
            let (target, card) = (&mut targets[rank as usize], &cards[rank as usize]);
            // SAFETY: the region starts with a zeroed control for each neighbour, and the window, which
            // alone holds this reference, keeps the region mapped.
            target.control =
                Some(unsafe { &*std::ptr::with_exposed_provenance::<Control>(start).add(index) });
            if is_ours {
                let at = end.next_multiple_of(card.alignment);
                (target.base, end) = (Some(start + at), at + card.size);
            } else if card.home[1] > 0 {
                target.base = Some(map(card.home)? + card.offset);
            }
        }
        Ok(targets)
    };
    Ok(locate())
}
