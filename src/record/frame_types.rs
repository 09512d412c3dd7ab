//! The types of keys and times in frames, which results keep as their input had them.

use arrow_schema::{DataType, TimeUnit};

/// The types that the first frame had for its key and its time, if each is one column.
#[derive(Clone, Debug, Default)]
pub(crate) struct FrameTypes {
    pub(crate) key: Option<DataType>,
    pub(crate) time: Option<DataType>,
}

pub(crate) fn unit_nanos(unit: TimeUnit) -> i64 {
    match unit {
        TimeUnit::Second => 1_000_000_000,
        TimeUnit::Millisecond => 1_000_000,
        TimeUnit::Microsecond => 1_000,
        TimeUnit::Nanosecond => 1,
    }
}
