//! The strings of a protobuf message, read without its schema.

use prost::encoding::{WireType, decode_key, decode_varint};

use super::text::noise;

/// Messages nest deeper than this only in trees, whose strings the search for signs still covers.
const MAX_DEPTH: usize = 12;

/// The flag and content of each frame, if these bytes are nothing but gRPC frames.
pub fn frames(mut bytes: &[u8]) -> Option<Vec<(u8, &[u8])>> {
    let mut frames = Vec::new();
    while let Some((&[flag @ (0 | 1), length @ ..], rest)) = bytes.split_first_chunk::<5>() {
        let (frame, rest) = rest.split_at_checked(u32::from_be_bytes(length) as usize)?;
        frames.extend((!frame.is_empty()).then_some((flag, frame)));
        bytes = rest;
    }
    (bytes.is_empty() && !frames.is_empty()).then_some(frames)
}

/// The strings at any depth, if these bytes are one whole message.
pub fn strings(message: &[u8]) -> Option<Vec<&str>> {
    let mut found = Vec::new();
    collect(message, MAX_DEPTH, &mut found).map(|()| found)
}

fn collect<'a>(message: &'a [u8], depth: usize, found: &mut Vec<&'a str>) -> Option<()> {
    for field in delimited_fields(message)? {
        let text = str::from_utf8(field).ok().filter(|_| noise(field) == 0);
        // A nested message is text too if its tags and lengths are printable, as field 1's is.
        let is_tried = depth > 0 && (text.is_none() || field.starts_with(b"\n"));
        if !is_tried || collect(field, depth - 1, found).is_none() {
            found.extend(text.filter(|text| !text.is_empty() && !text.contains('\0')));
        }
    }
    Some(())
}

fn delimited_fields(mut message: &[u8]) -> Option<Vec<&[u8]>> {
    let mut fields = Vec::new();
    while !message.is_empty() {
        match decode_key(&mut message).ok()?.1 {
            WireType::Varint => _ = decode_varint(&mut message).ok()?,
            WireType::ThirtyTwoBit => _ = message.split_off(..4)?,
            WireType::SixtyFourBit => _ = message.split_off(..8)?,
            WireType::LengthDelimited => {
                let length = decode_varint(&mut message).ok()?;
                fields.push(message.split_off(..usize::try_from(length).ok()?)?);
            }
            WireType::StartGroup | WireType::EndGroup => return None,
        }
    }
    Some(fields)
}
