//! Which keys a person's search finds.

use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

use crate::engine::KeyView;

/// The words of a search, without case or accents.
pub(super) struct Words {
    whole: String,
    words: Vec<String>,
    /// A buffer for a key's name and tags.
    text: String,
}

fn fold(text: &str, folded: &mut String) {
    if text.is_ascii() {
        folded.extend(text.chars().map(|letter| letter.to_ascii_lowercase()));
    } else {
        folded.extend(text.nfkd().filter(|&letter| !is_combining_mark(letter)).flat_map(char::to_lowercase));
    }
}

impl Words {
    pub(super) fn new(search: &str) -> Self {
        let mut whole = String::new();
        fold(search.trim(), &mut whole);
        let mut words = Vec::from_iter(whole.split_whitespace().map(str::to_owned));
        words.sort();
        words.dedup();
        Self { whole, words, text: String::new() }
    }

    /// `None` unless each word is in the key's name or in a tag's name or value. Otherwise, whether they are the whole name.
    pub(super) fn find_in(&mut self, key: &KeyView<'_>) -> Option<bool> {
        if self.words.is_empty() {
            return Some(false);
        }
        self.text.clear();
        fold(key.name, &mut self.text);
        let is_whole_name = self.text == self.whole;
        let tags = key.operator.schema().tags.iter().zip(key.tags().iter());
        for (name, value) in tags.filter(|(_, value)| !value.is_empty()) {
            for part in [" ", name, " ", value] {
                fold(part, &mut self.text);
            }
        }
        self.words.iter().all(|word| self.text.contains(word)).then_some(is_whole_name)
    }
}
