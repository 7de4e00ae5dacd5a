//! The only module that writes or deletes output files. It depends on no other module of this crate.
//!
//! Every write is atomic. In an output directory, a file is replaced or deleted only if its
//! checksum is in that directory's manifest, and symbolic links are never followed.

mod atomic_file;
mod error;
mod file_lock;
mod file_namer;
mod layout;
mod manifest;
mod output_directory;
mod reservation;
mod user_file;

pub use self::{
    atomic_file::{Durability, create_file, replace_file},
    error::StorageError,
    file_namer::FileNamer,
    layout::{HISTORY_FILE, HTML_REPORT_FILE, RESULT_FILE, SHARD_RECORD_FILE},
    output_directory::{OutputDirectory, OutputFile},
    reservation::Reservation,
    user_file::UserFile,
};
