//! Declares the interface of a C library that is loaded on first use.
//!
//! The macros also write each struct and constant down as C assertions, which a test compiles
//! against the installed header.

/// Declares structs. A field is `name: Type`, with `= "path"` if C calls it otherwise; one whose name
/// starts with `_` stands for fields that we never touch. `prefix` marks a struct that only the
/// library allocates, so that its end may be left out, and `roomy` one that grows from release to release.
macro_rules! structs {
    ($($extent:ident $name:ident { $($field:ident: $type:ty $(= $path:literal)?),* $(,)? })*) => {
        $(
            #[derive(Clone, Copy)]
            #[repr(C)]
            pub struct $name { $(pub $field: $type),* }

            impl Default for $name {
                fn default() -> Self {
                    // SAFETY: the fields are integers, raw pointers and optional functions.
                    unsafe { std::mem::zeroed() }
                }
            }
        )*

        #[cfg(test)]
        fn layout_claims() -> Vec<String> {
            let mut claims = Vec::new();
            $(
                let name = stringify!($name);
                let relation = match stringify!($extent) { "prefix" => ">=", "roomy" => "<=", _ => "==" };
                claims.push(format!("sizeof(struct {name}) {relation} {}", size_of::<$name>()));
                $(
                    let path = [$($path,)? stringify!($field)][0];
                    if !path.starts_with('_') {
                        claims.push(format!("offsetof(struct {name}, {path}) == {}", std::mem::offset_of!($name, $field)));
                        claims.push(format!("sizeof(((struct {name} *)0)->{path}) == {}", size_of::<$type>()));
                    }
                )*
            )*
            claims
        }
    };
}

/// Declares constants of one type, without the prefix that they have in C.
macro_rules! constants {
    ($claims:ident, $prefix:literal, $type:ty: $($name:ident = $value:expr),* $(,)?) => {
        $(pub const $name: $type = $value;)*

        #[cfg(test)]
        fn $claims() -> Vec<String> {
            vec![$(format!("{}{} == {}", $prefix, stringify!($name), $name)),*]
        }
    };
}

/// Declares the functions that a library exports, and `API`, which loads them.
macro_rules! functions {
    ($library:literal: $($name:ident($($argument:ty),*) $(-> $result:ty)?;)*) => {
        pub struct Api { $(pub $name: unsafe extern "C" fn($($argument),*) $(-> $result)?),* }

        pub static API: std::sync::LazyLock<Result<Api, libloading::Error>> = std::sync::LazyLock::new(|| {
            // SAFETY: the library is made to be loaded, and we never unload it.
            let library = Box::leak(Box::new(unsafe { libloading::Library::new($library) }?));
            // SAFETY: the types are those of the library's header.
            Ok(unsafe { Api { $($name: *library.get(stringify!($name))?),* } })
        });
    };
}

pub(crate) use {constants, functions, structs};

/// Has the C compiler check claims against some headers.
#[cfg(test)]
pub fn assert_in_c(headers: &[&str], claims: &[String]) {
    use std::{
        io::Write,
        process::{Command, Stdio},
    };

    let includes = headers.iter().map(|header| format!("#include <{header}>\n"));
    let assertions = claims.iter().map(|claim| format!("_Static_assert({claim}, \"{claim}\");\n"));
    let mut compiler =
        Command::new("cc").args(["-fsyntax-only", "-xc", "-"]).stdin(Stdio::piped()).spawn().unwrap();
    compiler
        .stdin
        .take()
        .unwrap()
        .write_all(includes.chain(assertions).collect::<String>().as_bytes())
        .unwrap();
    assert!(compiler.wait().unwrap().success(), "a claim is wrong, or the headers are not installed");
}
