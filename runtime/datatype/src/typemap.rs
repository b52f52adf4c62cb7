//! The one form that every constructor reduces to.

use crate::Datatype;
use crate::error::TypeError;
use crate::layout::Layout;

/// `length` items of a datatype, one extent apart, from the byte displacement `at`.
#[derive(Clone, Debug, PartialEq)]
pub struct Member {
    /// The displacement of the first item, in bytes.
    pub at: isize,
    /// The number of items.
    pub length: usize,
    /// The type of each item.
    pub of: Datatype,
}

/// A list of members, repeated `count` times, `stride` bytes apart.
#[derive(Debug)]
pub(crate) struct TypeMap {
    pub count: usize,
    pub stride: isize,
    pub members: Vec<Member>,
}

impl TypeMap {
    pub fn list(members: Vec<Member>) -> Self {
        Self { count: 1, stride: 0, members }
    }

    pub fn block(at: isize, length: usize, of: &Datatype) -> Self {
        Self::list(vec![Member { at, length, of: of.clone() }])
    }

    pub fn layout(&self) -> Result<Layout, TypeError> {
        let once = self.members.iter().try_fold(Layout::EMPTY, |so_far, Member { at, length, of }| {
            so_far.joined(&of.layout().repeated(*at, *length, of.extent())?)
        })?;
        once.repeated(0, self.count, self.stride)
    }
}
