//! Objects that keep one handle for as long as anything uses them: error handlers and attribute keys.

use std::sync::{Arc, Weak};

use parking_lot::{Mutex, MutexGuard};

use super::{Handle, Kind, Object, get, insert};

/// The table's entry for a `T`, whose `Drop` retires the handle.
pub struct Lent<T> {
    object: Weak<T>,
    /// One for each time that the program was given the handle and has not freed it.
    loans: Mutex<Vec<Arc<T>>>,
}

impl<T> Lent<T>
where
    Self: Object,
{
    /// Makes an object that knows its handle, and lends it once.
    pub fn create(make: impl FnOnce(Handle<<Self as Object>::Kind>) -> T) -> Handle<<Self as Object>::Kind> {
        let mut handle: Handle<<Self as Object>::Kind> = <Self as Object>::Kind::NULL;
        let object: Arc<T> = Arc::new_cyclic(|object| {
            handle = insert(Self { object: object.clone(), loans: Mutex::default() });
            make(handle)
        });
        get::<Self>(handle).expect("it was just inserted").loans().push(object);
        handle
    }

    /// The object.
    pub fn object(&self) -> Option<Arc<T>> {
        self.object.upgrade()
    }

    /// Counts one more time that the program must free the handle.
    pub fn lend(&self) {
        self.loans().extend(self.object());
    }

    /// Ends a loan, if there is one. Dropping the result may retire the handle.
    pub fn take_back(&self) -> Option<Arc<T>> {
        self.loans().pop()
    }

    fn loans(&self) -> MutexGuard<'_, Vec<Arc<T>>> {
        self.loans.lock()
    }
}
