//! Info objects.

use std::{env, ffi::OsString};

use obelia_mpi::Runtime;
use parking_lot::Mutex;

use super::environment;
use crate::{argument::Text, prelude::*};

/// An info object that the program can change.
pub struct Hints(pub(super) Mutex<Info>);

object!(Hints, kind::Info, predefined: |info| (info == abi::INFO_ENV).then(|| Hints(Mutex::new(of_process()))));

impl Decode<Handle<kind::Info>> for Info {
    /// A copy, since the program may change or free the object once the call has returned.
    fn decode(info: Argument<Handle<kind::Info>>) -> Checked<Self> {
        Ok(info.decode::<Option<&Hints>>()?.map_or_else(Self::new, |hints| hints.0.lock().clone()))
    }
}

impl Encode<Handle<kind::Info>> for Info {
    fn encode(self) -> Result<Handle<kind::Info>> {
        Hints(Mutex::new(self)).encode()
    }
}

pub struct Key(String);

impl Decode<Text> for Key {
    fn decode(key: Argument<Text>) -> Checked<Self> {
        let text: String =
            key.decode().map_err(|_| Bad::new(key.name, Class::InfoKey, "is a null pointer"))?;
        match text.len() {
            0 => Err(Bad::new(key.name, Class::InfoKey, "is empty")),
            length if length >= abi::MAX_INFO_KEY as usize => {
                Err(Bad::new(key.name, Class::InfoKey, "does not fit in MPI_MAX_INFO_KEY bytes"))
            }
            _ => Ok(Self(text)),
        }
    }
}

/// How this process was started.
fn of_process() -> Info {
    let words: Vec<String> =
        env::args_os().map(|word: OsString| word.to_string_lossy().into_owned()).collect();
    describe(&words)
}

fn describe(command_line: &[String]) -> Info {
    let pairs: [(&str, Option<String>); 8] = [
        ("command", command_line.first().cloned()),
        ("argv", command_line.get(1..).map(|arguments| arguments.join(" "))),
        ("maxprocs", Runtime::get().map(|runtime| runtime.size().to_string())),
        ("host", environment::get_processor_name().ok().map(|(name, _)| name)),
        ("arch", Some(env::consts::ARCH.to_owned())),
        ("wdir", env::current_dir().ok().map(|folder| folder.display().to_string())),
        (
            "thread_level",
            environment::thread_level().map(|level| format!("MPI_THREAD_{level:?}").to_uppercase()),
        ),
        (Info::MEMORY_KINDS.0, Some(Info::MEMORY_KINDS.1.to_owned())),
    ];
    let fits = |value: &&str| (1..abi::MAX_INFO_VAL as usize).contains(&value.len());
    pairs.iter().filter_map(|(key, value)| Some((*key, value.as_deref().filter(fits)?))).collect()
}

pub fn info_create() -> Result<Info> {
    Ok(Info::new())
}

pub fn info_create_env(command_line: Vec<String>) -> Result<Info> {
    Ok(if command_line.is_empty() { of_process() } else { describe(&command_line) })
}

pub fn info_dup(info: &Hints) -> Result<Info> {
    Ok(info.0.lock().clone())
}

pub fn info_free(info: &mut Handle<kind::Info>) -> Result<()> {
    handle::release::<Hints>(info).map(drop)
}

pub fn info_set(info: &Hints, Key(key): Key, value: Option<String>) -> Result<()> {
    let Some(value) = value else { fail!(InfoValue, "argument value is a null pointer") };
    ensure!(
        value.len() <= abi::MAX_INFO_VAL as usize,
        InfoValue,
        "argument value is longer than MPI_MAX_INFO_VAL"
    );
    info.0.lock().set(&key, &value);
    Ok(())
}

pub fn info_delete(info: &Hints, Key(key): Key) -> Result<()> {
    ensure!(info.0.lock().remove(&key).is_some(), InfoNokey, "argument key ({key}) is not set");
    Ok(())
}

pub fn info_get_string(info: &Hints, Key(key): Key, capacity: InOut<usize>, value: OutText) -> Result<bool> {
    let info = info.0.lock();
    let Some(found) = info.get(&key) else { return Ok(false) };
    value.write(found, capacity.get()?)?;
    capacity.set(found.len() + 1)?;
    Ok(true)
}

pub fn info_get(info: &Hints, Key(key): Key, length: usize, value: OutText) -> Result<bool> {
    Ok(info.0.lock().get(&key).map(|found| value.write(found, length + 1)).transpose()?.is_some())
}

pub fn info_get_valuelen(info: &Hints, Key(key): Key) -> Result<(IfAny<usize>, bool)> {
    let length: Option<usize> = info.0.lock().get(&key).map(str::len);
    Ok((IfAny(length), length.is_some()))
}

pub fn info_get_nkeys(info: &Hints) -> Result<usize> {
    Ok(info.0.lock().iter().len())
}

pub fn info_get_nthkey(info: &Hints, n: usize) -> Result<String> {
    let info = info.0.lock();
    let Some((key, _)) = info.iter().nth(n) else {
        fail!(Arg, "argument n ({n}) is not below the number of keys, {}", info.iter().len())
    };
    Ok(key.to_owned())
}

/// The one kind of resource by which communicators can be split.
pub fn get_hw_resource_info() -> Result<Info> {
    Ok(obelia_mpi::hardware_resources())
}
