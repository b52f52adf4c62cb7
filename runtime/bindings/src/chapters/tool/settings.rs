//! The control variables: each `OBELIA_*` setting, as text. Only the environment sets them.

use obelia_settings::{About, all};

use super::{FIRST_HANDLE, Ignored, Label, NO_HANDLE, Outcome, Refusal, at_handle, at_index, give, index_of};
use crate::prelude::*;

pub fn t_cvar_get_num() -> Outcome<usize> {
    Ok(all().count())
}

pub fn t_cvar_get_index(name: String) -> Outcome<usize> {
    index_of(all().map(|setting| setting.variable), &name)
}

/// The verbosity, datatype, enumeration, binding and scope.
type Details = (c_int, Handle<kind::Datatype>, usize, c_int, c_int);

pub fn t_cvar_get_info(index: c_int, name: Label, description: Label) -> Outcome<Details> {
    let setting: &About = at_index(all(), index)?;
    name.write(setting.variable)?;
    description.write(setting.help)?;
    Ok((abi::T_VERBOSITY_USER_BASIC, abi::CHAR, NO_HANDLE, abi::T_BIND_NO_OBJECT, abi::T_SCOPE_READONLY))
}

pub fn t_cvar_handle_alloc(index: c_int, _object: Ignored) -> Outcome<(usize, usize)> {
    let setting: &About = at_index(all(), index)?;
    Ok((FIRST_HANDLE + index as usize, setting.text().len() + 1))
}

pub fn t_cvar_handle_free(handle: &mut Address) -> Outcome<()> {
    at_handle(all(), *handle)?;
    *handle = NO_HANDLE.encode()?;
    Ok(())
}

pub fn t_cvar_read(handle: Address, into: Address) -> Outcome<()> {
    give((at_handle(all(), handle)?.text() + "\0").as_bytes(), into)
}

pub fn t_cvar_write(handle: Address, _value: Ignored) -> Outcome<()> {
    at_handle(all(), handle)?;
    Err(Refusal(abi::T_ERR_CVAR_SET_NEVER))
}
