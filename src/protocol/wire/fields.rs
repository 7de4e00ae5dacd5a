//! Reads and writes individual protobuf fields.

use bytes::BufMut;
use prost::encoding::{decode_varint, encode_varint, encoded_len_varint};

const VARINT: u8 = 0;
const FIXED_64: u8 = 1;
const DELIMITED: u8 = 2;
const FIXED_32: u8 = 5;

#[derive(Debug, Clone, Copy)]
pub enum Value<'a> {
    Bytes(&'a [u8]),
    Varint(u64),
    Fixed,
}

/// Yields each field's number and value, and stops at a truncated or malformed field.
#[derive(Debug, Clone, Copy, Default)]
pub struct Fields<'a> {
    pub rest: &'a [u8],
}

impl<'a> Fields<'a> {
    pub fn new(message: &'a [u8]) -> Self {
        Self { rest: message }
    }

    /// Yields the values of the repeated string, bytes or message field numbered `field`.
    pub fn filter_repeated(self, field: u32) -> impl Iterator<Item = &'a [u8]> {
        self.filter_map(move |entry| match entry {
            (number, Value::Bytes(bytes)) if number == field => Some(bytes),
            _ => None,
        })
    }

    /// Returns `Some` if the iteration reached the end of the message.
    pub fn require_end(self) -> Option<()> {
        self.rest.is_empty().then_some(())
    }
}

impl<'a> Iterator for Fields<'a> {
    type Item = (u32, Value<'a>);

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        let mut rest = self.rest;
        let key = u32::try_from(read_varint(&mut rest)?).ok().filter(|key| key >> 3 != 0)?;
        let value = match key as u8 & 7 {
            DELIMITED => {
                let length = usize::try_from(read_varint(&mut rest)?).ok()?;
                Value::Bytes(rest.split_off(..length)?)
            }
            VARINT => Value::Varint(read_varint(&mut rest)?),
            FIXED_64 => rest.split_off(..8).map(|_| Value::Fixed)?,
            FIXED_32 => rest.split_off(..4).map(|_| Value::Fixed)?,
            _ => return None,
        };
        self.rest = rest;
        Some((key >> 3, value))
    }
}

/// Returns the last value of a singular string, bytes or message field, or an empty slice if the
/// field is absent.
pub fn find_last_bytes(message: &[u8], field: u32) -> &[u8] {
    Fields::new(message).filter_repeated(field).last().unwrap_or_default()
}

/// Returns the encoded length of the field that starts with `prefix`, which need not include the
/// whole value.
pub fn read_field_length(prefix: &[u8]) -> Option<usize> {
    let mut fields = Fields::new(prefix);
    if fields.next().is_some() {
        return Some(prefix.len() - fields.rest.len());
    }
    let mut rest = prefix;
    let key = read_varint(&mut rest)?;
    let length = read_varint(&mut rest)?;
    if key as u8 & 7 != DELIMITED {
        return None;
    }
    usize::try_from(length).ok()?.checked_add(prefix.len() - rest.len())
}

#[inline(always)]
fn read_varint(input: &mut &[u8]) -> Option<u64> {
    let (value, rest) = match **input {
        [] => return None,
        [low @ ..0x80, ref rest @ ..] => (u64::from(low), rest),
        [low, high @ ..0x80, ref rest @ ..] => (u64::from(low & 0x7f) | u64::from(high) << 7, rest),
        _ => read_long_varint(input)?,
    };
    *input = rest;
    Some(value)
}

#[cold]
fn read_long_varint(mut input: &[u8]) -> Option<(u64, &[u8])> {
    Some((decode_varint(&mut input).ok()?, input))
}

// Every field that is written has a number below 16, so its key is one byte.

/// Returns the encoded size of a field whose value has `length` bytes.
#[inline]
pub fn delimited_length(length: usize) -> usize {
    1 + encoded_len_varint(length as u64) + length
}

/// Writes the key and length of a field. The caller then appends `length` bytes.
#[inline]
pub fn put_field_header(buffer: &mut impl BufMut, field: u8, length: usize) {
    let key = field << 3 | DELIMITED;
    match length {
        ..0x80 => buffer.put_slice(&[key, length as u8]),
        0x80..0x4000 => buffer.put_slice(&[key, length as u8 | 0x80, (length >> 7) as u8]),
        _ => {
            buffer.put_u8(key);
            encode_varint(length as u64, buffer);
        }
    }
}

#[inline]
pub fn put_bytes(buffer: &mut impl BufMut, field: u8, value: &[u8]) {
    put_field_header(buffer, field, value.len());
    buffer.put_slice(value);
}

pub fn put_varint(buffer: &mut impl BufMut, field: u8, value: u64) {
    buffer.put_u8(field << 3 | VARINT);
    encode_varint(value, buffer);
}
