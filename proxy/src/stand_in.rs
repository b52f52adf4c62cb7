//! Stands in for a singleton: a program that was started without `mpiexec`, and has started one in order to
//! spawn. It runs as that job's only rank and passes PMI through, so the rest of the proxy need not know.

use std::{
    io,
    net::{Ipv4Addr, TcpStream},
    os::{
        fd::OwnedFd,
        linux::net::SocketAddrExt,
        unix::net::{SocketAddr, UnixStream},
    },
    thread,
    time::Duration,
};

use nix::{
    sys::signal::{SigSet, Signal, kill},
    unistd::Pid,
};
use obelia_pmi::{
    Client, ClientError, Link,
    wire::{Message, Version},
};

/// How long a singleton that is leaving anyway, as after `MPI_Abort`, has to do so with its own status.
const HEAD_START: Duration = Duration::from_millis(300);

/// Serves the process `pid` until it hangs up. It waits at `address`: a TCP port on loopback if it is built
/// on MPICH, and an abstract socket if on Obelia.
pub fn run(address: &str, pid: Pid) -> Result<(), ClientError> {
    pass_on_termination(pid)?;
    let client = Client::from_environment(Version::One)?.ok_or(ClientError::BadVariable("PMI_FD"))?;
    let singleton = match address.parse() {
        Ok(port) => greet_mpich(port, &client.identity().job)?,
        Err(_) => UnixStream::connect_addr(&SocketAddr::from_abstract_name(address)?)?,
    };
    let launcher = client.into_socket();
    let (mut replies, mut to_singleton) = (launcher.try_clone()?, singleton.try_clone()?);
    thread::spawn(move || io::copy(&mut replies, &mut to_singleton));
    // However it hangs up, the proxy judges by whether it finalized.
    let _ = io::copy(&mut &singleton, &mut &launcher);
    Ok(())
}

fn greet_mpich(port: u16, job: &str) -> Result<UnixStream, ClientError> {
    let stream = TcpStream::connect((Ipv4Addr::LOCALHOST, port))?;
    let mut link = Link::from(UnixStream::from(OwnedFd::from(stream)));
    link.call(Version::One, &Message::new("singinit").with("authtype", "none"))?;
    let terms =
        Message::new("singinit_info").with("versionok", "yes").with("stdio", "no").with("kvsname", job);
    link.send(Version::One, &[terms])?;
    Ok(link.into_socket())
}

/// When the job is ended, as after the death of a spawned rank, the singleton must not be left waiting.
fn pass_on_termination(pid: Pid) -> io::Result<()> {
    let termination = SigSet::from(Signal::SIGTERM);
    termination.thread_block()?;
    thread::spawn(move || {
        termination.wait()?;
        thread::sleep(HEAD_START);
        kill(pid, Signal::SIGTERM)
    });
    Ok(())
}
