//! Attributes and their keys.

use std::sync::Arc;

use obelia_mpi::Runtime;

use crate::{
    attributes::{Keyval, Value},
    callback::{CopyFunction, DeleteFunction},
    handle::{Holds, Kind, Lent},
    prelude::*,
};

const COMM_KEYS: &[c_int] = &[
    abi::TAG_UB,
    abi::IO,
    abi::HOST,
    abi::WTIME_IS_GLOBAL,
    abi::APPNUM,
    abi::LASTUSEDCODE,
    abi::UNIVERSE_SIZE,
];
const WIN_KEYS: &[c_int] =
    &[abi::WIN_BASE, abi::WIN_SIZE, abi::WIN_DISP_UNIT, abi::WIN_CREATE_FLAVOR, abi::WIN_MODEL];

/// The object that has attributes, of whichever kind.
pub struct Cache<K: Holds>(Ref<K::Object>);

impl<K: Holds> Decode<Handle<K>> for Cache<K> {
    fn decode(handle: Argument<Handle<K>>) -> Checked<Self> {
        handle.decode().map(Self)
    }
}

/// A key that the program made for this kind of object.
fn keyval<K: Kind>(key: c_int) -> Result<Arc<Keyval>> {
    let argument: Argument<Handle<kind::Keyval>> = Argument { value: Handle::from_int(key), name: "keyval" };
    ensure!(
        ![COMM_KEYS, WIN_KEYS].concat().contains(&key),
        Keyval,
        "argument keyval ({key:#x}) is predefined"
    );
    let keyval: Arc<Keyval> =
        argument.decode::<&Lent<Keyval>>()?.object().ok_or_else(|| argument.refuse_handle())?;
    ensure!(keyval.suits::<K>(), Keyval, "argument keyval ({key:#x}) was made for another kind of object");
    Ok(keyval)
}

pub fn create_keyval<K: Kind>(
    copy: Option<CopyFunction>,
    delete: Option<DeleteFunction>,
    state: Address,
) -> Result<c_int> {
    Ok(Keyval::create::<K>(copy, delete, state.bits()))
}

pub fn free_keyval<K: Kind>(key: &mut c_int) -> Result<()> {
    let _alive: Arc<Keyval> = keyval::<K>(*key)?;
    let loan: Option<Arc<Keyval>> =
        handle::get::<Lent<Keyval>>(Handle::from_int(*key)).and_then(Lent::take_back);
    ensure!(loan.is_some(), Keyval, "argument keyval ({key:#x}) has been freed");
    *key = abi::KEYVAL_INVALID;
    Ok(())
}

pub fn set_attr<K: Holds>(Cache(object): Cache<K>, key: c_int, value: Address) -> Result<()> {
    attributes::set(object, keyval::<K>(key)?, Value::Pointer(value.bits()))
}

pub fn get_attr<K: Holds>(cache: Cache<K>, key: c_int) -> Result<(IfAny<usize>, bool)> {
    look_up(cache, key, false)
}

pub fn delete_attr<K: Holds>(Cache(object): Cache<K>, key: c_int) -> Result<()> {
    attributes::delete(object, &*keyval::<K>(key)?)
}

fn look_up<K: Holds>(Cache(object): Cache<K>, key: c_int, for_fortran: bool) -> Result<(IfAny<usize>, bool)> {
    if K::CLASS == Class::Comm && COMM_KEYS.contains(&key) {
        if let Some(value) = of_job(key) {
            attributes::preset(object.handle(), key, Value::Int(value));
        }
    } else if K::CLASS != Class::Win || !WIN_KEYS.contains(&key) {
        keyval::<K>(key)?;
    }
    let value: Option<usize> = attributes::get(object, key, for_fortran);
    Ok((IfAny(value), value.is_some()))
}

/// The predefined attributes, which every communicator has.
fn of_job(key: c_int) -> Option<c_int> {
    let runtime: &Runtime = Runtime::get()?;
    match key {
        abi::TAG_UB => Some(c_int::MAX),
        abi::IO => Some(abi::ANY_SOURCE),
        abi::HOST => Some(abi::PROC_NULL),
        abi::WTIME_IS_GLOBAL => Some((runtime.boot().nodes().count() == 1).into()),
        abi::APPNUM => runtime.boot().appnum()?.try_into().ok(),
        abi::UNIVERSE_SIZE => runtime.boot().universe_size()?.try_into().ok(),
        _ => Some(error_code::codes().last_class()),
    }
}

#[cfg(abi = "mpich")]
pub use for_fortran::*;

/// MPICH's private functions, through which a Fortran library keeps integers rather than pointers.
#[cfg(abi = "mpich")]
mod for_fortran {
    use super::*;
    use crate::callback::{CopyProxyFunction, DeleteProxyFunction};

    pub fn duplicate(
        _: Handle<kind::Comm>,
        _key: c_int,
        _state: Address,
        value: Address,
    ) -> Result<(Address, bool)> {
        Ok((value, true))
    }

    pub fn set_proxy(key: c_int, copy: CopyProxyFunction, delete: DeleteProxyFunction) -> Result<()> {
        let argument: Argument<Handle<kind::Keyval>> =
            Argument { value: Handle::from_int(key), name: "keyval" };
        if let Some(keyval) = argument.decode::<&Lent<Keyval>>()?.object() {
            keyval.proxies.get_or_init(|| (copy, delete));
        }
        Ok(())
    }

    pub fn set_attr_in_form<K: Holds>(
        Cache(object): Cache<K>,
        key: c_int,
        bits: Address,
        form: c_int,
    ) -> Result<()> {
        attributes::set(object, keyval::<K>(key)?, Value::in_form(form, bits.bits()))
    }

    /// In Fortran each predefined key is one more than in C.
    pub fn get_attr_in_form<K: Holds>(
        cache: Cache<K>,
        key: c_int,
        form: c_int,
    ) -> Result<(IfAny<usize>, bool)> {
        let predefined = COMM_KEYS.iter().chain(WIN_KEYS).find(|&&in_c| in_c + 1 == key);
        look_up(cache, *predefined.unwrap_or(&key), form != 0 || predefined.is_some())
    }
}
