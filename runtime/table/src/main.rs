//! Prints a generated file, for `make install`.

use std::{env, error::Error};

use obelia_table::{Abi, Table};

fn main() -> Result<(), Box<dyn Error>> {
    let text: String = match env::args().nth(1).as_deref() {
        Some("mpi.h") => Table::read(Abi::Mpich)?.header(),
        Some("mpi_abi.h") => Table::read(Abi::Standard)?.header(),
        _ => return Err("expected mpi.h or mpi_abi.h".into()),
    };
    print!("{text}");
    Ok(())
}
