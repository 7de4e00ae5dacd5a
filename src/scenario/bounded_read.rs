//! Reads a file with a size limit.

use std::{
    fs::File,
    io::{self, Read},
    path::Path,
};

use super::units::Size;

pub(super) fn read_file_with_limit(path: &Path, max_bytes: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path)?.take(max_bytes + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > max_bytes {
        let limit: Size = Size(max_bytes);
        return Err(io::Error::other(format!("the file size exceeds the limit of {limit}")));
    }
    Ok(bytes)
}
