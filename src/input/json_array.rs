//! A JSON array of objects as JSON Lines, so that one reader serves both.
//!
//! Only brackets and strings are followed here. Whether an item is sound is for its line's parser
//! to say, so a bad item costs no other. A line number then counts items.

use std::io::{self, Read};

/// Whether `text` opens an array whose first item is an object.
pub(super) fn starts_array(text: &[u8]) -> bool {
    text.iter().filter(|byte| !byte.is_ascii_whitespace()).take(2).eq(b"[{")
}

pub(super) struct ArrayLines<R> {
    text: R,
    /// Brackets and braces that are open, the array's own included.
    depth: usize,
    in_string: bool,
    escaped: bool,
}

impl<R> ArrayLines<R> {
    pub(super) fn new(text: R) -> Self {
        Self { text, depth: 0, in_string: false, escaped: false }
    }

    /// The byte that takes the place of the next one. A line ends where an item does, and nowhere else.
    fn rewrite(&mut self, byte: u8) -> u8 {
        match byte {
            b'\n' | b'\r' => return b' ',
            _ if self.in_string => {
                self.in_string = self.escaped || byte != b'"';
                self.escaped = !self.escaped && byte == b'\\';
            }
            b'"' => self.in_string = true,
            b'[' if self.depth == 0 => {
                self.depth = 1;
                return b' ';
            }
            b'[' | b'{' => self.depth += 1,
            b',' if self.depth == 1 => return b'\n',
            b']' if self.depth == 1 => {
                self.depth = 0;
                return b'\n';
            }
            // A stray brace must not close the array.
            b']' | b'}' if self.depth > 1 => self.depth -= 1,
            _ => {}
        }
        byte
    }
}

impl<R: Read> Read for ArrayLines<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let len = self.text.read(buffer)?;
        for byte in &mut buffer[..len] {
            *byte = self.rewrite(*byte);
        }
        Ok(len)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stray_brace_costs_only_its_own_item() {
        let lines = io::read_to_string(ArrayLines::new(&br#"[{"x":1}},{"x":2},{"x":3}]"#[..])).unwrap();
        assert_eq!(lines, " {\"x\":1}}\n{\"x\":2}\n{\"x\":3}\n");
    }
}
