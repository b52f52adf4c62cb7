//! What a handle stands for: an object of the layers below, and the notes that we keep beside it.

use std::ops::Deref;

use obelia_mpi::{Context, Result};
use parking_lot::{Mutex, MutexGuard};

use super::{Handle, Kind, Table};
use crate::{
    abi,
    argument::{Argument, Checked, Decode, Encode},
    attributes::{self, Attributes},
    handler::{self, Handler},
};

/// A type that has handles. [`object!`](crate::object) implements it.
pub trait Object: Send + Sync + Sized + 'static {
    /// The kind of its handles.
    type Kind: Holds<Object = Self>;

    /// The object that a predefined handle stands for. It is asked for when the handle is first used.
    fn predefined(_: Handle<Self::Kind>) -> Option<Self> {
        None
    }

    /// The predefined handle that must stand for this object, instead of a new one.
    fn canonical(&self) -> Option<Handle<Self::Kind>> {
        None
    }

    /// The context by which the errors of its requests find their handler.
    fn error_context(&self) -> Option<Context> {
        None
    }
}

/// A kind of handle with the type that it stands for.
pub trait Holds: Kind {
    /// That type.
    type Object: Object<Kind = Self>;

    /// All objects that have a handle.
    fn table() -> &'static Table<(Self::Object, Mutex<Notes>)>;
}

/// Gives a type handles of a kind. Closures for the methods of [`Object`] may follow, in their order:
/// `object!(Group, kind::Group, predefined: |handle| .., canonical: |group| .., context: |group| ..)`.
#[macro_export]
macro_rules! object {
    ($type:ty, $kind:ty $(, predefined: $predefined:expr)? $(, canonical: $canonical:expr)?
        $(, context: $context:expr)? $(,)?) => {
        impl $crate::handle::Object for $type {
            type Kind = $kind;
            $(fn predefined(handle: $crate::handle::Handle<$kind>) -> Option<Self> {
                let predefined: fn($crate::handle::Handle<$kind>) -> Option<Self> = $predefined;
                predefined(handle)
            })?
            $(fn canonical(&self) -> Option<$crate::handle::Handle<$kind>> {
                let canonical: fn(&Self) -> Option<$crate::handle::Handle<$kind>> = $canonical;
                canonical(self)
            })?
            $(fn error_context(&self) -> Option<obelia_mpi::Context> {
                let context: fn(&Self) -> obelia_mpi::Context = $context;
                Some(context(self))
            })?
        }

        impl $crate::handle::Holds for $kind {
            type Object = $type;

            #[inline]
            fn table() -> &'static $crate::handle::Table<($type, parking_lot::Mutex<$crate::handle::Notes>)> {
                static TABLE: $crate::handle::Table<($type, parking_lot::Mutex<$crate::handle::Notes>)> =
                    $crate::handle::Table::new();
                &TABLE
            }
        }
    };
}

/// What the program has attached to a handle.
#[derive(Default)]
pub struct Notes {
    pub(crate) handler: Option<Handler>,
    pub(crate) attributes: Attributes,
    name: Option<String>,
}

/// An object with its handle, for the length of a call.
pub struct Ref<T: Object> {
    handle: Handle<T::Kind>,
    entry: &'static (T, Mutex<Notes>),
}

impl<T: Object> Ref<T> {
    /// Looks a handle up.
    #[inline]
    pub fn of(handle: Handle<T::Kind>) -> Option<Self> {
        let entry = T::Kind::table().get(handle.bits()).or_else(|| Self::predefine(handle))?;
        Some(Self { handle, entry })
    }

    #[cold]
    #[inline(never)]
    fn predefine(handle: Handle<T::Kind>) -> Option<&'static (T, Mutex<Notes>)> {
        T::Kind::table().predefine(handle.bits(), (T::predefined(handle)?, Mutex::default()));
        T::Kind::table().get(handle.bits())
    }

    /// The handle.
    #[inline]
    pub fn handle(self) -> Handle<T::Kind> {
        self.handle
    }

    /// The name that the program gave the object.
    pub fn name(self) -> Option<String> {
        self.notes().name.clone()
    }

    /// Names the object.
    pub fn set_name(self, name: String) {
        self.notes().name = Some(name);
    }

    /// No callback may run while these are held.
    pub(crate) fn notes(self) -> MutexGuard<'static, Notes> {
        self.entry.1.lock()
    }
}

impl<T: Object> Clone for Ref<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T: Object> Copy for Ref<T> {}

impl<T: Object> Deref for Ref<T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        &self.entry.0
    }
}

/// The object that a handle stands for, for the length of a call.
#[inline]
pub fn get<T: Object>(handle: Handle<T::Kind>) -> Option<&'static T> {
    Ref::of(handle).map(|found: Ref<T>| &found.entry.0)
}

/// The handle of some object that is wanted. It looks at them all.
pub fn find<T: Object>(mut is_wanted: impl FnMut(&T) -> bool) -> Option<Handle<T::Kind>> {
    T::Kind::table().find(|(object, _)| is_wanted(object)).map(Handle::from_bits)
}

/// Gives an object a new handle. A full table is treated like exhausted memory, and ends the job.
pub fn insert<T: Object>(object: T) -> Handle<T::Kind> {
    match T::Kind::table().insert(T::Kind::TAG, (object, Mutex::default())) {
        Some(handle) => Handle::from_bits(handle),
        None => handler::abort(abi::ERR_NO_MEM, "four million handles of one kind have not been freed"),
    }
}

/// Frees a handle: deletes its attributes, makes it the null handle, and returns its object.
pub fn release<T: Object>(handle: &mut Handle<T::Kind>) -> Result<T> {
    let argument: Argument<Handle<T::Kind>> = Argument { value: *handle, name: "to free" };
    let found: Ref<T> = argument.decode()?;
    if !handle.is_made() {
        return Err(argument.refuse(T::Kind::CLASS, "is predefined").into());
    }
    attributes::delete_all(found)?;
    let object: T = retire(*handle).ok_or_else(|| argument.refuse_handle())?;
    *handle = T::Kind::NULL;
    Ok(object)
}

/// Makes a handle stale, with no callback. It may be a predefined one.
pub fn retire<T: Object>(handle: Handle<T::Kind>) -> Option<T> {
    T::Kind::table().remove(handle.bits()).map(|(object, _)| object)
}

impl<T: Object> Decode<Handle<T::Kind>> for Ref<T> {
    #[inline]
    fn decode(handle: Argument<Handle<T::Kind>>) -> Checked<Self> {
        Self::of(handle.value).ok_or_else(|| handle.refuse_handle())
    }
}

impl<T: Object> Decode<Handle<T::Kind>> for &T {
    #[inline]
    fn decode(handle: Argument<Handle<T::Kind>>) -> Checked<Self> {
        get(handle.value).ok_or_else(|| handle.refuse_handle())
    }
}

impl<T: Object> Encode<Handle<T::Kind>> for T {
    fn encode(self) -> Result<Handle<T::Kind>> {
        Ok(self.canonical().unwrap_or_else(|| insert(self)))
    }
}
