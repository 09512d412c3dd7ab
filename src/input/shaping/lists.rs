//! Finds the lists in an expression's text.
//!
//! The language repeats a list lazily, so `[[1] * n] * n` costs no fuel to make and none to compare. A list may therefore
//! stand only where nothing can repeat it: as the whole right side of `in`.

pub(super) const KEYWORDS: [&str; 6] = ["and", "or", "not", "if", "else", "in"];

/// Whether an `expression` has a list or a tuple anywhere else.
pub(super) fn has_loose_list(expression: &str) -> bool {
    let code = without_quoted_text(expression);
    // Where each open bracket stands, and whether it may begin a list.
    let mut open = Vec::new();
    for (at, letter) in code.char_indices() {
        match letter {
            '[' | '(' => open.push((at, letter == '[')),
            ',' => {
                if let Some((_, may_be_list)) = open.last_mut() {
                    *may_be_list = true;
                }
            }
            ']' | ')' => {
                if let Some((start, true)) = open.pop()
                    && is_loose(code[..start].trim_end(), code[at + 1..].trim_start())
                {
                    return true;
                }
            }
            _ => {}
        }
    }
    false
}

/// Judges brackets by the code `before` and `after` them. Those that follow a value are a call or a subscript.
fn is_loose(before: &str, after: &str) -> bool {
    match before.rsplit(|letter: char| !letter.is_alphanumeric() && letter != '_').next().unwrap_or_default()
    {
        "in" => after.starts_with(['*', '|', '[', '+', '.']),
        "" => !before.ends_with([')', ']', '"', '\'']),
        word => KEYWORDS.contains(&word),
    }
}

/// An `expression` with nothing between its quotes.
pub(super) fn without_quoted_text(expression: &str) -> String {
    let mut code = String::new();
    let mut letters = expression.chars();
    while let Some(letter) = letters.next() {
        code.push(letter);
        if matches!(letter, '"' | '\'') {
            while let Some(quoted) = letters.next().filter(|&quoted| quoted != letter) {
                if quoted == '\\' {
                    letters.next();
                }
            }
            code.push(letter);
        }
    }
    code
}
