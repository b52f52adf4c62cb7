//! The values that programs cache on communicators, datatypes and windows, and the keys that they use.
#![allow(unsafe_code)]

use std::{
    collections::BTreeMap,
    ffi::c_int,
    ptr,
    sync::{Arc, OnceLock},
};

use obelia_mpi::{Class, Error, Result};

use crate::{
    abi::{self, Word},
    callback::{CopyFunction, CopyProxyFunction, DeleteFunction, DeleteProxyFunction},
    handle::{self, Handle, Holds, Kind, Lent, Object, Ref, kind},
    object,
};

/// An attribute's value. C reads one that Fortran wrote, or a predefined one, through a pointer.
#[derive(Clone, Copy, Debug)]
pub enum Value {
    /// C's `void *`.
    Pointer(usize),
    /// An integer as wide as an address.
    Aint(isize),
    /// A default integer.
    Int(c_int),
}

impl Value {
    /// What C is given. The value stays where it is while the attribute is set.
    fn for_c(&self) -> usize {
        match self {
            Self::Pointer(pointer) => *pointer,
            Self::Aint(number) => ptr::from_ref(number).expose_provenance(),
            Self::Int(number) => ptr::from_ref(number).expose_provenance(),
        }
    }

    /// What Fortran is given.
    fn for_fortran(self) -> usize {
        match self {
            Self::Pointer(pointer) => pointer,
            Self::Aint(number) => number as usize,
            Self::Int(number) => number as usize,
        }
    }

    /// Its number in MPICH's interface for Fortran libraries.
    fn form(self) -> c_int {
        match self {
            Self::Pointer(_) => 0,
            Self::Aint(_) => 1,
            Self::Int(_) => 3,
        }
    }

    /// The value that has these bits and this [`Value::form`].
    pub fn in_form(form: c_int, bits: usize) -> Self {
        match form {
            1 => Self::Aint(bits as isize),
            3 => Self::Int(bits as c_int),
            _ => Self::Pointer(bits),
        }
    }
}

/// A key that the program made.
pub struct Keyval {
    handle: Handle<kind::Keyval>,
    /// The class of the kind of handle that it is for.
    subject: Class,
    copy: Option<CopyFunction>,
    delete: Option<DeleteFunction>,
    state: usize,
    /// A Fortran library's functions that call the two above by Fortran's rules.
    pub proxies: OnceLock<(CopyProxyFunction, DeleteProxyFunction)>,
}

object!(Lent<Keyval>, kind::Keyval);

impl Drop for Keyval {
    fn drop(&mut self) {
        handle::retire::<Lent<Self>>(self.handle);
    }
}

/// `MPI_DUP_FN` in the standard ABI.
const DUP_FN: usize = 1;

impl Keyval {
    /// Makes a key for objects of one kind.
    pub fn create<K: Kind>(
        copy: Option<CopyFunction>,
        delete: Option<DeleteFunction>,
        state: usize,
    ) -> c_int {
        let subject: Class = K::CLASS;
        Lent::create(|handle| Self { handle, subject, copy, delete, state, proxies: OnceLock::new() })
            .to_int()
    }

    /// Whether it is for this kind of object.
    pub fn suits<K: Kind>(&self) -> bool {
        self.subject == K::CLASS
    }

    /// The value that a duplicate of the object gets, if any.
    fn copied(&self, object: usize, value: &Value) -> Result<Option<Value>> {
        let Some(copy) = self.copy else { return Ok(None) };
        if copy as usize == DUP_FN {
            return Ok(Some(*value));
        }
        let (object, key, mut bits, mut flag) = (object as Word, self.handle.to_int(), 0_usize, 0);
        let (code, form) = match self.proxies.get() {
            // SAFETY: the program made the key with this function, for this purpose.
            None => (unsafe { copy(object, key, self.state, value.for_c(), &mut bits, &mut flag) }, 0),
            Some((proxy, _)) => {
                let (form, given) = (value.form(), value.for_fortran());
                // SAFETY: as above, and its library gave the key this proxy.
                (unsafe { proxy(copy, object, key, self.state, form, given, &mut bits, &mut flag) }, form)
            }
        };
        succeeded("the attribute's copy function", code)?;
        Ok((flag != 0).then(|| if bits == value.for_c() { *value } else { Value::in_form(form, bits) }))
    }

    fn deleted(&self, object: usize, value: &Value) -> Result<()> {
        let Some(delete) = self.delete else { return Ok(()) };
        let (object, key) = (object as Word, self.handle.to_int());
        let code: c_int = match self.proxies.get() {
            // SAFETY: the program made the key with this function, for this purpose.
            None => unsafe { delete(object, key, value.for_c(), self.state) },
            // SAFETY: as above, and its library gave the key this proxy.
            Some((_, proxy)) => unsafe {
                proxy(delete, object, key, value.form(), value.for_fortran(), self.state)
            },
        };
        succeeded("the attribute's delete function", code)
    }
}

fn succeeded(callback: &str, code: c_int) -> Result<()> {
    if code == abi::SUCCESS { Ok(()) } else { Err(Error::from_callback(callback, code)) }
}

/// The attributes of one object, by key.
#[derive(Default)]
pub struct Attributes {
    cached: BTreeMap<c_int, Attribute>,
    settings: u64,
}

#[derive(Clone)]
struct Attribute {
    /// `None` for a predefined key.
    keyval: Option<Arc<Keyval>>,
    value: Arc<Value>,
    /// How many were set on the object before it.
    order: u64,
}

impl Attributes {
    fn set(&mut self, key: c_int, keyval: Option<Arc<Keyval>>, value: Value) {
        self.cached.insert(key, Attribute { keyval, value: Arc::new(value), order: self.settings });
        self.settings += 1;
    }

    /// The program's keys, in the order in which they were set.
    fn keyvals(&self) -> Vec<Arc<Keyval>> {
        let mut attributes: Vec<&Attribute> = self.cached.values().collect();
        attributes.sort_by_key(|attribute| attribute.order);
        attributes.into_iter().filter_map(|attribute| attribute.keyval.clone()).collect()
    }
}

fn value_of<T: Object>(object: Ref<T>, key: c_int) -> Option<Arc<Value>> {
    object.notes().attributes.cached.get(&key).map(|attribute| Arc::clone(&attribute.value))
}

/// The attribute under `key`, as C or as Fortran is given it.
pub fn get<T: Object>(object: Ref<T>, key: c_int, for_fortran: bool) -> Option<usize> {
    value_of(object, key).map(|value| if for_fortran { value.for_fortran() } else { value.for_c() })
}

/// Sets an attribute, after deleting the one that it replaces.
pub fn set<T: Object>(object: Ref<T>, keyval: Arc<Keyval>, value: Value) -> Result<()> {
    delete(object, &keyval)?;
    object.notes().attributes.set(keyval.handle.to_int(), Some(keyval), value);
    Ok(())
}

/// Sets the attribute of a predefined key, such as `MPI_WIN_SIZE`.
pub fn preset<K: Holds>(handle: Handle<K>, key: c_int, value: Value) {
    if let Some(object) = Ref::<K::Object>::of(handle) {
        let attributes: &mut Attributes = &mut object.notes().attributes;
        // The program may still hold a pointer to an earlier value.
        match attributes.cached.get_mut(&key).and_then(|attribute| Arc::get_mut(&mut attribute.value)) {
            Some(earlier) => *earlier = value,
            None => attributes.set(key, None, value),
        }
    }
}

/// Deletes an attribute if it is set. It stays if its callback fails.
pub fn delete<T: Object>(object: Ref<T>, keyval: &Keyval) -> Result<()> {
    let key: c_int = keyval.handle.to_int();
    if let Some(value) = value_of(object, key) {
        keyval.deleted(object.handle().bits(), &value)?;
        object.notes().attributes.cached.remove(&key);
    }
    Ok(())
}

/// Deletes every attribute, the latest first.
pub fn delete_all<T: Object>(object: Ref<T>) -> Result<()> {
    let keyvals: Vec<Arc<Keyval>> = object.notes().attributes.keyvals();
    keyvals.iter().rev().try_for_each(|keyval| delete(object, keyval))
}

/// Gives the duplicate of an object the attributes whose callbacks ask for it.
pub fn copy<K: Holds>(old: Handle<K>, new: Handle<K>) -> Result<()> {
    let (Some(old), Some(new)) = (Ref::<K::Object>::of(old), Ref::<K::Object>::of(new)) else {
        return Ok(());
    };
    let keyvals: Vec<Arc<Keyval>> = old.notes().attributes.keyvals();
    for keyval in keyvals {
        let Some(value) = value_of(old, keyval.handle.to_int()) else { continue };
        if let Some(copy) = keyval.copied(old.handle().bits(), &value)? {
            set(new, keyval, copy)?;
        }
    }
    Ok(())
}
