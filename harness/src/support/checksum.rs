//! SHA-256 checksums, as `sha256sum` prints them.

use std::fs::File;
use std::io::{self, BufRead, BufReader};

use camino::Utf8Path;
use sha2::{Digest, Sha256};

pub fn of(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}

pub fn of_file(path: &Utf8Path) -> io::Result<String> {
    let (mut file, mut digest) =
        (BufReader::with_capacity(1 << 20, File::open(path)?), Sha256::new());
    while !file.fill_buf()?.is_empty() {
        digest.update(file.buffer());
        file.consume(file.buffer().len());
    }
    Ok(hex::encode(digest.finalize()))
}
