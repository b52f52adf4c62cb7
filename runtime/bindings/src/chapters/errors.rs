//! Error classes, codes and handlers.
#![allow(unsafe_code)]

use super::environment::with_length;
use crate::{
    error_code::codes,
    handle::{Holds, Kind, Lent},
    handler::{self, Custom, Handler, Owner},
    prelude::*,
};

fn unknown(code: c_int) -> Error {
    Error::new(Class::Arg, format!("argument errorcode ({code}) is not an error code"))
}

pub fn error_class(code: c_int) -> Result<c_int> {
    codes().class(code).ok_or_else(|| unknown(code))
}

pub fn error_string(code: c_int) -> Result<(String, usize)> {
    let mut text: String = codes().text(code).ok_or_else(|| unknown(code))?;
    text.truncate(text.floor_char_boundary(abi::MAX_ERROR_STRING as usize - 1));
    Ok(with_length(text))
}

pub fn add_error_class() -> Result<c_int> {
    codes().add(None)
}

pub fn add_error_code(class: c_int) -> Result<c_int> {
    codes().add(Some(class))
}

pub fn add_error_string(code: c_int, text: String) -> Result<()> {
    ensure!(
        text.len() <= abi::MAX_ERROR_STRING as usize,
        Arg,
        "argument string is longer than MPI_MAX_ERROR_STRING"
    );
    codes().describe(code, Some(text)).map(drop)
}

pub fn remove_error_class(class: c_int) -> Result<()> {
    codes().remove(class, true)
}

pub fn remove_error_code(code: c_int) -> Result<()> {
    codes().remove(code, false)
}

pub fn remove_error_string(code: c_int) -> Result<()> {
    ensure!(codes().describe(code, None)?.is_some(), Arg, "error code {code} has no string");
    Ok(())
}

pub fn create_errhandler<K: Kind>(
    function: callback::CommErrhandlerFunction,
) -> Result<Handle<kind::Errhandler>> {
    // SAFETY: the program gave us this function to call so. On our little-endian machines, a pointer to the
    // bits of a handle is one to the handle, however wide that is.
    Ok(Handler::create::<K>(move |mut object, mut code| unsafe { function(&mut object, &mut code) }))
}

pub fn errhandler_free(handle: &mut Handle<kind::Errhandler>) -> Result<()> {
    let argument: Argument<Handle<kind::Errhandler>> = Argument { value: *handle, name: "errhandler" };
    if let Handler::Custom(_) = argument.decode()? {
        argument.decode::<&Lent<Custom>>()?.take_back().ok_or_else(|| argument.refuse_handle())?;
    }
    *handle = abi::ERRHANDLER_NULL;
    Ok(())
}

/// What has a handler: an object, or `MPI_FILE_NULL`.
pub enum Subject<K: Holds> {
    Object(Ref<K::Object>),
    NullFile,
}

impl<K: Holds> Decode<Handle<K>> for Subject<K> {
    fn decode(handle: Argument<Handle<K>>) -> Checked<Self> {
        let is_null_file: bool = K::CLASS == Class::File && handle.value.is_null();
        if is_null_file { Ok(Self::NullFile) } else { handle.decode().map(Self::Object) }
    }
}

impl<K: Holds> Subject<K> {
    fn handler(&self) -> (Handler, usize) {
        let handle: Handle<K> = if let Self::Object(object) = self { object.handle() } else { K::NULL };
        handle.handler().expect("the handle was checked")
    }
}

pub fn set_errhandler<K: Holds>(subject: Subject<K>, handler: Handler) -> Result<()> {
    ensure!(handler.suits::<K>(), Arg, "argument errhandler was made for another kind of object");
    match subject {
        Subject::Object(object) => object.notes().handler = Some(handler),
        Subject::NullFile => *handler::of_null_file() = handler,
    }
    Ok(())
}

pub fn get_errhandler<K: Holds>(subject: Subject<K>) -> Result<Handler> {
    Ok(subject.handler().0)
}

pub fn call_errhandler<K: Holds>(subject: Subject<K>, code: c_int) -> Result<()> {
    let (handler, object) = subject.handler();
    handler.handle(object, code);
    Ok(())
}
