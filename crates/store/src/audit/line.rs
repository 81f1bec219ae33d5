//! One line of the log: `{"v":1,"seq":N,…,"prev":"HEX","hash":"HEX"}`. The hash is the SHA-256 of the bytes before
//! `,"hash"`, so checking it needs no JSON parser and no canonical form.

use sha2::{Digest, Sha256};

use super::Record;

const START: &[u8] = b"{\"v\":1,\"seq\":";
const PREV: &[u8] = b",\"prev\":\"";
const HASH: &[u8] = b",\"hash\":\"";

/// A SHA-256 in hex.
pub type Hash = [u8; 64];

/// What the first record follows.
pub const ORIGIN: Hash = [b'0'; 64];

/// A line's place in the chain.
#[derive(Clone, Copy)]
pub struct Link {
    pub seq: u64,
    pub prev: Hash,
    pub hash: Hash,
    /// The hash is that of the line's bytes.
    pub intact: bool,
}

/// A record before it has its place in the chain.
pub fn fields(record: &Record) -> serde_json::Result<Vec<u8>> {
    let mut object = Vec::with_capacity(1024);
    serde_json::to_writer(&mut object, record)?;
    object[0] = b',';
    object.pop();
    Ok(object)
}

/// Adds the line for a record's [`fields`] to `lines`, with its newline, and returns its hash.
pub fn encode(fields: &[u8], seq: u64, prev: &Hash, lines: &mut Vec<u8>) -> Hash {
    let start = lines.len();
    lines.reserve(fields.len() + 200);
    [START, seq.to_string().as_bytes(), fields, PREV, prev, b"\""]
        .iter()
        .for_each(|part| lines.extend_from_slice(part));
    let hash = digest(&lines[start..]);
    [HASH, &hash, b"\"}\n"].iter().for_each(|part| lines.extend_from_slice(part));
    hash
}

/// Takes a line apart, unless it has not the form of a record.
pub fn decode(line: &[u8]) -> Option<Link> {
    let (rest, hash) = line.strip_suffix(b"\"}")?.split_last_chunk()?;
    let hashed = rest.strip_suffix(HASH)?;
    let (rest, prev) = hashed.strip_suffix(b"\"")?.split_last_chunk()?;
    Some(Link { seq: seq(rest.strip_suffix(PREV)?)?, prev: *prev, hash: *hash, intact: digest(hashed) == *hash })
}

/// The number of a line's record.
pub fn seq(line: &[u8]) -> Option<u64> {
    str::from_utf8(line.strip_prefix(START)?.split(|byte| *byte == b',').next()?).ok()?.parse().ok()
}

/// The `type` of a line, which follows its time.
pub fn kind(line: &[u8]) -> &[u8] {
    line.split(|byte| *byte == b'"').nth(11).unwrap_or_default()
}

fn digest(bytes: &[u8]) -> Hash {
    let mut hash = ORIGIN;
    // The lengths fit, so this cannot fail.
    let _ = hex::encode_to_slice(Sha256::digest(bytes), &mut hash);
    hash
}
