//! Finds the places in an expression's text where Jinja would give another answer than arithmetic does.

use super::lists::{KEYWORDS, without_quoted_text};

fn is_in_word(letter: char) -> bool {
    letter.is_alphanumeric() || letter == '_' || letter == '.'
}

/// Whether an `expression` has a power such as `-x**2` or `2**3**2`. Jinja reads both from the left.
pub(super) fn has_ambiguous_power(expression: &str) -> bool {
    let code = without_quoted_text(expression);
    code.match_indices("**").any(|(at, _)| {
        let before = without_last_operand(code[..at].trim_end()).trim_end();
        before.ends_with("**")
            || before.strip_suffix('-').is_some_and(|rest| !ends_in_operand(rest.trim_end()))
    })
}

/// The `code` before the name, number, call or brackets that it ends in.
fn without_last_operand(code: &str) -> &str {
    let mut depth = 0_usize;
    code.trim_end_matches(|letter| {
        let is_inside = depth > 0;
        match letter {
            ')' => depth += 1,
            '(' => depth = depth.saturating_sub(1),
            _ => {}
        }
        is_inside || letter == ')' || is_in_word(letter)
    })
}

fn ends_in_operand(code: &str) -> bool {
    match code.rsplit(|letter| !is_in_word(letter)).next().unwrap_or_default() {
        "" => code.ends_with([')', ']']),
        word => !KEYWORDS.contains(&word),
    }
}

/// The names that an `expression` orders against a number, as in `code >= 500`. To Jinja, any text is the greater.
pub(super) fn ordered_against_numbers(expression: &str) -> Vec<String> {
    let code = without_quoted_text(expression);
    let is_number = |word: &str| word.starts_with(|letter: char| letter.is_ascii_digit());
    let mut names = Vec::new();
    for (at, _) in code.match_indices(['<', '>']) {
        let left = code[..at].trim_end().rsplit(|letter| !is_in_word(letter)).next().unwrap_or_default();
        let right = code[at + 1..].trim_start_matches(['=', ' ', '-']);
        let (right, after) = right.split_at(right.find(|letter| !is_in_word(letter)).unwrap_or(right.len()));
        let is_filtered = after.trim_start().starts_with(['|', '[']);
        if is_number(right) {
            names.push(left.to_owned());
        } else if is_number(left) && !is_filtered {
            names.push(right.to_owned());
        }
    }
    names
}
