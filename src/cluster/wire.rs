//! Frames on a socket: a length in four bytes, little-endian, and then so many bytes.

use std::io::{self, Read, Write};

use super::connection::Connection;

pub(super) fn write_frame(mut stream: &Connection, bytes: &[u8]) -> io::Result<()> {
    let len = u32::try_from(bytes.len()).map_err(io::Error::other)?;
    stream.write_all(&[&len.to_le_bytes(), bytes].concat())
}

/// Fails for a frame of more than `limit` bytes.
pub(super) fn read_frame(mut stream: &Connection, limit: u32) -> io::Result<Vec<u8>> {
    let mut header = [0; 4];
    stream.read_exact(&mut header)?;
    let len = u32::from_le_bytes(header);
    if len > limit {
        return Err(io::ErrorKind::InvalidData.into());
    }
    let mut bytes = vec![0; len as usize];
    stream.read_exact(&mut bytes)?;
    Ok(bytes)
}
