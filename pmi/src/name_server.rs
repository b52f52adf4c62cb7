//! A client of `hydra_nameserver`, which keeps names for launchers that share no files.
//!
//! A request is a count and that many strings, and a reply is one string. A string is a length that counts
//! its NUL, then its bytes. Numbers have 32 bits, in the machine's own byte order.

use std::io::{self, Read, Write};
use std::net::{TcpStream, ToSocketAddrs};
use std::time::Duration;

use crate::{Answer, Names, limits};

const DEFAULT_PORT: u16 = 6392;

/// The launcher attends to nothing else meanwhile, so this is well short of the time that loses a node.
const PATIENCE: Duration = Duration::from_secs(3);

/// The name server at `host` or `host:port`.
#[derive(Debug)]
pub struct NameServer(pub String);

impl Names for NameServer {
    fn publish(&mut self, service: &str, port: &str) -> Answer {
        self.ask(&["PUBLISH", service, port], |reply| match reply {
            "SUCCESS" => Answer::Done,
            _ => Answer::Failed(format!("'{service}' is already published")),
        })
    }

    fn lookup(&self, service: &str) -> Answer {
        self.ask(&["LOOKUP", service], |port| Some(port).filter(|port| !port.is_empty()).into())
    }

    fn unpublish(&mut self, service: &str) -> Answer {
        self.ask(
            &["UNPUBLISH", service],
            |reply| if reply == "SUCCESS" { Answer::Done } else { Answer::Missing },
        )
    }
}

impl NameServer {
    fn ask(&self, words: &[&str], interpret: impl FnOnce(&str) -> Answer) -> Answer {
        match self.exchange(words) {
            Ok(reply) => interpret(reply.trim_end_matches('\0')),
            Err(error) => Answer::Failed(format!("the name server {} did not answer: {error}", self.0)),
        }
    }

    fn exchange(&self, words: &[&str]) -> io::Result<String> {
        let mut request = (words.len() as u32).to_ne_bytes().to_vec();
        for word in words {
            request.extend((word.len() as u32 + 1).to_ne_bytes().into_iter().chain(word.bytes()).chain([0]));
        }
        let mut stream = self.connect()?;
        stream.set_read_timeout(Some(PATIENCE))?;
        stream.set_write_timeout(Some(PATIENCE))?;
        stream.write_all(&request)?;

        let mut length = [0; 4];
        stream.read_exact(&mut length)?;
        io::read_to_string(stream.take(u32::from_ne_bytes(length).min(limits::NAME as u32 + 1).into()))
    }

    fn connect(&self) -> io::Result<TcpStream> {
        let addresses =
            self.0.to_socket_addrs().or_else(|_| (self.0.as_str(), DEFAULT_PORT).to_socket_addrs())?;
        let mut failure = io::Error::from(io::ErrorKind::NotFound);
        for address in addresses {
            match TcpStream::connect_timeout(&address, PATIENCE) {
                Ok(stream) => return Ok(stream),
                Err(error) => failure = error,
            }
        }
        Err(failure)
    }
}
