//! Groups.

use obelia_mpi::{Likeness, Runtime};

use crate::prelude::*;

object!(
    Group,
    kind::Group,
    predefined: |handle| (handle == abi::GROUP_EMPTY).then_some(Group::EMPTY),
    canonical: |group| (group.size() == 0).then_some(abi::GROUP_EMPTY),
);

enumeration!(Likeness, Class::Arg, {
    Likeness::Identical => abi::IDENT,
    Likeness::Congruent => abi::CONGRUENT,
    Likeness::Similar => abi::SIMILAR,
    Likeness::Unequal => abi::UNEQUAL,
});

pub fn group_size(group: &Group) -> Result<u32> {
    Ok(group.size())
}

pub fn group_rank(group: &Group) -> Result<Option<u32>> {
    Ok(Runtime::get().and_then(|runtime| group.rank_of(runtime.me())))
}

pub fn group_translate_ranks(
    from: &Group,
    ranks: &[c_int],
    to: &Group,
    results: OutArray<c_int>,
) -> Result<()> {
    let translate = |&rank: &c_int| -> Result<c_int> {
        if rank == abi::PROC_NULL {
            return Ok(rank);
        }
        to.rank_of(from.peer(from.check_rank(rank)?)).encode()
    };
    results.write(ranks.iter().map(translate).collect::<Result<Vec<c_int>>>()?)
}

pub fn group_compare(first: &Group, second: &Group) -> Result<Likeness> {
    Ok(first.compare(second))
}

pub fn group_union(first: &Group, second: &Group) -> Result<Group> {
    Ok(first.union(second))
}

pub fn group_intersection(first: &Group, second: &Group) -> Result<Group> {
    Ok(first.intersection(second))
}

pub fn group_difference(first: &Group, second: &Group) -> Result<Group> {
    Ok(first.difference(second))
}

pub fn group_incl(group: &Group, ranks: &[c_int]) -> Result<Group> {
    group.include(ranks.iter().copied())
}

pub fn group_excl(group: &Group, ranks: &[c_int]) -> Result<Group> {
    Ok(group.difference(&group_incl(group, ranks)?))
}

pub fn group_range_incl(group: &Group, ranges: &[[c_int; 3]]) -> Result<Group> {
    group.include_ranges(ranges)
}

pub fn group_range_excl(group: &Group, ranges: &[[c_int; 3]]) -> Result<Group> {
    Ok(group.difference(&group.include_ranges(ranges)?))
}

pub fn group_free(group: &mut Handle<kind::Group>) -> Result<()> {
    // Any constructor may return the empty group, so programs free it like any other.
    if *group == abi::GROUP_EMPTY {
        *group = abi::GROUP_NULL;
        return Ok(());
    }
    handle::release::<Group>(group).map(drop)
}
