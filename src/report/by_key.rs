//! What a report keeps for each key.

use indexmap::IndexMap;

/// A value for each key, in the order of the keys' first rows.
pub(super) type ByKey<T> = IndexMap<String, T, foldhash::fast::RandomState>;

/// The value of `key`, which `new` makes if there is none. Unlike `entry`, this copies the key only then.
pub(super) fn get_or_insert<'a, T>(map: &'a mut ByKey<T>, key: &str, new: impl FnOnce() -> T) -> &'a mut T {
    let index = match map.get_index_of(key) {
        Some(index) => index,
        None => map.insert_full(key.to_owned(), new()).0,
    };
    &mut map[index]
}
