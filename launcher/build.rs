//! The tarball and the wheel bring libhwloc with them, in a folder that no other program searches.

fn main() {
    println!("cargo::rustc-link-arg-bins=-Wl,--enable-new-dtags,-rpath,$ORIGIN/../lib/obelia");
    println!("cargo::rerun-if-changed=build.rs");
}
