//! Generates the entry points.

use obelia_table::{Fortran, TableError};

fn main() -> Result<(), TableError> {
    Fortran::read()?.build_library()
}
