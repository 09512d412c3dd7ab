//! Frames on a socket: a length in four bytes, little-endian, and then so many bytes.

use std::io::{self, Read, Write};
use std::net::TcpStream;

pub(super) fn write_frame(mut stream: &TcpStream, bytes: &[u8]) -> io::Result<()> {
    let len = u32::try_from(bytes.len()).map_err(io::Error::other)?;
    stream.write_all(&[&len.to_le_bytes(), bytes].concat())
}

pub(super) fn read_frame(mut stream: &TcpStream, limit: u32) -> io::Result<Vec<u8>> {
    let mut len = [0; 4];
    stream.read_exact(&mut len)?;
    let len = Some(u32::from_le_bytes(len)).filter(|&len| len <= limit).ok_or(io::ErrorKind::InvalidData)?;
    let mut bytes = vec![0; len as usize];
    stream.read_exact(&mut bytes).map(|()| bytes)
}
