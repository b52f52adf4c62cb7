//! `libpmi2.so.0`, with the binary interface of Slurm's. `pmi/include/pmi2.h` documents each function, and
//! what its caller must ensure.
#![allow(unsafe_code, non_snake_case)]

use std::ffi::{c_int, c_void};

use obelia_pmi::wire::Version;
use obelia_pmi::{Pair, Program, Spawn};
use obelia_pmi_c_support::{
    self as support, Array, Buffer, Code, Out, Text, checked_pair, output, with_client,
};

/// `struct MPID_Info`
#[repr(C)]
struct Info {
    unused: [c_int; 3],
    next: *const Info,
    key: Text,
    value: Text,
}

impl Info {
    fn pair(&self) -> Result<Pair, Code> {
        Ok((self.key.copy()?, self.value.copy()?))
    }
}

#[unsafe(no_mangle)]
extern "C" fn PMI2_Init(spawned: Out, size: Out, rank: Out, appnum: Out) -> Code {
    support::initialize(Version::Two, |client| {
        let identity = client.identity();
        output(spawned, identity.is_spawned)?;
        output(size, identity.size)?;
        output(rank, identity.rank)?;
        output(appnum, identity.appnum)
    })
}

#[unsafe(no_mangle)]
extern "C" fn PMI2_Initialized() -> c_int {
    support::is_initialized().into()
}

#[unsafe(no_mangle)]
extern "C" fn PMI2_Finalize() -> Code {
    support::finalize()
}

#[unsafe(no_mangle)]
extern "C" fn PMI2_Abort(_whole_job: c_int, message: Text) -> Code {
    support::abort(1, message)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn PMI2_Job_GetId(id: Buffer<u8>, length: c_int) -> Code {
    // SAFETY: `length` is the buffer's.
    with_client(|client| unsafe { id.fill_text(length, &client.identity().job) })
}

#[unsafe(no_mangle)]
extern "C" fn PMI2_Job_GetRank(rank: Out) -> Code {
    with_client(|client| output(rank, client.identity().rank))
}

#[unsafe(no_mangle)]
extern "C" fn PMI2_Info_GetSize(size: Out) -> Code {
    with_client(|client| output(size, client.identity().size))
}

/// No launcher that we know lets one job read another's store, so only our own job can be connected.
#[unsafe(no_mangle)]
extern "C" fn PMI2_Job_Connect(job: Text, _channel: *const c_void) -> Code {
    with_client(|client| if job.read()? == client.identity().job { Ok(()) } else { Err(Code::Fail) })
}

#[unsafe(no_mangle)]
extern "C" fn PMI2_Job_Disconnect(job: Text) -> Code {
    PMI2_Job_Connect(job, std::ptr::null())
}

#[unsafe(no_mangle)]
extern "C" fn PMI2_KVS_Put(key: Text, value: Text) -> Code {
    with_client(|client| {
        let (key, value) = checked_pair(client, &key, &value)?;
        Ok(client.put(key, value)?)
    })
}

#[unsafe(no_mangle)]
extern "C" fn PMI2_KVS_Fence() -> Code {
    with_client(|client| Ok(client.fence()?))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn PMI2_KVS_Get(
    job: Text,
    _owner: c_int,
    key: Text,
    value: Buffer<u8>,
    capacity: c_int,
    length: Out,
) -> Code {
    with_client(|client| {
        let found = match job.read() {
            Ok(job) if !job.is_empty() => client.get_from(job, key.read()?)?,
            _ => client.get(key.read()?)?,
        };
        let found = found.ok_or(Code::Fail)?;
        let room = usize::try_from(capacity.saturating_sub(1)).unwrap_or(0);
        let fitting = &found[..found.floor_char_boundary(room)];
        // SAFETY: `capacity` is the buffer's.
        unsafe { value.fill_text(capacity, fitting) }?;
        let whole = found.len() as i64;
        output(length, if fitting == found { whole } else { -whole })
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn PMIX_Ring(
    value: Text,
    position: Out,
    size: Out,
    left: Buffer<u8>,
    right: Buffer<u8>,
    capacity: c_int,
) -> Code {
    with_client(|client| {
        let (our_position, from_left, from_right) = client.ring(value.read()?)?;
        output(position, our_position)?;
        output(size, client.identity().size)?;
        // SAFETY: `capacity` is that of both buffers.
        unsafe { left.fill_text(capacity, &from_left).and(right.fill_text(capacity, &from_right)) }
    })
}

/// # Safety
/// `capacity` is the buffer's.
unsafe fn output_text(
    attribute: Option<String>,
    value: Buffer<u8>,
    capacity: c_int,
    found: Out,
) -> Result<(), Code> {
    output(found, attribute.is_some())?;
    // SAFETY: as the caller says.
    attribute.map_or(Ok(()), |text| unsafe { value.fill_text(capacity, &text) })
}

/// # Safety
/// `capacity` is the buffer's.
unsafe fn output_numbers(
    attribute: Option<String>,
    array: Buffer<c_int>,
    capacity: c_int,
    length: Out,
    found: Out,
) -> Result<(), Code> {
    output(found, attribute.is_some())?;
    let Some(text) = attribute else { return Ok(()) };
    let numbers: Vec<c_int> =
        text.split(',').map(str::parse).collect::<Result<_, _>>().map_err(|_| Code::Fail)?;
    // SAFETY: as the caller says.
    unsafe { array.fill(capacity, &numbers) }?;
    output(length, numbers.len())
}

#[unsafe(no_mangle)]
extern "C" fn PMI2_Info_PutNodeAttr(name: Text, value: Text) -> Code {
    with_client(|client| {
        let (name, value) = checked_pair(client, &name, &value)?;
        Ok(client.put_node_attribute(name, value)?)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn PMI2_Info_GetNodeAttr(
    name: Text,
    value: Buffer<u8>,
    capacity: c_int,
    found: Out,
    wait: c_int,
) -> Code {
    // SAFETY: `capacity` is the buffer's.
    with_client(|client| unsafe {
        output_text(client.node_attribute(name.read()?, wait != 0)?, value, capacity, found)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn PMI2_Info_GetNodeAttrIntArray(
    name: Text,
    array: Buffer<c_int>,
    capacity: c_int,
    length: Out,
    found: Out,
) -> Code {
    // SAFETY: `capacity` is the buffer's.
    with_client(|client| unsafe {
        output_numbers(client.node_attribute(name.read()?, false)?, array, capacity, length, found)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn PMI2_Info_GetJobAttr(
    name: Text,
    value: Buffer<u8>,
    capacity: c_int,
    found: Out,
) -> Code {
    // SAFETY: `capacity` is the buffer's.
    with_client(|client| unsafe { output_text(client.job_attribute(name.read()?)?, value, capacity, found) })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn PMI2_Info_GetJobAttrIntArray(
    name: Text,
    array: Buffer<c_int>,
    capacity: c_int,
    length: Out,
    found: Out,
) -> Code {
    // SAFETY: `capacity` is the buffer's.
    with_client(|client| unsafe {
        output_numbers(client.job_attribute(name.read()?)?, array, capacity, length, found)
    })
}

#[unsafe(no_mangle)]
extern "C" fn PMI2_Nameserv_publish(service: Text, _hints: *const Info, port: Text) -> Code {
    with_client(|client| Ok(client.publish(service.read()?, port.read()?)?))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn PMI2_Nameserv_lookup(
    service: Text,
    _hints: *const Info,
    port: Buffer<u8>,
    capacity: c_int,
) -> Code {
    // SAFETY: `capacity` is the buffer's.
    with_client(|client| unsafe {
        port.fill_text(capacity, &client.lookup(service.read()?)?.ok_or(Code::Fail)?)
    })
}

#[unsafe(no_mangle)]
extern "C" fn PMI2_Nameserv_unpublish(service: Text, _hints: *const Info) -> Code {
    with_client(|client| Ok(client.unpublish(service.read()?)?))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn PMI2_Job_Spawn(
    count: c_int,
    commands: Array<Text>,
    argcs: Array<c_int>,
    argvs: Array<Array<Text>>,
    counts: Array<c_int>,
    info_sizes: Array<c_int>,
    infos: Array<Array<Info>>,
    preput_size: c_int,
    preput: Array<Option<&Info>>,
    job: Buffer<u8>,
    job_capacity: c_int,
    errors: Buffer<c_int>,
) -> Code {
    // SAFETY: each array and buffer is used with the length that the header gives it.
    with_client(|client| unsafe {
        let preput = preput.items(preput_size)?.iter().map(|info| info.ok_or(Code::InvalidArgument)?.pair());
        let mut spawn = Spawn { programs: Vec::new(), preput: preput.collect::<Result<_, _>>()? };
        for (index, (command, &processes)) in
            commands.items(count)?.iter().zip(counts.items(count)?).enumerate()
        {
            spawn.programs.push(Program {
                command: command.copy()?,
                arguments: argvs
                    .row(&argcs, count, index)?
                    .iter()
                    .map(Text::copy)
                    .collect::<Result<_, _>>()?,
                count: processes.try_into().map_err(|_| Code::InvalidArgument)?,
                info: infos
                    .row(&info_sizes, count, index)?
                    .iter()
                    .map(Info::pair)
                    .collect::<Result<_, _>>()?,
                environment: Vec::new(),
            });
        }
        let name = client.spawn(&spawn)?;
        errors.clear_errors(&spawn);
        if job_capacity > 0 { job.fill_text(job_capacity, &name.unwrap_or_default()) } else { Ok(()) }
    })
}
