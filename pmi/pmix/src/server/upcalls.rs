//! The functions that libpmix calls on its thread. Each copies its arguments into a [`Call`] and returns.
//! libpmix keeps every pointer valid, with the length beside it, until then.
#![allow(unsafe_code)]

use std::ffi::{c_char, c_int, c_void};
use std::sync::OnceLock;

use obelia_pmi::{Meeting, Process, Program, Query};

use super::completion::Callback;
use super::{Call, Completion};
use crate::abi::{
    self, App, DataDone, Info, InfoDone, LookupDone, Module, Proc, SUCCESS, SimplyDone, SpawnDone, Status,
    key,
};
use crate::data::{Datum, array, read_text, read_texts, unfixed};

type Context = *mut c_void;
type Sink = Box<dyn Fn(Call) + Send + Sync>;

/// libpmix gives these functions no context of ours.
static SINK: OnceLock<Sink> = OnceLock::new();

/// The table of upcalls, which from now on deliver to `sink`.
pub(super) fn module(sink: impl Fn(Call) + Send + Sync + 'static) -> &'static Module {
    SINK.get_or_init(|| Box::new(sink));
    &const {
        let mut module: Module = [std::ptr::null(); _];
        module[0] = connected as _;
        module[1] = finalized as _;
        module[2] = abort as _;
        module[3] = fence as _;
        module[4] = direct_modex as _;
        module[5] = publish as _;
        module[6] = lookup as _;
        module[7] = unpublish as _;
        module[8] = spawn as _;
        module[9] = connect as _;
        module[10] = disconnect as _;
        module[19] = job_control as _;
        module[25] = group as _;
        module
    }
}

fn deliver(call: Call) -> Status {
    SINK.get().map(|sink| sink(call)).map_or(abi::ERROR, |()| SUCCESS)
}

/// # Safety
/// libpmix passed this array.
unsafe fn entries(info: *const Info, count: usize) -> Vec<(String, Option<Datum>)> {
    // SAFETY: as the caller says.
    unsafe {
        array(info, count).iter().map(|entry| (unfixed(&entry.key), Datum::copy_of(&entry.value))).collect()
    }
}

/// # Safety
/// libpmix passed this array.
unsafe fn gather(name: String, procs: *const Proc, count: usize, data: Vec<u8>, done: Completion) -> Status {
    // SAFETY: as the caller says.
    let mut members: Vec<Process> = unsafe { array(procs, count) }.iter().map(Process::from).collect();
    members.sort_unstable();
    deliver(Call::Gather { meeting: Meeting { name, members }, data, done })
}

extern "C" fn connected(proc: &Proc, _: Context, _: Option<SimplyDone>, _: Context) -> Status {
    deliver(Call::Connected(proc.into()));
    abi::OPERATION_SUCCEEDED
}

extern "C" fn finalized(proc: &Proc, _: Context, done: SimplyDone, context: Context) -> Status {
    deliver(Call::Finalized { process: proc.into(), done: Completion::new(Callback::Simple(done), context) })
}

unsafe extern "C" fn abort(
    proc: &Proc,
    _: Context,
    code: c_int,
    message: *const c_char,
    _: *const Proc,
    _: usize,
    _: Option<SimplyDone>,
    _: Context,
) -> Status {
    // SAFETY: the message is a string or null.
    deliver(Call::Abort { process: proc.into(), code, message: unsafe { read_text(message) } })
}

unsafe extern "C" fn fence(
    procs: *const Proc,
    count: usize,
    _: *const Info,
    _: usize,
    data: *const u8,
    length: usize,
    done: DataDone,
    context: Context,
) -> Status {
    let done = Completion::new(Callback::Data(done), context);
    // SAFETY: libpmix passed both arrays.
    unsafe { gather("fence".to_owned(), procs, count, array(data, length).to_vec(), done) }
}

unsafe extern "C" fn connect(
    procs: *const Proc,
    count: usize,
    _: *const Info,
    _: usize,
    done: SimplyDone,
    context: Context,
) -> Status {
    let done = Completion::new(Callback::Simple(done), context);
    // SAFETY: libpmix passed the array.
    unsafe { gather("connect".to_owned(), procs, count, Vec::new(), done) }
}

unsafe extern "C" fn disconnect(
    procs: *const Proc,
    count: usize,
    _: *const Info,
    _: usize,
    done: SimplyDone,
    context: Context,
) -> Status {
    let done = Completion::new(Callback::Simple(done), context);
    // SAFETY: libpmix passed the array.
    unsafe { gather("disconnect".to_owned(), procs, count, Vec::new(), done) }
}

/// The members' addresses are not passed round, since versions of libpmix differ on who frees them. A rank
/// fetches those that it needs.
unsafe extern "C" fn group(
    operation: c_int,
    name: *const c_char,
    procs: *const Proc,
    count: usize,
    _: *const Info,
    _: usize,
    done: InfoDone,
    context: Context,
) -> Status {
    // We keep nothing of a group. Were its end left pending, libpmix 5.0 would report it again when another
    // rank leaves, and then free it twice.
    if operation == abi::GROUP_DESTRUCT {
        return abi::OPERATION_SUCCEEDED;
    }
    // SAFETY: libpmix passed the name and the array.
    unsafe {
        let done = Completion::new(Callback::Group(done, array(procs, count).to_vec()), context);
        gather(format!("group {}", read_text(name)), procs, count, Vec::new(), done)
    }
}

extern "C" fn direct_modex(
    proc: &Proc,
    _: *const Info,
    _: usize,
    done: DataDone,
    context: Context,
) -> Status {
    deliver(Call::Import { owner: proc.into(), done: Completion::new(Callback::Data(done), context) })
}

pub(super) unsafe extern "C" fn exported(status: Status, data: *const u8, length: usize, token: Context) {
    // SAFETY: libpmix passed the array.
    let data = (status == SUCCESS).then(|| unsafe { array(data, length) }.to_vec());
    deliver(Call::Exported { token: token.addr() as u64, data });
}

/// MPI publishes one name at a time. The entries with keys of the standard's own are directives.
unsafe extern "C" fn publish(
    _: &Proc,
    info: *const Info,
    count: usize,
    done: SimplyDone,
    context: Context,
) -> Status {
    // SAFETY: libpmix passed the array.
    let entries = unsafe { entries(info, count) };
    let is_read_once =
        entries.iter().any(|(_, datum)| matches!(datum, Some(Datum::Persistence(abi::FIRST_READ))));
    let mut names = entries.into_iter().filter(|(name, _)| !name.starts_with("pmix."));
    let (Some((key, datum)), None) = (names.next(), names.next()) else { return abi::ERR_NOT_SUPPORTED };
    let query = match datum.and_then(Datum::into_name_value) {
        Some(value) if is_read_once => Query::Offer { key, value },
        Some(port) => Query::Publish { service: key, port },
        None => return abi::ERR_NOT_SUPPORTED,
    };
    deliver(Call::Name { query, done: Completion::new(Callback::Simple(done), context) })
}

unsafe extern "C" fn lookup(
    _: &Proc,
    keys: *const *const c_char,
    info: *const Info,
    count: usize,
    done: LookupDone,
    context: Context,
) -> Status {
    // SAFETY: libpmix passed both arrays.
    let (keys, directives) = unsafe { (read_texts(keys), entries(info, count)) };
    let Ok([service]) = <[String; 1]>::try_from(keys) else { return abi::ERR_NOT_SUPPORTED };
    let waits = directives
        .iter()
        .any(|(name, datum)| name == key::WAIT && !matches!(datum, Some(Datum::Flag(false))));
    let done = Completion::new(Callback::Lookup(done, service.clone()), context);
    deliver(Call::Name { query: if waits { Query::Await(service) } else { Query::Lookup(service) }, done })
}

unsafe extern "C" fn unpublish(
    _: &Proc,
    keys: *const *const c_char,
    _: *const Info,
    _: usize,
    done: SimplyDone,
    context: Context,
) -> Status {
    // SAFETY: libpmix passed the array.
    let Ok([service]) = <[String; 1]>::try_from(unsafe { read_texts(keys) }) else {
        return abi::ERR_NOT_SUPPORTED;
    };
    deliver(Call::Name {
        query: Query::Unpublish(service),
        done: Completion::new(Callback::Simple(done), context),
    })
}

unsafe extern "C" fn spawn(
    proc: &Proc,
    info: *const Info,
    info_count: usize,
    apps: *const App,
    count: usize,
    done: SpawnDone,
    context: Context,
) -> Status {
    // SAFETY: libpmix passed both arrays.
    let programs = unsafe { array(apps, count).iter().map(|app| program(app, info, info_count)).collect() };
    deliver(Call::Spawn {
        parent: proc.into(),
        programs,
        done: Completion::new(Callback::Spawn(done), context),
    })
}

/// # Safety
/// libpmix passed `app` and the array of hints for the whole job.
unsafe fn program(app: &App, job_info: *const Info, job_info_count: usize) -> Program {
    // SAFETY: as the caller says.
    let (command, words, variables, directory, hints) = unsafe {
        let hints = [entries(job_info, job_info_count), entries(app.info, app.info_count)];
        (
            read_text(app.command),
            read_texts(app.argv),
            read_texts(app.environment),
            read_text(app.directory),
            hints,
        )
    };
    let hints = hints.into_iter().flatten().filter_map(|(name, datum)| {
        let (mpi_name, _) = key::SPAWN_HINTS.into_iter().find(|&(_, key)| key == name)?;
        Some((mpi_name.to_owned(), datum?.into_text()?))
    });
    let directory = (!directory.is_empty()).then(|| ("wdir".to_owned(), directory));
    let variables = variables.iter().filter_map(|entry| entry.split_once('='));
    Program {
        command,
        arguments: words.into_iter().skip(1).collect(),
        count: app.count.try_into().unwrap_or(0),
        info: directory.into_iter().chain(hints).collect(),
        environment: variables.map(|(name, value)| (name.to_owned(), value.to_owned())).collect(),
    }
}

/// libpmix itself cleans up after ranks, but only for a host that has this function.
extern "C" fn job_control(
    _: &Proc,
    _: *const Proc,
    _: usize,
    _: *const Info,
    _: usize,
    _: Option<InfoDone>,
    _: Context,
) -> Status {
    abi::ERR_NOT_SUPPORTED
}
