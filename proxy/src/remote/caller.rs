//! The side of a proxy that connects back to the one that started it.

use std::{
    io::{self, Read, Write},
    net::{SocketAddr, TcpStream, ToSocketAddrs},
    sync::mpsc,
    thread,
    time::Duration,
};

use crate::control::handshake::{self, Secret, WORD};

/// How long one address is tried.
const TIMEOUT: Duration = Duration::from_secs(10);

/// The head start of each address over the next. The first one is nearly always right.
const STAGGER: Duration = Duration::from_millis(250);

/// Connects to whichever of `hosts` proves that it holds `secret`, as the proxy of the host `name`.
pub fn call(
    hosts: &[String],
    port: u16,
    attempts: u32,
    secret: &Secret,
    name: &str,
) -> io::Result<TcpStream> {
    let mut outcome = race(hosts, port, secret, name);
    for _ in 1..attempts {
        if outcome.is_err() {
            thread::sleep(STAGGER);
            outcome = race(hosts, port, secret, name);
        }
    }
    let hosts = hosts.join(" or ");
    outcome.map_err(|error| io::Error::other(format!("cannot connect back to {hosts}, port {port}: {error}")))
}

/// Connections are made side by side, as a wrong address may swallow packets, but proven one at a time, so
/// that the listener never admits one that we then drop.
fn race(hosts: &[String], port: u16, secret: &Secret, name: &str) -> io::Result<TcpStream> {
    let mut errors: Vec<io::Error> = Vec::new();
    let resolve =
        |host: &String| (host.as_str(), port).to_socket_addrs().map_err(|error| errors.push(error)).ok();
    let addresses: Vec<SocketAddr> = hosts.iter().filter_map(resolve).flatten().collect();
    let (sender, challenged) = mpsc::channel();
    let mut settle = |outcome: io::Result<(TcpStream, handshake::Word)>| {
        let proven = outcome.and_then(|(stream, challenge)| prove(stream, &challenge, secret, name));
        proven.map_err(|error| errors.push(error)).ok()
    };
    for address in addresses {
        let sender = sender.clone();
        thread::Builder::new().spawn(move || sender.send(connect(address)))?;
        if let Some(stream) = challenged.recv_timeout(STAGGER).ok().and_then(&mut settle) {
            return Ok(stream);
        }
    }
    drop(sender);
    let stream = challenged.iter().find_map(settle);
    stream.ok_or_else(|| errors.into_iter().next().unwrap_or(io::ErrorKind::AddrNotAvailable.into()))
}

fn connect(address: SocketAddr) -> io::Result<(TcpStream, handshake::Word)> {
    let mut stream = TcpStream::connect_timeout(&address, TIMEOUT)?;
    stream.set_nodelay(true)?;
    stream.set_read_timeout(Some(TIMEOUT))?;
    let mut challenge = [0; WORD];
    stream.read_exact(&mut challenge)?;
    Ok((stream, challenge))
}

fn prove(
    mut stream: TcpStream,
    challenge: &handshake::Word,
    secret: &Secret,
    name: &str,
) -> io::Result<TcpStream> {
    let claim = secret.claim(challenge, &handshake::nonce()?, name);
    stream.write_all(&claim)?;
    let mut proof = [0; WORD];
    match stream.read_exact(&mut proof).is_ok() && secret.trusts(challenge, &claim, &proof) {
        true => Ok(stream),
        false => Err(io::Error::other("whoever listens there does not share this proxy's secret")),
    }
}
