//! Succeeds only as one of four ranks on Obelia.

use mpi::{collective::SystemOperation, traits::*};

fn main() {
    let universe = mpi::initialize().unwrap();
    let world = universe.world();
    let mut sum = 0;
    world.all_reduce_into(&world.rank(), &mut sum, SystemOperation::sum());
    assert_eq!(sum, 6);
    assert!(mpi::environment::library_version().unwrap().starts_with("Obelia"));
}
