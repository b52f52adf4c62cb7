//! The whole interface, on however many ranks this is started with. Under `cargo test` that is one.

use obelia::{Class, Communicator, Op, Received, Result};

#[test]
fn every_operation_gives_the_right_values() {
    obelia::run(|world| {
        let reversed = world.split(0, -(world.rank() as i32))?;
        assert_eq!(reversed.rank(), world.size() - 1 - world.rank());
        for comm in [world.duplicate(), reversed, world.split_by_node()?] {
            messages(&comm)?;
            collectives(&comm)?;
            mistakes(&comm)?;
        }
        Ok(())
    });
}

fn messages(comm: &Communicator) -> Result<()> {
    let (next, previous) = ((comm.rank() + 1) % comm.size(), (comm.rank() + comm.size() - 1) % comm.size());
    let (long, mut room, mut forgotten) = (vec![comm.rank(); 100_000], vec![9; 100_001], [9]);
    comm.scope(|scope| {
        let _ = std::mem::ManuallyDrop::new(scope.receive(&mut forgotten, previous, 2)?);
        let arriving = scope.receive(&mut room, None, 1)?;
        let leaving = scope.send(&long, next, 1)?;
        while !arriving.is_complete() {}
        let (values, received) = arriving.wait()?;
        assert_eq!(received, Received { source: previous, tag: 1, len: 100_000 });
        assert_eq!(values, vec![previous; 100_000]);
        scope.send(&long[..1], next, 2)?;
        scope.barrier().wait().and(leaving.wait())
    })?;
    assert_eq!(forgotten, [previous]);

    comm.send(&[1.5, 2.5], next, 3)?;
    assert_eq!(comm.receive_vec::<f64>(previous, 3)?.0, [1.5, 2.5]);
    Ok(())
}

fn collectives(comm: &Communicator) -> Result<()> {
    let (rank, size, root) = (comm.rank(), comm.size(), comm.size() - 1);
    let ranks: Vec<u32> = (0..size).collect();
    let (mut one, mut all) = ([rank], vec![0; size as usize]);
    comm.broadcast(&mut one, root)?;
    assert_eq!(one, [root]);
    comm.scatter(if rank == root { &ranks } else { &[] }, &mut one, root)?;
    assert_eq!(one, [rank]);
    comm.gather(&one, &mut all, root)?;
    assert!(rank != root || all == ranks);
    comm.scan(&mut one, Op::Sum)?;
    assert_eq!(one, [rank * (rank + 1) / 2]);
    comm.all_to_all(&ranks, &mut all)?;
    assert_eq!(all, vec![rank; size as usize]);

    let parts: Vec<Vec<u32>> = (0..size).map(|to| vec![rank; to as usize]).collect();
    assert!(comm.all_to_all_vecs(&parts)?.into_iter().eq((0..size).map(|from| vec![from; rank as usize])));
    assert!(comm.all_gather_vecs(&ranks[..rank as usize])?.iter().map(Vec::len).eq(0..size as usize));

    let mut bits = [1_u64 << rank];
    assert_eq!(comm.scope(|scope| scope.all_reduce(&mut bits, Op::BitOr)?.wait())?, [(1 << size) - 1]);
    Ok(())
}

fn mistakes(comm: &Communicator) -> Result<()> {
    let class = |result: Result<()>| result.unwrap_err().class();
    let (us, mut room) = (comm.rank(), [0_u32; 1]);
    assert_eq!(class(comm.send(&room, comm.size(), 0)), Class::Rank);
    assert_eq!(class(comm.all_reduce(&mut [1.0], Op::BitOr)), Class::Op);
    assert_eq!(class(comm.all_gather(&[1, 2], &mut [0])), Class::Count);
    assert_eq!(class(comm.exchange((&[0_u32; 2], us), (&mut room, us), 0).map(drop)), Class::Truncate);
    assert_eq!(class(comm.exchange((&[0_u8; 3], us), (&mut room, us), 0).map(drop)), Class::Type);
    let abandoned =
        comm.scope(|scope| scope.receive(&mut room, us, 0).and(scope.send(&[0], us, -1)).map(drop));
    assert_eq!(class(abandoned), Class::Tag);
    comm.barrier()
}
