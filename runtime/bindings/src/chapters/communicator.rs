//! Intra- and intercommunicators.

use obelia_mpi::{Likeness, Partner, Request, World, comm::SplitType, runtime};

use super::{environment::with_length, info::Hints};
use crate::{
    handler::{self, Handler},
    prelude::*,
};

object!(
    Comm,
    kind::Comm,
    predefined: |handle| match handle {
        abi::COMM_WORLD => Some(World::get()?.comm().clone()),
        abi::COMM_SELF => Some(World::get()?.own().clone()),
        _ => None,
    },
    context: Comm::context,
);

impl Decode<c_int> for Option<SplitType> {
    fn decode(kind: Argument<c_int>) -> Checked<Self> {
        match kind.value {
            abi::UNDEFINED => Ok(None),
            abi::COMM_TYPE_SHARED => Ok(Some(SplitType::Shared)),
            abi::COMM_TYPE_HW_GUIDED | abi::COMM_TYPE_RESOURCE_GUIDED => Ok(Some(SplitType::Guided)),
            abi::COMM_TYPE_HW_UNGUIDED => Ok(Some(SplitType::Unguided)),
            _ => Err(kind.refuse(Class::Arg, "is no MPI_COMM_TYPE constant")),
        }
    }
}

#[inline]
pub fn comm_size(comm: &Comm) -> Result<u32> {
    Ok(comm.size())
}

#[inline]
pub fn comm_rank(comm: &Comm) -> Result<u32> {
    Ok(comm.rank())
}

pub fn comm_group(comm: &Comm) -> Result<Group> {
    Ok(comm.group().clone())
}

pub fn comm_compare(first: &Comm, second: &Comm) -> Result<Likeness> {
    Ok(first.compare(second))
}

pub fn comm_set_info(comm: &Comm, info: Info) -> Result<()> {
    comm.set_hints(&info);
    Ok(())
}

pub fn comm_get_info(comm: &Comm) -> Result<Info> {
    Ok(comm.hints())
}

pub fn comm_set_name(comm: Ref<Comm>, name: String) -> Result<()> {
    let kept: &str = &name[..name.floor_char_boundary(abi::MAX_OBJECT_NAME as usize - 1)];
    comm.set_name(kept.trim_end_matches(' ').to_owned());
    Ok(())
}

pub fn comm_get_name(comm: Option<Ref<Comm>>) -> Result<(String, usize)> {
    let default: &str = match comm.map(Ref::handle) {
        None => "MPI_COMM_NULL",
        Some(abi::COMM_WORLD) => "MPI_COMM_WORLD",
        Some(abi::COMM_SELF) => "MPI_COMM_SELF",
        Some(_) => "",
    };
    Ok(with_length(comm.and_then(Ref::name).unwrap_or_else(|| default.to_owned())))
}

pub fn comm_dup(comm: Ref<Comm>) -> Result<Handle<kind::Comm>> {
    comm_dup_with_info(comm, Info::new())
}

pub fn comm_dup_with_info(comm: Ref<Comm>, info: Info) -> Result<Handle<kind::Comm>> {
    let mut copy: Handle<kind::Comm> = handle::insert(hinted(comm.duplicate(), &info));
    handler::inherit(comm.handle(), copy);
    // The callback that failed first is the one to report.
    attributes::copy(comm.handle(), copy).inspect_err(|_| drop(handle::release::<Comm>(&mut copy)))?;
    Ok(copy)
}

pub fn comm_idup(comm: Ref<Comm>) -> Result<(Handle<kind::Comm>, Request)> {
    comm_idup_with_info(comm, Info::new())
}

/// Duplicating sends nothing, so there is nothing to wait for.
pub fn comm_idup_with_info(comm: Ref<Comm>, info: Info) -> Result<(Handle<kind::Comm>, Request)> {
    Ok((comm_dup_with_info(comm, info)?, Request::Done))
}

pub fn comm_create(comm: &Comm, group: &Group) -> Result<Option<Comm>> {
    comm.create(group)
}

pub fn comm_create_group(comm: &Comm, group: &Group, tag: i32) -> Result<Option<Comm>> {
    comm.create_group(group, tag)
}

pub fn comm_create_from_group(group: &Group, tag: String, info: Info, _: Handler) -> Result<Option<Comm>> {
    Ok(Comm::from_group(runtime()?, group, &tag).map(|comm| hinted(comm, &info)))
}

pub fn comm_split(comm: &Comm, color: Option<u32>, key: i32) -> Result<Option<Comm>> {
    comm.split(color, key)
}

pub fn comm_split_type(
    comm: &Comm,
    kind: Option<SplitType>,
    key: i32,
    given: Option<&Hints>,
) -> Result<Option<Comm>> {
    let mut info: Info = given.map(|given| given.0.lock().clone()).unwrap_or_default();
    let part: Option<Comm> = comm.split_by(kind, key, &mut info)?.map(|part| hinted(part, &info));
    if let (Some(SplitType::Unguided), Some(given)) = (kind, given) {
        *given.0.lock() = info;
    }
    Ok(part)
}

pub fn comm_free(comm: &mut Handle<kind::Comm>) -> Result<()> {
    handle::release::<Comm>(comm)?.free()
}

pub fn comm_test_inter(comm: &Comm) -> Result<bool> {
    Ok(comm.is_inter())
}

pub fn comm_remote_size(comm: &Comm) -> Result<u32> {
    Ok(comm.require_inter()?.addressed().size())
}

pub fn comm_remote_group(comm: &Comm) -> Result<Group> {
    Ok(comm.require_inter()?.addressed().clone())
}

pub fn intercomm_create(
    local: &Comm,
    leader: i32,
    shared: Checked<&Comm>,
    other: Partner,
    tag: i32,
) -> Result<Comm> {
    local.create_inter(leader, tag, || Ok((shared?.clone(), other)))
}

pub fn intercomm_create_from_groups(
    local: &Group,
    local_leader: i32,
    remote: Checked<&Group>,
    remote_leader: i32,
    tag: String,
    info: Info,
    _: Handler,
) -> Result<Option<Comm>> {
    if local.size() == 0 || remote.is_ok_and(|remote| remote.size() == 0) {
        return Ok(None);
    }
    let other_leader = || Ok(remote?.peer(remote?.check_rank(remote_leader)?));
    Ok(Some(hinted(Comm::between_groups(runtime()?, local, local_leader, &tag, other_leader)?, &info)))
}

pub fn intercomm_merge(comm: &Comm, high: bool) -> Result<Comm> {
    comm.merge(high)
}

pub fn hinted(comm: Comm, info: &Info) -> Comm {
    comm.set_hints(info);
    comm
}
