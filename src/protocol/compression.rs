//! Decompresses gRPC messages and REST bodies.
//!
//! The client does not advertise gzip, because a server that honors the header would then compress
//! and change what is measured. Some servers and proxies compress regardless.

use std::io::Read;

use bytes::{Buf, Bytes};
use flate2::bufread::MultiGzDecoder;
use http::HeaderValue;

use super::{Code, Status, limits::MAX_DECODED_BYTES};

/// Decompresses `body`. `encoding` is the value of `grpc-encoding` or `content-encoding`.
pub fn decompress_body(encoding: &HeaderValue, body: impl Buf) -> Result<Bytes, Status> {
    let encoding = String::from_utf8_lossy(encoding.as_bytes());
    if !["gzip", "x-gzip"].iter().any(|name| encoding.eq_ignore_ascii_case(name)) {
        return Err(Status::for_unsupported_encoding(&encoding));
    }
    let mut decompressed = Vec::new();
    let mut decoder = MultiGzDecoder::new(body.reader()).take(MAX_DECODED_BYTES as u64 + 1);
    decoder.read_to_end(&mut decompressed).map_err(|error| {
        Status::new(Code::Internal, format!("the response is not valid gzip: {error}"))
    })?;
    if decompressed.len() > MAX_DECODED_BYTES {
        let message =
            format!("the decompressed response exceeds the limit of {MAX_DECODED_BYTES} bytes");
        return Err(Status::new(Code::ResourceExhausted, message));
    }
    Ok(decompressed.into())
}

/// Returns whether `encoding` means that the body is not compressed.
pub fn is_identity_encoding(encoding: &HeaderValue) -> bool {
    encoding.is_empty() || encoding.as_bytes().eq_ignore_ascii_case(b"identity")
}

#[cfg(test)]
mod tests {
    use flate2::{Compression, read::GzEncoder};

    use super::*;

    const GZIP: HeaderValue = HeaderValue::from_static("gzip");

    fn compress_zeros(byte_count: usize) -> Bytes {
        let zeros = vec![0; byte_count];
        let mut compressed = Vec::new();
        GzEncoder::new(&zeros[..], Compression::fast()).read_to_end(&mut compressed).unwrap();
        compressed.into()
    }

    #[test]
    fn decompressed_size_is_limited() {
        let mebibyte = compress_zeros(1 << 20);
        let at_limit = mebibyte.repeat(MAX_DECODED_BYTES >> 20);
        assert_eq!(decompress_body(&GZIP, &at_limit[..]).unwrap().len(), MAX_DECODED_BYTES);
        let over_limit = Buf::chain(&at_limit[..], compress_zeros(1));
        assert_eq!(decompress_body(&GZIP, over_limit).unwrap_err().code, Code::ResourceExhausted);
    }

    #[test]
    fn truncated_gzip_is_rejected() {
        let compressed = compress_zeros(100);
        let error = decompress_body(&GZIP, &compressed[..compressed.len() - 1]).unwrap_err();
        assert_eq!(error.code, Code::Internal);
        assert!(!error.is_unsupported_encoding());
    }

    #[test]
    fn unsupported_encoding_is_named() {
        let error = decompress_body(&HeaderValue::from_static("zstd"), &b"x"[..]).unwrap_err();
        assert!(error.is_unsupported_encoding());
        assert!(error.message.contains("\"zstd\""), "{error}");
    }
}
