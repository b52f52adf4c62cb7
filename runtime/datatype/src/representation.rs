//! A datatype as it lies in a file whose elements have other sizes than in memory.

use std::collections::HashMap;

use crate::datatype::{Derived, Kind};
use crate::{Class, Constructor, Datatype, Predefined, TypeError};

impl Datatype {
    /// The type that the same constructor calls would make if each element were `size_of(element)` unaligned bytes.
    ///
    /// So strides and displacements that count extents are scaled, and those that count bytes are not.
    pub fn with_element_sizes<E: From<TypeError>>(
        &self,
        size_of: &dyn Fn(Predefined) -> Result<usize, E>,
    ) -> Result<Self, E> {
        Rebuilder { size_of, rebuilt: HashMap::new() }.rebuild(self)
    }
}

struct Rebuilder<'a, E> {
    size_of: &'a dyn Fn(Predefined) -> Result<usize, E>,
    /// Types share their parts, and each is rebuilt once.
    rebuilt: HashMap<*const Derived, Datatype>,
}

impl<E: From<TypeError>> Rebuilder<'_, E> {
    fn rebuild(&mut self, datatype: &Datatype) -> Result<Datatype, E> {
        let key = match &datatype.0 {
            Kind::Named(named) => return self.element(*named),
            Kind::Derived(derived) => std::sync::Arc::as_ptr(derived),
        };
        if let Some(rebuilt) = self.rebuilt.get(&key) {
            return Ok(rebuilt.clone());
        }
        let mut constructor = datatype.constructor().ok_or(TypeError::Malformed)?.clone();
        match (&mut constructor, datatype.basic()) {
            (Constructor::Struct { members }, _) => {
                for member in members {
                    member.of = self.rebuild(&member.of)?;
                }
            }
            (
                Constructor::Dup { of }
                | Constructor::Contiguous { of, .. }
                | Constructor::Vector { of, .. }
                | Constructor::Hvector { of, .. }
                | Constructor::Indexed { of, .. }
                | Constructor::Hindexed { of, .. }
                | Constructor::IndexedBlock { of, .. }
                | Constructor::HindexedBlock { of, .. }
                | Constructor::Subarray { of, .. }
                | Constructor::Darray { of, .. }
                | Constructor::Resized { of, .. },
                _,
            ) => *of = self.rebuild(of)?,
            (_, fortran_kind) => return self.element(fortran_kind.ok_or(TypeError::Malformed)?),
        }
        let rebuilt = Datatype::new(constructor)?;
        self.rebuilt.insert(key, rebuilt.clone());
        Ok(rebuilt)
    }

    fn element(&self, named: Predefined) -> Result<Datatype, E> {
        let count = match named.class() {
            _ if named.size() == 0 => return Ok(Datatype::named(named)),
            Class::Pair(value, index) => (self.size_of)(value)?.saturating_add((self.size_of)(index)?),
            _ => (self.size_of)(named)?,
        };
        Ok(Datatype::new(Constructor::Contiguous { count, of: Datatype::BYTE })?)
    }
}
