//! A record's cells of text, in one string.

/// One cell for each of [`Schema::texts`](crate::Schema::texts). A cell that is lacking is empty.
///
/// ```
/// use kernelflow_operators::Texts;
///
/// let joined = Texts::join(["idle", "north"]);
/// let texts = Texts::new(&joined);
/// assert_eq!([texts.get(0), texts.get(1), texts.get(2)], ["idle", "north", ""]);
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Texts<'a>(&'a str);

impl<'a> Texts<'a> {
    /// What follows each cell, and so what no cell may hold.
    #[doc(hidden)]
    pub const END: char = '\0';

    /// The cells in a string that [`join`](Self::join) has made.
    #[inline]
    pub fn new(joined: &'a str) -> Self {
        Self(joined)
    }

    /// The string that [`new`](Self::new) takes. No cell may hold a NUL.
    pub fn join(cells: impl IntoIterator<Item: AsRef<str>>) -> String {
        let mut joined = String::new();
        for cell in cells {
            joined.push_str(cell.as_ref());
            joined.push(Self::END);
        }
        joined
    }

    /// The number that stands for a cell in a [point](crate::Points): 52 bits of its hash, or 0 if
    /// it is empty.
    pub fn code(cell: &str) -> f64 {
        if cell.is_empty() { 0.0 } else { ((xxhash_rust::xxh3::xxh3_64(cell.as_bytes()) >> 12) + 1) as f64 }
    }

    /// The string that holds all the cells.
    #[inline]
    #[doc(hidden)]
    pub fn joined(self) -> &'a str {
        self.0
    }

    /// Whether there is no cell, not even an empty one.
    #[inline]
    pub fn is_empty(self) -> bool {
        self.0.is_empty()
    }

    /// The cells, in order.
    pub fn iter(self) -> impl Iterator<Item = &'a str> + Clone {
        self.0.split_terminator(Self::END)
    }

    /// One cell.
    pub fn get(self, column: usize) -> &'a str {
        self.iter().nth(column).unwrap_or_default()
    }

    /// The first `count` cells, and the rest.
    #[doc(hidden)]
    pub fn split_at(self, count: usize) -> (Self, Self) {
        let end = self.0.split_inclusive(Self::END).take(count).map(str::len).sum();
        let (first, rest) = self.0.split_at(end);
        (Self(first), Self(rest))
    }
}
