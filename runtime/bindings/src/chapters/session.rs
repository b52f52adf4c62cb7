//! Sessions and their process sets.

use obelia_mpi::Session;

use crate::{handler::Handler, prelude::*, reports};

object!(Session, kind::Session);

pub fn session_init(_: Info, _: Handler) -> Result<Session> {
    Session::init().inspect(|_| reports::name_communicators())
}

pub fn session_finalize(session: &mut Handle<kind::Session>) -> Result<()> {
    handle::release::<Session>(session)?.finalize()
}

pub fn session_get_info(session: &Session) -> Result<Info> {
    Ok(session.hints())
}

pub fn session_get_num_psets(_: &Session, _: Info) -> Result<usize> {
    Ok(Session::SETS.len())
}

pub fn session_get_nth_pset(_: &Session, _: Info, n: usize, room: InOut<usize>, name: OutText) -> Result<()> {
    let Some(set) = Session::SETS.get(n) else {
        fail!(Arg, "n is {n}, but there are {} sets", Session::SETS.len())
    };
    name.write(set, room.get()?)?;
    room.set(set.len() + 1)
}

pub fn session_get_pset_info(session: &Session, name: String) -> Result<Info> {
    Ok(Info::from_iter([("mpi_size", session.group(&name)?.size().to_string().as_str())]))
}

pub fn group_from_session_pset(session: &Session, name: String) -> Result<Group> {
    session.group(&name)
}
