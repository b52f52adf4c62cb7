//! `libpmi.so.0`. `pmi/include/pmi.h` documents each function, and what its caller must ensure.
#![allow(unsafe_code, non_snake_case)]

use std::ffi::c_int;

use obelia_pmi::wire::Version;
use obelia_pmi::{Barrier, Client, Members, Pair, Program, Spawn, fingerprint, limits};
use obelia_pmi_c_support::{
    self as support, Array, Buffer, Code, Out, Text, checked_pair, output, with_client,
};

/// `PMI_MAX_PORT_NAME`
const PORT_BYTES: c_int = 1024;

#[repr(C)]
struct KeyValue {
    key: Text,
    value: Text,
}

#[unsafe(no_mangle)]
extern "C" fn PMI_Init(spawned: Out) -> Code {
    support::initialize(Version::One, |client| output(spawned, client.identity().is_spawned))
}

#[unsafe(no_mangle)]
extern "C" fn PMI_Initialized(flag: Out) -> Code {
    output(flag, support::is_initialized()).err().unwrap_or(Code::Success)
}

#[unsafe(no_mangle)]
extern "C" fn PMI_Finalize() -> Code {
    support::finalize()
}

#[unsafe(no_mangle)]
extern "C" fn PMI_Abort(status: c_int, message: Text) -> Code {
    support::abort(status, message)
}

#[unsafe(no_mangle)]
extern "C" fn PMI_Get_rank(rank: Out) -> Code {
    with_client(|client| output(rank, client.identity().rank))
}

#[unsafe(no_mangle)]
extern "C" fn PMI_Get_size(size: Out) -> Code {
    with_client(|client| output(size, client.identity().size))
}

#[unsafe(no_mangle)]
extern "C" fn PMI_Get_appnum(appnum: Out) -> Code {
    with_client(|client| output(appnum, client.identity().appnum))
}

#[unsafe(no_mangle)]
extern "C" fn PMI_Get_universe_size(size: Out) -> Code {
    with_client(|client| output(size, client.universe_size()?.map_or(-1, i64::from)))
}

/// The ranks on our node. Without a process mapping we know only of ourselves.
fn clique(client: &mut Client) -> Result<Vec<c_int>, Code> {
    let me = client.identity().rank;
    let ranks = client.node_map()?.map_or(vec![me], |nodes| nodes.ranks_on(nodes.node_of(me)));
    Ok(ranks.into_iter().map(u32::cast_signed).collect())
}

#[unsafe(no_mangle)]
extern "C" fn PMI_Get_clique_size(size: Out) -> Code {
    with_client(|client| output(size, clique(client)?.len()))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn PMI_Get_clique_ranks(ranks: Buffer<c_int>, length: c_int) -> Code {
    // SAFETY: `length` is the buffer's.
    with_client(|client| unsafe { ranks.fill(length, &clique(client)?) })
}

#[unsafe(no_mangle)]
extern "C" fn PMI_Barrier() -> Code {
    with_client(|client| Ok(client.fence()?))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn PMI_Barrier_group(ranks: Array<u32>, count: c_int, tag: Text) -> Code {
    with_client(|client| {
        let members = match ranks.address() {
            0 => Members::World,
            1 => return Ok(()),
            2 => Members::Node,
            // SAFETY: `count` is the array's.
            _ => Members::of(unsafe { ranks.items(count) }?.to_vec()),
        };
        if !members.admit(client.identity().rank, client.identity().size) {
            return Err(Code::InvalidArgument);
        }
        let tag = tag.read().map_or(0, |tag| (fingerprint(tag) >> 33) as u32);
        Ok(client.fence_group(&Barrier { members, tag })?)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn PMI_KVS_Get_my_name(name: Buffer<u8>, length: c_int) -> Code {
    // SAFETY: `length` is the buffer's.
    with_client(|client| unsafe { name.fill_text(length, &client.identity().job) })
}

#[unsafe(no_mangle)]
extern "C" fn PMI_KVS_Get_name_length_max(length: Out) -> Code {
    with_client(|_| output(length, limits::JOB_NAME))
}

#[unsafe(no_mangle)]
extern "C" fn PMI_KVS_Get_key_length_max(length: Out) -> Code {
    with_client(|client| output(length, client.identity().max_key))
}

#[unsafe(no_mangle)]
extern "C" fn PMI_KVS_Get_value_length_max(length: Out) -> Code {
    with_client(|client| output(length, client.identity().max_value))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn PMI_Get_id(id: Buffer<u8>, length: c_int) -> Code {
    // SAFETY: this is an older name of the same function.
    unsafe { PMI_KVS_Get_my_name(id, length) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn PMI_Get_kvs_domain_id(id: Buffer<u8>, length: c_int) -> Code {
    // SAFETY: this is an older name of the same function.
    unsafe { PMI_KVS_Get_my_name(id, length) }
}

#[unsafe(no_mangle)]
extern "C" fn PMI_Get_id_length_max(length: Out) -> Code {
    PMI_KVS_Get_name_length_max(length)
}

#[unsafe(no_mangle)]
extern "C" fn PMI_KVS_Put(_space: Text, key: Text, value: Text) -> Code {
    with_client(|client| {
        let (key, value) = checked_pair(client, &key, &value)?;
        Ok(client.put(key, value)?)
    })
}

/// Every put has been sent already.
#[unsafe(no_mangle)]
extern "C" fn PMI_KVS_Commit(_space: Text) -> Code {
    with_client(|_| Ok(()))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn PMI_KVS_Get(space: Text, key: Text, value: Buffer<u8>, length: c_int) -> Code {
    with_client(|client| {
        let found = client.get_from(space.read()?, key.read()?)?.ok_or(Code::Fail)?;
        // SAFETY: `length` is the buffer's.
        unsafe { value.fill_text(length, &found) }
    })
}

#[unsafe(no_mangle)]
extern "C" fn PMI_Publish_name(service: Text, port: Text) -> Code {
    with_client(|client| Ok(client.publish(service.read()?, port.read()?)?))
}

#[unsafe(no_mangle)]
extern "C" fn PMI_Unpublish_name(service: Text) -> Code {
    with_client(|client| Ok(client.unpublish(service.read()?)?))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn PMI_Lookup_name(service: Text, port: Buffer<u8>) -> Code {
    with_client(|client| {
        let found = client.lookup(service.read()?)?.ok_or(Code::Fail)?;
        // SAFETY: the header asks for a buffer of this size.
        unsafe { port.fill_text(PORT_BYTES, &found) }
    })
}

fn pairs(items: &[KeyValue]) -> Result<Vec<Pair>, Code> {
    items.iter().map(|item| Ok((item.key.copy()?, item.value.copy()?))).collect()
}

#[unsafe(no_mangle)]
unsafe extern "C" fn PMI_Spawn_multiple(
    count: c_int,
    commands: Array<Text>,
    argvs: Array<Array<Text>>,
    counts: Array<c_int>,
    info_sizes: Array<c_int>,
    infos: Array<Array<KeyValue>>,
    preput_size: c_int,
    preput: Array<KeyValue>,
    errors: Buffer<c_int>,
) -> Code {
    // SAFETY: each array is read with the length that the header gives it.
    with_client(|client| unsafe {
        let mut spawn = Spawn { programs: Vec::new(), preput: pairs(preput.items(preput_size)?)? };
        for (index, (command, &processes)) in
            commands.items(count)?.iter().zip(counts.items(count)?).enumerate()
        {
            spawn.programs.push(Program {
                command: command.copy()?,
                arguments: argvs.items(count)?.get(index).map_or(Ok(Vec::new()), |argv| argv.until_null())?,
                count: processes.try_into().map_err(|_| Code::InvalidArgument)?,
                info: pairs(infos.row(&info_sizes, count, index)?)?,
                environment: Vec::new(),
            });
        }
        client.spawn(&spawn)?;
        errors.clear_errors(&spawn);
        Ok(())
    })
}
