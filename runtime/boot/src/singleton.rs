//! A process that no launcher started. It is rank 0 of 1, and starts `mpiexec` as its helper only when it
//! first spawns or uses the name service.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::io;
use std::os::fd::AsFd;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use nix::poll::{PollFd, PollFlags, poll};
use nix::sys::socket::{getsockopt, sockopt::PeerCredentials};
use obelia_pmi::wire::Version;
use obelia_pmi::{Client, ClientError, NodeMap, Spawn};

use crate::launcher::{Launcher, Place};
use crate::{BootError, process};

/// How often we look whether `mpiexec` has failed instead of calling.
const PATIENCE_MS: u8 = 50;

#[derive(Default)]
pub struct Singleton {
    values: HashMap<String, Vec<u8>>,
    helper: Option<Helper>,
}

struct Helper {
    mpiexec: Child,
    client: Client,
}

impl Singleton {
    fn client(&mut self) -> Result<&mut Client, BootError> {
        let helper = match &mut self.helper {
            Some(helper) => helper,
            vacant => vacant.insert(Helper::start()?),
        };
        Ok(&mut helper.client)
    }
}

impl Launcher for Singleton {
    fn place(&mut self) -> Result<Place, BootError> {
        Ok(Place {
            rank: 0,
            size: 1,
            job: random(),
            appnum: None,
            universe_size: None,
            is_spawned: false,
            is_singleton: true,
        })
    }

    fn node_map(&mut self) -> Result<Option<NodeMap>, BootError> {
        Ok(Some(NodeMap::single_node(1)))
    }

    fn put(&mut self, key: &str, value: &[u8]) -> Result<(), BootError> {
        self.values.insert(key.to_owned(), value.to_vec());
        Ok(())
    }

    fn fence(&mut self) -> Result<(), BootError> {
        Ok(())
    }

    fn get(&mut self, _owner: u32, key: &str) -> Result<Option<Vec<u8>>, BootError> {
        Ok(self.values.get(key).cloned())
    }

    fn launcher_value(&mut self, _key: &str) -> Result<Option<String>, BootError> {
        Ok(None)
    }

    fn spawn(&mut self, spawn: &Spawn) -> Result<(), BootError> {
        Launcher::spawn(self.client()?, spawn)
    }

    fn publish(&mut self, service: &str, port: &str) -> Result<(), BootError> {
        Ok(self.client()?.publish(service, port)?)
    }

    fn lookup(&mut self, service: &str) -> Result<Option<String>, BootError> {
        Ok(self.client()?.lookup(service)?)
    }

    fn unpublish(&mut self, service: &str) -> Result<(), BootError> {
        Ok(self.client()?.unpublish(service)?)
    }

    fn abort(&mut self, code: i32, message: &str) -> Result<(), BootError> {
        self.helper.take().map_or(Ok(()), |helper| helper.dismiss(|client| client.abort(code, message)))
    }

    fn finalize(&mut self) -> Result<(), BootError> {
        self.helper.take().map_or(Ok(()), |helper| helper.dismiss(Client::finalize))
    }

    fn shows_abort_messages(&self) -> bool {
        self.helper.is_some()
    }
}

impl Helper {
    /// Waits for the jobs that we spawned, as `mpiexec` would, so that none outlives the command.
    fn dismiss(
        mut self,
        farewell: impl FnOnce(&mut Client) -> Result<(), ClientError>,
    ) -> Result<(), BootError> {
        farewell(&mut self.client)?;
        drop(self.client);
        // The program may have reaped it already.
        let _ = self.mpiexec.wait();
        Ok(())
    }

    fn start() -> Result<Self, BootError> {
        let installed =
            process::library_path().and_then(|path| Some(path.parent()?.parent()?.join("bin/mpiexec")));
        let program = installed.filter(|path| path.exists()).unwrap_or_else(|| PathBuf::from("mpiexec"));
        let (mpiexec, socket) =
            await_call(&program).map_err(|source| BootError::NoMpiexec { program, source })?;
        Ok(Self { mpiexec, client: Client::start(socket.into(), Version::One, 0, 1)? })
    }
}

/// The arguments are those that MPICH passes, with the name of an abstract socket in place of a TCP port.
fn await_call(program: &Path) -> io::Result<(Child, UnixStream)> {
    let name = format!("obelia-singleton-{:016x}", random());
    let listener = UnixListener::bind_addr(&SocketAddr::from_abstract_name(&name)?)?;
    let mut mpiexec = Command::new(program)
        .args(["-pmi_args", &name, "default_interface", "default_key", &std::process::id().to_string()])
        .stdin(Stdio::null())
        .spawn()?;
    loop {
        if let Some(status) = mpiexec.try_wait()? {
            return Err(io::Error::other(format!("it ended with {status}")));
        }
        if poll(&mut [PollFd::new(listener.as_fd(), PollFlags::POLLIN)], PATIENCE_MS) == Ok(1) {
            let (socket, _) = listener.accept()?;
            if getsockopt(&socket, PeerCredentials)?.uid() == nix::unistd::geteuid().as_raw() {
                return Ok((mpiexec, socket));
            }
        }
    }
}

fn random() -> u64 {
    RandomState::new().hash_one(std::process::id())
}
