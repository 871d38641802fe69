//! Text that must stay within a size.

/// The longest start of `text` that has at most this many bytes.
pub fn clipped(text: &str, bytes: usize) -> &str {
    &text[..text.floor_char_boundary(bytes)]
}
