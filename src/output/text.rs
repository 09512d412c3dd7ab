//! Users' text as a cell that stays text.

/// Appends a CSV cell. Unless `raw`, text that a spreadsheet would run gains a leading `'`.
pub(crate) fn write_csv(line: &mut Vec<u8>, text: &str, raw: bool) {
    let needs_apostrophe = !raw && is_formula(text);
    // A spreadsheet set to semicolons or tabs would start a new cell, and so a formula, at one.
    let needs_quotes = text.bytes().any(|byte| matches!(byte, b',' | b'"' | b'\n' | b'\r' | b';' | b'\t'));
    if needs_quotes {
        line.push(b'"');
    }
    if needs_apostrophe {
        line.push(b'\'');
    }
    if needs_quotes {
        // Each quote ends one piece and starts the next, which doubles it.
        let mut start = 0;
        for quote in memchr::memchr_iter(b'"', text.as_bytes()) {
            line.extend_from_slice(&text.as_bytes()[start..=quote]);
            start = quote;
        }
        line.extend_from_slice(&text.as_bytes()[start..]);
        line.push(b'"');
    } else {
        line.extend_from_slice(text.as_bytes());
    }
}

/// Whether a spreadsheet would run this text.
pub(crate) fn is_formula(text: &str) -> bool {
    text.trim_start_matches(' ').starts_with(['=', '+', '-', '@', '\t', '\r', '\n']) && !is_number(text)
}

fn is_number(text: &str) -> bool {
    text.parse::<f64>().is_ok_and(f64::is_finite)
}

/// Appends a JSON string.
pub(crate) fn write_json(line: &mut Vec<u8>, text: &str) {
    serde_json::to_writer(line, text).expect("writing to memory cannot fail");
}

/// Remembers where a cell was written, so that its text can be copied if the same value comes next.
#[derive(Clone, Copy)]
pub(super) struct CellCache<T>(Option<WrittenCell<T>>);

/// A value, and the place of its text in the buffer.
#[derive(Clone, Copy)]
struct WrittenCell<T> {
    value: T,
    start: usize,
    len: usize,
}

impl<T> Default for CellCache<T> {
    fn default() -> Self {
        Self(None)
    }
}

impl<T: PartialEq> CellCache<T> {
    /// Appends the text of `value`: a copy if it is the last value, or else what `write` gives. `text`
    /// must be the same buffer each time.
    #[inline(always)]
    pub(super) fn write(&mut self, text: &mut Vec<u8>, value: T, write: impl FnOnce(&mut Vec<u8>)) {
        /// A short cell is copied at this fixed length, which needs no call, and the excess is cut off.
        const FIXED_COPY_BYTES: usize = 32;
        let end = text.len();
        match self.0 {
            Some(WrittenCell { value: ref last, start, len }) if *last == value => {
                if len <= FIXED_COPY_BYTES && start + FIXED_COPY_BYTES <= end {
                    text.extend_from_within(start..start + FIXED_COPY_BYTES);
                    text.truncate(end + len);
                } else {
                    text.extend_from_within(start..start + len);
                }
            }
            _ => {
                write(text);
                self.0 = Some(WrittenCell { value, start: end, len: text.len() - end });
            }
        }
    }
}
