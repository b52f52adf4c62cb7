//! Gives the library the name that programs linked to Slurm's ask for.

fn main() {
    println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,libpmi2.so.0");
}
