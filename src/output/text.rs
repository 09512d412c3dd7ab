//! Users' text as a cell that stays text.

/// Appends a CSV cell. Unless `raw`, text that a spreadsheet would run gains a leading `'`.
pub(crate) fn write_csv(line: &mut Vec<u8>, text: &str, raw: bool) {
    let formula = !raw
        && text.trim_start_matches(' ').starts_with(['=', '+', '-', '@', '\t', '\r', '\n'])
        && !is_number(text);
    // A spreadsheet set to semicolons or tabs would start a new cell, and so a formula, at one.
    let quoted = text.bytes().any(|byte| matches!(byte, b',' | b'"' | b'\n' | b'\r' | b';' | b'\t'));
    line.extend(quoted.then_some(b'"'));
    line.extend(formula.then_some(b'\''));
    if quoted {
        line.extend_from_slice(text.replace('"', "\"\"").as_bytes());
        line.push(b'"');
    } else {
        line.extend_from_slice(text.as_bytes());
    }
}

fn is_number(text: &str) -> bool {
    text.parse::<f64>().is_ok_and(f64::is_finite)
}

/// Appends a JSON string.
pub(crate) fn write_json(line: &mut Vec<u8>, text: &str) {
    serde_json::to_writer(line, text).expect("writing to memory cannot fail");
}

/// A cell that is likely to come again, and is then copied from where it was first written.
#[derive(Clone, Copy)]
pub(super) struct Repeat<T>(Option<(T, usize, usize)>);

impl<T> Default for Repeat<T> {
    fn default() -> Self {
        Self(None)
    }
}

impl<T: PartialEq> Repeat<T> {
    /// `text` must be the same buffer each time.
    #[inline(always)]
    pub(super) fn write(&mut self, text: &mut Vec<u8>, value: T, write: impl FnOnce(&mut Vec<u8>)) {
        /// A copy of a fixed length needs no call.
        const SHORT: usize = 32;
        let end = text.len();
        match self.0 {
            Some((ref known, start, len)) if *known == value && len <= SHORT && start + SHORT <= end => {
                text.extend_from_within(start..start + SHORT);
                text.truncate(end + len);
            }
            Some((ref known, start, len)) if *known == value => text.extend_from_within(start..start + len),
            _ => {
                write(text);
                self.0 = Some((value, end, text.len() - end));
            }
        }
    }
}
