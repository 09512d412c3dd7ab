//! Columns that slide: rows enter at the back, leave at the front, and stay contiguous.

use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// Equally long columns in one allocation, which grows and shrinks with them.
///
/// A ring would split each column in two and make sums depend on where the split fell. Here
/// the rows move to the front when they reach the end. At least a 128th of the space is
/// free after a move, so that it costs O(1) for each row.
#[derive(Clone, Debug)]
pub(crate) struct SlidingColumns<T> {
    cells: Vec<T>,
    /// The number of columns.
    width: usize,
    /// The cells reserved for each column.
    stride: usize,
    /// The first row's offset within each column's cells.
    start: usize,
    len: usize,
}

impl<T: Copy + Default> SlidingColumns<T> {
    pub(crate) fn new(width: usize) -> Self {
        Self { cells: Vec::new(), width, stride: 0, start: 0, len: 0 }
    }

    /// These `columns`, each of which has `len` cells.
    pub(crate) fn of(columns: &[&[T]], len: usize) -> Self {
        assert!(columns.iter().all(|column| column.len() == len), "columns are equally long");
        Self { cells: columns.concat(), width: columns.len(), stride: len, start: 0, len }
    }

    /// The same rows, with each cell converted.
    #[cold]
    pub(super) fn map<U>(&self, convert: impl Fn(T) -> U) -> SlidingColumns<U> {
        let Self { width, stride, start, len, .. } = *self;
        SlidingColumns { cells: self.cells.iter().copied().map(convert).collect(), width, stride, start, len }
    }

    pub(crate) fn len(&self) -> usize {
        self.len
    }

    pub(crate) fn width(&self) -> usize {
        self.width
    }

    #[inline]
    pub(crate) fn column(&self, column: usize) -> &[T] {
        &self.cells[column * self.stride + self.start..][..self.len]
    }

    #[inline]
    pub(crate) fn column_mut(&mut self, column: usize) -> &mut [T] {
        &mut self.cells[column * self.stride + self.start..][..self.len]
    }

    /// Inserts a row before the one at `index`, from a cell for each column.
    #[inline(always)]
    pub(crate) fn insert(&mut self, index: usize, row: impl IntoIterator<Item = T>) {
        if self.start + self.len == self.stride {
            self.make_room();
        }
        let mut at = self.start + self.len;
        for cell in row.into_iter().take(self.width) {
            self.cells[at] = cell;
            at += self.stride;
        }
        self.len += 1;
        if index + 1 != self.len {
            self.rotate(index, <[T]>::rotate_right);
        }
    }

    /// Turns each column's cells from `index` on by one place.
    #[cold]
    fn rotate(&mut self, index: usize, turn: fn(&mut [T], usize)) {
        for column in 0..self.width {
            turn(&mut self.column_mut(column)[index..], 1);
        }
    }

    #[inline(always)]
    pub(crate) fn row(&self, index: usize) -> impl Iterator<Item = T> {
        assert!(index < self.len, "there is no such row");
        (0..self.width).map(move |column| self.cells[column * self.stride + self.start + index])
    }

    #[inline]
    pub(crate) fn push(&mut self, row: impl IntoIterator<Item = T>) {
        self.insert(self.len, row);
    }

    #[inline]
    pub(crate) fn remove(&mut self, index: usize) {
        if index == 0 {
            self.start += 1;
        } else {
            self.rotate(index, <[T]>::rotate_left);
        }
        self.len -= 1;
    }

    pub(crate) fn clear(&mut self) {
        self.start = 0;
        self.len = 0;
    }

    /// Moves the rows to the front, in a new allocation if the present one is too tight or too loose.
    #[cold]
    fn make_room(&mut self) {
        // Columns that have lost no rows are growing, and need more space ahead than those that slide.
        // Short ones belong to the largest fleets, and are the cheapest to move.
        let spare = 2 + match self.len {
            len if self.start == 0 => len / 4,
            len @ ..512 => len / 16,
            len => (len / 64).max(96),
        };
        if (self.len + spare / 2..=self.len + spare + spare / 4 + 8).contains(&self.stride) {
            for offset in (0..self.width).map(|column| column * self.stride) {
                self.cells.copy_within(offset + self.start..offset + self.start + self.len, offset);
            }
        } else {
            let stride = self.len + spare;
            let mut cells = vec![T::default(); stride * self.width];
            for (column, space) in cells.chunks_exact_mut(stride).enumerate() {
                space[..self.len].copy_from_slice(self.column(column));
            }
            self.cells = cells;
            self.stride = stride;
        }
        self.start = 0;
    }
}

/// Saved as a list of columns, without the free space.
impl<T: Copy + Default + Serialize> Serialize for SlidingColumns<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq((0..self.width).map(|column| self.column(column)))
    }
}

impl<'de, T: Copy + Deserialize<'de>> Deserialize<'de> for SlidingColumns<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let columns = Vec::<Vec<T>>::deserialize(deserializer)?;
        let len = columns.first().map_or(0, Vec::len);
        if columns.iter().any(|column| column.len() != len) {
            return Err(serde::de::Error::custom("a table's columns differ in length"));
        }
        Ok(Self { cells: columns.concat(), width: columns.len(), stride: len, start: 0, len })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(crate::numerics::seeded())]
        #[test]
        fn behaves_like_a_vector_of_rows(steps in prop::collection::vec((0..5u8, any::<usize>()), 0..400)) {
            let (mut table, mut plain) = (SlidingColumns::new(2), Vec::new());
            for (step, pick) in steps {
                if step < 3 || plain.is_empty() {
                    let index = if step == 0 { pick % (plain.len() + 1) } else { plain.len() };
                    table.insert(index, [pick, !pick]);
                    plain.insert(index, pick);
                } else {
                    let index = if step == 3 { pick % plain.len() } else { 0 };
                    table.remove(index);
                    plain.remove(index);
                }
                prop_assert_eq!(table.column(0), &plain[..]);
                prop_assert!(table.column(1).iter().zip(&plain).all(|(a, b)| *a == !b));
            }
        }
    }
}
