//! Decodes a `PubsubMessage` in place.

use super::fields::{Fields, Value, delimited_length, put_bytes, put_field_header};

#[derive(Debug, Clone, Copy, Default)]
pub struct MessageView<'a> {
    pub data: &'a [u8],
    pub attributes: Attributes<'a>,
    pub message_id: &'a [u8],
    pub ordering_key: &'a [u8],
    /// False if `publish_time` is absent or is the epoch.
    pub has_publish_time: bool,
}

impl<'a> MessageView<'a> {
    /// Returns `None` if `encoded` is malformed. Attributes are decoded lazily.
    #[inline(always)]
    pub fn read(encoded: &'a [u8]) -> Option<Self> {
        // Not `&[]`: comparing an empty slice with a dangling pointer is very slow with AVX-512.
        let empty = &encoded[..0];
        let mut message = Self {
            data: empty,
            attributes: Attributes(empty),
            message_id: empty,
            ordering_key: empty,
            has_publish_time: false,
        };
        let mut fields = Fields::new(encoded);
        let mut first_attribute = None;
        loop {
            let field_start = fields.rest;
            match fields.next() {
                Some((1, Value::Bytes(data))) => message.data = data,
                Some((2, Value::Bytes(_))) => {
                    let start = *first_attribute.get_or_insert(field_start);
                    message.attributes = Attributes(&start[..start.len() - fields.rest.len()]);
                }
                Some((3, Value::Bytes(id))) => message.message_id = id,
                Some((4, Value::Bytes(time))) => message.has_publish_time |= !time.is_empty(),
                Some((5, Value::Bytes(key))) => message.ordering_key = key,
                Some((1..=5, Value::Varint(_) | Value::Fixed)) => return None,
                Some(_) => {}
                None => return fields.require_end().map(|()| message),
            }
        }
    }
}

/// The keys and values of a message's attributes, in the order in which they were sent.
#[derive(Debug, Clone, Copy, Default)]
pub struct Attributes<'a>(&'a [u8]);

impl<'a> Attributes<'a> {
    /// Wraps `fields`, which [`put_attribute`] wrote.
    pub(in crate::protocol) fn new(fields: &'a [u8]) -> Self {
        Self(fields)
    }

    pub(super) fn as_bytes(self) -> &'a [u8] {
        self.0
    }

    pub fn is_empty(self) -> bool {
        self.0.is_empty()
    }

    pub fn get(self, key: &str) -> Option<&'a [u8]> {
        self.filter(|(name, _)| *name == key.as_bytes()).last().map(|(_, value)| value)
    }

    /// Returns the value of `key` if it is valid UTF-8.
    pub fn get_str(self, key: &str) -> Option<&'a str> {
        str::from_utf8(self.get(key)?).ok()
    }

    pub fn iter(self) -> Self {
        self
    }
}

impl<'a> Iterator for Attributes<'a> {
    type Item = (&'a [u8], &'a [u8]);

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        let mut fields = Fields::new(self.0);
        let entry = loop {
            if let (2, Value::Bytes(entry)) = fields.next()? {
                break entry;
            }
        };
        self.0 = fields.rest;
        Some(Fields::new(entry).fold((&[], &[]), |(key, value), field| match field {
            (1, Value::Bytes(key)) => (key, value),
            (2, Value::Bytes(value)) => (key, value),
            _ => (key, value),
        }))
    }
}

fn entry_length(key: &[u8], value: &[u8]) -> usize {
    delimited_length(key.len()) + delimited_length(value.len())
}

pub fn compute_attribute_length(key: &[u8], value: &[u8]) -> usize {
    delimited_length(entry_length(key, value))
}

/// Appends one attribute to an encoded message.
#[inline]
pub fn put_attribute(message: &mut Vec<u8>, key: &[u8], value: &[u8]) {
    put_field_header(message, 2, entry_length(key, value));
    put_bytes(message, 1, key);
    put_bytes(message, 2, value);
}
