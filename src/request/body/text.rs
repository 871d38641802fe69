//! Telling text from other bytes.

/// A longer name is matched against no exclusion.
pub const LONGEST_NAME: usize = 1 << 10;

pub const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// The bytes that text does not have. NULs and repeats are padding, and do not count.
pub fn noise(bytes: &[u8]) -> usize {
    let (mut count, mut previous) = (0, 0);
    for chunk in bytes.utf8_chunks() {
        let valid = chunk.valid();
        count += valid.matches('\u{fffd}').count();
        let marked = valid.bytes().map(|byte| (byte, is_control(byte)));
        for (byte, is_noise) in marked.chain(chunk.invalid().iter().map(|&byte| (byte, true))) {
            count += usize::from(is_noise && byte != previous && byte != 0);
            previous = byte;
        }
    }
    count
}

pub fn is_control(byte: u8) -> bool {
    // Logs have colours.
    byte.is_ascii_control() && !byte.is_ascii_whitespace() && byte != 0x1b
}
