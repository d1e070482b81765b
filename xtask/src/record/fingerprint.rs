//! What stands for a chunk of audio once its samples are gone.

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

/// The first 64 bits of the samples' SHA-256, stored as 16 hexadecimal digits.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Fingerprint(u64);

impl Fingerprint {
    pub fn of(samples: &[u8]) -> Self {
        let digest = Sha256::digest(samples);
        Self(digest.iter().take(8).fold(0, |bits, byte| bits << 8 | u64::from(*byte)))
    }
}

impl From<Fingerprint> for String {
    fn from(Fingerprint(bits): Fingerprint) -> Self {
        format!("{bits:016x}")
    }
}

impl TryFrom<String> for Fingerprint {
    type Error = &'static str;

    fn try_from(digits: String) -> Result<Self, Self::Error> {
        u64::from_str_radix(&digits, 16).map(Self).or(Err("a hash is 16 hexadecimal digits"))
    }
}
