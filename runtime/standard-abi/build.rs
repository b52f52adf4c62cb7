//! Generates the constants and entry points of the standard ABI.

use obelia_table::{Abi, TableError};

fn main() -> Result<(), TableError> {
    obelia_table::build_library(Abi::Standard)
}
