//! Opens the one port on which a process is called.

use std::{
    env, io,
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr},
    ops::RangeInclusive,
};

use nix::sys::resource::{Resource, getrlimit, setrlimit};
use socket2::{Domain, Socket};

use super::kernel::{defer_accept, open_socket};
use crate::{Local, TransportError};

const PORT_RANGE: &str = "MPIEXEC_PORT_RANGE";

/// Listens on a port of the user's range, or on any. Returns the socket and the port.
pub fn listen(local: &Local, loopback_only: bool) -> Result<(Socket, u16), TransportError> {
    make_room_for(local.job_size);
    let text = env::var(PORT_RANGE).unwrap_or_default();
    let ports = parse_range(&text).ok_or_else(|| {
        TransportError::Refused(format!("{PORT_RANGE}={text}: expected LOW:HIGH, as in 50000:50100"))
    })?;
    // The ranks of a node start at different ports, so that few attempts collide.
    let count = ports.len();
    for port in ports.cycle().skip(local.name.rank as usize % count).take(count) {
        match listen_on(port, loopback_only) {
            Err(error) if error.kind() == io::ErrorKind::AddrInUse => {}
            other => return other.map_err(TransportError::cannot("listen for TCP connections")),
        }
    }
    Err(TransportError::Refused(format!("{PORT_RANGE}={text}: every port is in use; each rank needs one")))
}

fn parse_range(text: &str) -> Option<RangeInclusive<u16>> {
    if text.trim().is_empty() {
        return Some(0..=0);
    }
    let (low, high) = text.split_once([':', ',', '-'])?;
    Some(low.trim().parse().ok()?..=high.trim().parse().ok()?).filter(|ports| !ports.is_empty())
}

fn listen_on(port: u16, loopback_only: bool) -> io::Result<(Socket, u16)> {
    let (socket, ip): (Socket, IpAddr) = if loopback_only {
        (open_socket(Domain::IPV4)?, Ipv4Addr::LOCALHOST.into())
    } else if let Ok(socket) = open_socket(Domain::IPV6) {
        socket.set_only_v6(false)?;
        (socket, Ipv6Addr::UNSPECIFIED.into())
    } else {
        (open_socket(Domain::IPV4)?, Ipv4Addr::UNSPECIFIED.into())
    };
    socket.set_reuse_address(true)?;
    socket.bind(&SocketAddr::new(ip, port).into())?;
    defer_accept(&socket)?;
    socket.listen(i32::MAX)?;
    let port = socket.local_addr()?.as_socket().map_or(port, |address| address.port());
    Ok((socket, port))
}

/// Lifts the soft limit on descriptors if a call from every rank would not fit under it.
fn make_room_for(job_size: u32) {
    if let Ok((soft, hard)) = getrlimit(Resource::RLIMIT_NOFILE)
        && soft < 4 * u64::from(job_size)
    {
        // A refusal matters only if the descriptors do run out, and is reported then.
        let _ = setrlimit(Resource::RLIMIT_NOFILE, hard, hard);
    }
}

#[cfg(test)]
mod tests {
    use super::parse_range;

    #[test]
    fn port_ranges_are_read_or_refused() {
        assert_eq!(parse_range(""), Some(0..=0));
        assert_eq!(parse_range(" 5000 : 5010 "), Some(5000..=5010));
        for bad in ["5000", "9:8", "1:70000", "a:b"] {
            assert_eq!(parse_range(bad), None, "{bad}");
        }
    }
}
