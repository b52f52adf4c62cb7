//! Heat spreads around a ring that is cut among the ranks: `mpiexec -n 4 target/debug/examples/heat`.

use obelia::{Communicator, Op, Result};

const CELLS_PER_RANK: usize = 1000;
const STEPS: usize = 500;

fn main() {
    obelia::run(|world| Ok(simulate(&world)?));
}

fn simulate(world: &Communicator<'_>) -> Result<()> {
    let (left, right) = ((world.rank() + world.size() - 1) % world.size(), (world.rank() + 1) % world.size());
    let mut cells: Vec<f64> = vec![0.0; CELLS_PER_RANK + 2];
    cells[1] = 100.0;
    for _ in 0..STEPS {
        let [left_halo, own @ .., right_halo] = cells.as_mut_slice() else { unreachable!("there are cells") };
        world.scope(|scope| {
            scope.receive(std::slice::from_mut(left_halo), left, 0)?;
            scope.receive(std::slice::from_mut(right_halo), right, 1)?;
            scope.send(&own[CELLS_PER_RANK - 1..], right, 0)?;
            scope.send(&own[..1], left, 1).map(drop)
        })?;
        let next: Vec<f64> = cells.windows(3).map(|near| (near[0] + 2.0 * near[1] + near[2]) / 4.0).collect();
        cells[1..=CELLS_PER_RANK].copy_from_slice(&next);
    }
    let mut heat: [f64; 1] = [cells[1..=CELLS_PER_RANK].iter().sum()];
    world.all_reduce(&mut heat, Op::Sum)?;
    if world.rank() == 0 {
        println!("{} ranks hold {:.3} units of heat", world.size(), heat[0]);
    }
    Ok(())
}
