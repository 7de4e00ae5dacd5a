//! Removes credentials from text that came from a target.
//!
//! A target can quote a credential in any response, so the registry of secrets is process-wide and
//! such text is shortened only by the functions of this module. Truncating first could
//! leave a prefix of a secret that no longer matches.

use base64_simd::STANDARD_NO_PAD;
use parking_lot::RwLock;

const PLACEHOLDER: &str = "[redacted]";
/// The base64 form of a shorter secret would match unrelated text.
const MIN_BASE64_SECRET_BYTES: usize = 8;
const MIN_POSSIBLE_SECRET_BYTES: usize = 8;
/// Covers an escape sequence in three levels of nested JSON strings.
const MAX_BACKSLASH_COUNT: usize = 8;

static SECRETS: RwLock<Vec<String>> = RwLock::new(Vec::new());

/// Makes [`redact_and_truncate`] remove `secret` for the rest of the process's lifetime.
pub fn register_secret(secret: &str) {
    if secret.is_empty() || SECRETS.read().iter().any(|registered| registered == secret) {
        return;
    }
    let mut secrets = SECRETS.write();
    secrets.push(secret.to_owned());
    if secret.len() >= MIN_BASE64_SECRET_BYTES {
        secrets.extend((0..3).map(|offset| encode_base64_at_offset(secret, offset)));
    }
}

/// Registers a value from the environment, unless it is as short as `1` or `true`, which would
/// match unrelated text.
pub fn register_possible_secret(value: &str) {
    if value.len() >= MIN_POSSIBLE_SECRET_BYTES {
        register_secret(value);
    }
}

/// Replaces each registered secret in `text`, whether literal or escaped, and then keeps at most
/// `max_bytes` bytes. An ellipsis is appended if text was removed from the end.
pub fn redact_and_truncate(text: &str, max_bytes: usize) -> String {
    let secrets = SECRETS.read();
    let prefixes = SecretPrefixes::new(&secrets);
    let mut output = String::new();
    let mut rest = text;
    while let Some(character) = rest.chars().next() {
        let candidates = if prefixes.may_start_secret(rest) { &secrets[..] } else { &[] };
        let secret_length = candidates.iter().filter_map(|secret| match_secret(rest, secret)).max();
        let consumed = secret_length.unwrap_or(character.len_utf8());
        let replacement = if secret_length.is_some() { PLACEHOLDER } else { &rest[..consumed] };
        if output.len() + replacement.len() > max_bytes {
            return output + "…";
        }
        output += replacement;
        rest = &rest[consumed..];
    }
    output
}

pub fn redact_text(text: &str) -> String {
    redact_and_truncate(text, usize::MAX)
}

/// Like [`redact_and_truncate`], but keeps both ends, because the cause of an error is often last.
pub fn redact_and_truncate_middle(text: &str, max_bytes: usize) -> String {
    let mut text = redact_text(text);
    if text.len() > max_bytes {
        let start = text.floor_char_boundary(max_bytes / 2);
        let end = text.ceil_char_boundary(text.len() - max_bytes / 2);
        text.replace_range(start..end, "…");
    }
    text
}

/// A Bloom filter of the first two bytes of the secrets, so that the time for a long text does not
/// grow with their number.
struct SecretPrefixes([u64; 256]);

impl SecretPrefixes {
    fn new(secrets: &[String]) -> Self {
        let mut masks = [0; 256];
        for secret in secrets {
            match *secret.as_bytes() {
                [first, second, ..] => masks[usize::from(first)] |= 1 << (second % 64),
                [first] => masks[usize::from(first)] = u64::MAX,
                [] => {}
            }
        }
        Self(masks)
    }

    fn may_start_secret(&self, text: &str) -> bool {
        let [first, second, ..] = *text.as_bytes() else { return true };
        is_escape_prefix(first)
            || is_escape_prefix(second)
            || self.0[usize::from(first)] & (1 << (second % 64)) != 0
    }
}

fn is_escape_prefix(byte: u8) -> bool {
    matches!(byte, b'%' | b'\\' | b'&')
}

/// Returns the base64 characters that depend only on `secret` when it starts `offset` bytes into a
/// three-byte group. The JSON form of a response shows its bytes fields in base64.
fn encode_base64_at_offset(secret: &str, offset: usize) -> String {
    let padded = [&[0; 2][..offset], secret.as_bytes()].concat();
    let encoded = STANDARD_NO_PAD.encode_to_string(&padded);
    encoded[(offset * 4).div_ceil(3)..padded.len() * 4 / 3].to_owned()
}

/// Returns the length of the longest prefix of `text` that is `secret` with any characters escaped.
fn match_secret(text: &str, secret: &str) -> Option<usize> {
    // This runs for each character and secret, so most positions must be rejected cheaply.
    let first_byte = text.as_bytes().first()?;
    if !is_escape_prefix(*first_byte) && Some(first_byte) != secret.as_bytes().first() {
        return None;
    }
    let mut characters = secret.chars();
    // `%`, `\` and `&` can be literal or start an escape sequence, so every reading is followed.
    let mut remainders: Vec<_> = strip_character(text, characters.next()?).collect();
    for character in characters {
        if remainders.is_empty() {
            return None;
        }
        remainders = remainders.iter().flat_map(|rest| strip_character(rest, character)).collect();
        remainders.sort_unstable_by_key(|rest| rest.len());
        remainders.dedup_by_key(|rest| rest.len());
    }
    remainders.iter().map(|rest| text.len() - rest.len()).max()
}

/// Yields the rest of `text` for each encoding of `character` that `text` starts with.
fn strip_character(text: &str, character: char) -> impl Iterator<Item = &str> {
    let backslash_count =
        text.bytes().take(MAX_BACKSLASH_COUNT).take_while(|&byte| byte == b'\\').count();
    let literal = (0..=backslash_count).filter_map(move |n| text[n..].strip_prefix(character));
    let strip_escape = move |prefix: &str, digit_count: usize, radix: u32| {
        let escape = text[backslash_count.saturating_sub(1)..].strip_prefix(prefix)?;
        let (digits, rest) = escape.split_at_checked(digit_count)?;
        (u32::from_str_radix(digits, radix) == Ok(character.into())).then_some(rest)
    };
    // Each escape format, as its prefix, digit count and radix.
    let escapes = [("\\u", 4, 16), ("\\x", 2, 16), ("%", 2, 16), ("%25", 2, 16)];
    let html_escapes = [("&#x", 2, 16), ("&#", 2, 10), ("&#", 3, 10)];
    let escaped = escapes
        .into_iter()
        .filter_map(move |(prefix, digit_count, radix)| strip_escape(prefix, digit_count, radix));
    let html_escaped = html_escapes.into_iter().filter_map(move |(prefix, digit_count, radix)| {
        strip_escape(prefix, digit_count, radix)?.strip_prefix(';')
    });
    literal.chain(escaped).chain(html_escaped)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn literal_and_escaped_secrets_are_redacted() {
        register_secret("unit/test%25=");
        for encoded in [
            "unit/test%25=",
            r"unit\/test%25\u003d",
            r"unit\\\/test%25\\u003D",
            "unit%2Ftest%2525%3d",
            "unit%252Ftest%25%253D",
            "unit&#x2F;test%25&#61;",
        ] {
            assert_eq!(redact_and_truncate(&format!("é {encoded}."), 99), "é [redacted].");
        }
        assert_eq!(redact_and_truncate(r"unit\/other %é \u00", 99), r"unit\/other %é \u00");
    }

    #[test]
    fn secret_across_the_truncation_limit_leaves_no_prefix() {
        register_secret("boundary-secret-value");
        assert_eq!(redact_and_truncate("é boundary-secret-value", 12), "é …");
        assert_eq!(redact_and_truncate("é boundary-secret-value", 13), "é [redacted]");
        assert_eq!(redact_and_truncate("éé", 3), "é…");
    }

    #[test]
    fn middle_truncation_keeps_both_ends_and_no_part_of_a_secret() {
        register_secret("middle-secret-value");
        let text = format!("start {} middle-secret-value end", "é".repeat(99));
        assert_eq!(redact_and_truncate_middle(&text, 30), "start éééé… [redacted] end");
        assert_eq!(redact_and_truncate_middle("short", 5), "short");
    }

    #[test]
    fn base64_secret_is_redacted_at_every_alignment() {
        register_secret("encoded-secret-value");
        for prefix in ["", "a", "ab"] {
            let encoded = STANDARD_NO_PAD.encode_to_string(format!("{prefix}encoded-secret-value"));
            let remainder = redact_and_truncate(&encoded, 99).replace(PLACEHOLDER, "");
            assert!(remainder.len() <= 4, "{remainder}");
        }
    }
}
