//! The Process Management Interface: codecs, server and client.
