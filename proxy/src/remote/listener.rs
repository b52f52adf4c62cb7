//! The port that proxies connect back to. It is open only while some are awaited, and admits only those that
//! [prove](crate::control::handshake) the secret.

use std::{
    collections::BTreeMap,
    env,
    ffi::OsString,
    fs::{self, File},
    io::{self, ErrorKind, Read, Write},
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener, TcpStream},
    os::{fd::AsRawFd, unix::fs::OpenOptionsExt},
    path::PathBuf,
};

use mio::{Interest, Registry, unix::SourceFd};
use nix::ifaddrs::{InterfaceAddress, getifaddrs};
use nix::net::if_::InterfaceFlags;
use socket2::{Domain, Socket, Type};

use crate::control::handshake::{self, CLAIM, Secret, Word};
use crate::description::Start;
use crate::source::Source;

/// Connections that may be unproven at once. The oldest makes way, so silent ones shut nobody out.
const UNPROVEN: usize = 512;

struct Caller {
    stream: TcpStream,
    challenge: Word,
    claim: Vec<u8>,
}

pub struct Listener {
    socket: TcpListener,
    pub secret: Secret,
    /// What a proxy needs to find us and its secret.
    pub arguments: Vec<OsString>,
    secret_file: Option<PathBuf>,
    callers: BTreeMap<usize, Caller>,
    calls: usize,
}

impl Listener {
    pub fn open(start: &Start, needs_file: bool, registry: &Registry) -> io::Result<Self> {
        let addresses = addresses(start.interface.as_deref())?;
        let socket = bind(start, &addresses)?;
        Source::Listener.watch(0, &socket, Interest::READABLE, registry)?;
        let names = start
            .local_name
            .clone()
            .unwrap_or_else(|| addresses.iter().map(IpAddr::to_string).collect::<Vec<_>>().join(","));
        let (port, attempts) = (socket.local_addr()?.port().to_string(), start.connect_attempts.to_string());
        let arguments =
            ["--call", &names, "--port", &port, "--attempts", &attempts].map(OsString::from).into();
        let secret = Secret::new()?;
        let mut listener =
            Self { socket, secret, arguments, secret_file: None, callers: BTreeMap::new(), calls: 0 };
        if needs_file {
            listener.write_secret()?;
        }
        Ok(listener)
    }

    /// Takes the waiting connections and challenges each.
    pub fn accept(&mut self, registry: &Registry) {
        loop {
            match self.socket.accept() {
                // One that fails here is dropped, and calls again if it is a proxy.
                Ok((stream, _)) => drop(self.challenge(stream, registry)),
                Err(error) if error.kind() == ErrorKind::ConnectionAborted => {}
                Err(_) => return,
            }
        }
    }

    /// Reads from a caller. Once it has proven itself, returns the name that it gave and its connection.
    pub fn hear(&mut self, call: usize, registry: &Registry) -> Option<(String, TcpStream)> {
        let mut caller = self.callers.remove(&call)?;
        let outcome =
            (&caller.stream).take((CLAIM - caller.claim.len()) as u64).read_to_end(&mut caller.claim);
        if outcome.is_err_and(|error| error.kind() == ErrorKind::WouldBlock) {
            self.callers.insert(call, caller);
            return None;
        }
        let (name, proof) = self.secret.admit(&caller.challenge, caller.claim.as_slice().try_into().ok()?)?;
        caller.stream.write_all(&proof).ok()?;
        registry.deregister(&mut SourceFd(&caller.stream.as_raw_fd())).ok()?;
        Some((name, caller.stream))
    }

    fn challenge(&mut self, mut stream: TcpStream, registry: &Registry) -> io::Result<()> {
        let challenge = handshake::nonce()?;
        stream.set_nonblocking(true)?;
        stream.set_nodelay(true)?;
        stream.write_all(&challenge)?;
        self.calls += 1;
        Source::Caller.watch(self.calls, &stream, Interest::READABLE, registry)?;
        self.callers.insert(self.calls, Caller { stream, challenge, claim: Vec::new() });
        if self.callers.len() > UNPROVEN {
            self.callers.pop_first();
        }
        Ok(())
    }

    /// The home directory is the one that every node of a cluster is likely to share.
    fn write_secret(&mut self) -> io::Result<()> {
        let name = format!(".obelia-secret-{}", hex::encode(&handshake::nonce()?[..8]));
        let path = env::home_dir().unwrap_or_else(env::temp_dir).join(name);
        let named = |error: io::Error| io::Error::other(format!("cannot write {}: {error}", path.display()));
        let mut file = File::options().write(true).create_new(true).mode(0o600).open(&path).map_err(named)?;
        self.arguments.extend(["--secret-file".into(), path.clone().into()]);
        self.secret_file = Some(path.clone());
        file.write_all(self.secret.to_hex().as_bytes()).map_err(named)
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        // A secret that stays behind opens nothing any more.
        let _ = self.secret_file.as_ref().map(fs::remove_file);
    }
}

/// The addresses of `interface`, or of all that are up. A caller tries them all, and the handshake tells it
/// which leads to us: an address such as docker0's may also be its own.
fn addresses(interface: Option<&str>) -> io::Result<Vec<IpAddr>> {
    let is_wanted = |each: &InterfaceAddress| {
        each.flags.contains(InterfaceFlags::IFF_UP)
            && interface.is_none_or(|name| name == each.interface_name)
    };
    let routable = |each: InterfaceAddress| {
        let address = each.address?;
        let v6 = address.as_sockaddr_in6().map(|v6| v6.ip()).filter(|ip| !ip.is_unicast_link_local());
        v6.map(IpAddr::V6).or(address.as_sockaddr_in().map(|v4| v4.ip().into()))
    };
    let mut found: Vec<IpAddr> = getifaddrs()?.filter(is_wanted).filter_map(routable).collect();
    found.sort_by_key(IpAddr::is_loopback);
    match found.is_empty() {
        true => Err(io::Error::other(format!("the interface {} has no address", interface.unwrap_or("lo")))),
        false => Ok(found),
    }
}

fn bind(start: &Start, addresses: &[IpAddr]) -> io::Result<TcpListener> {
    let address = match (&start.interface, addresses.iter().any(IpAddr::is_ipv6)) {
        (Some(_), _) => addresses[0],
        (None, true) => Ipv6Addr::UNSPECIFIED.into(),
        (None, false) => Ipv4Addr::UNSPECIFIED.into(),
    };
    let ports = start.ports.clone().unwrap_or(0..=0);
    for port in ports.clone() {
        match listen(SocketAddr::new(address, port)) {
            Err(error) if error.kind() == ErrorKind::AddrInUse => {}
            outcome => return outcome,
        }
    }
    Err(io::Error::other(format!("no port from {} to {} is free", ports.start(), ports.end())))
}

fn listen(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = Socket::new(Domain::for_address(address), Type::STREAM, None)?;
    if address.is_ipv6() {
        socket.set_only_v6(false)?;
    }
    socket.set_reuse_address(true)?;
    socket.set_nonblocking(true)?;
    socket.bind(&address.into())?;
    socket.listen(libc::SOMAXCONN)?;
    Ok(socket.into())
}
