//! A proxy's first words. They show where the chatter of a login shell ends, and which version speaks.

use bytes::{Buf, BytesMut};
use memchr::{memchr, memmem};

const MARK: &[u8] = b"\0obelia-proxy ";
const VERSION: &str = env!("CARGO_PKG_VERSION");

/// What a login may print before the proxy gets a word in.
const CHATTER_LIMIT: usize = 4 << 20;

/// The other end is no proxy that we can work with.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum GreetingError {
    /// Its messages may mean something else than ours.
    #[error(
        "its proxy is of Obelia {0:.40}, and mpiexec of Obelia {VERSION}; install one version on all hosts"
    )]
    Version(String),
    /// Whatever runs there does not stop talking.
    #[error("the login printed more than {CHATTER_LIMIT} bytes and started no proxy")]
    Chatter,
}

/// What a proxy writes before its first frame.
pub fn ours() -> Vec<u8> {
    [MARK, VERSION.as_bytes(), b"\n"].concat()
}

/// Drops everything up to the end of the greeting from `input`. Returns false if that has yet to come.
pub fn skip(input: &mut BytesMut) -> Result<bool, GreetingError> {
    let start = memmem::find(input, MARK).map(|mark| mark + MARK.len());
    let Some(version) = start.and_then(|start| Some(start..start + memchr(b'\n', &input[start..])?)) else {
        return if input.len() > CHATTER_LIMIT { Err(GreetingError::Chatter) } else { Ok(false) };
    };
    let theirs = String::from_utf8_lossy(&input[version.clone()]);
    if theirs != VERSION {
        return Err(GreetingError::Version(theirs.escape_debug().to_string()));
    }
    input.advance(version.end + 1);
    Ok(true)
}
