//! Prints a generated file, for `make install`.

use std::{env, error::Error};

use obelia_table::{Abi, Fortran, Table};

fn main() -> Result<(), Box<dyn Error>> {
    let text: String = match env::args().nth(1).as_deref() {
        Some("mpi.h") => Table::read(Abi::Mpich)?.header(),
        Some("mpi_abi.h") => Table::read(Abi::Standard)?.header(),
        Some("mpif.h") => Fortran::read()?.header(),
        Some("modules.f90") => Fortran::read()?.modules(),
        Some("aliases.ld") => Fortran::read()?.aliases(),
        _ => return Err("expected mpi.h, mpi_abi.h, mpif.h, modules.f90 or aliases.ld".into()),
    };
    print!("{text}");
    Ok(())
}
