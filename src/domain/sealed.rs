//! The envelope of everything stored or exported as bytes: a tag, a format number and a checksum
//! around MessagePack with named fields.

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::{Code, Error, Result};

const FORMAT: u16 = 1;
const HEAD: usize = 4 + 2 + 8;

/// What an envelope holds.
#[derive(Clone, Copy, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Content {
    Block,
    Version,
    Export,
    Checkpoint,
}

impl Content {
    pub fn tag(self) -> &'static [u8; 4] {
        match self {
            Self::Block => b"LRNB",
            Self::Version => b"LRNV",
            Self::Export => b"LRNX",
            Self::Checkpoint => b"LRNC",
        }
    }

    pub fn damaged(self, cause: impl std::fmt::Display) -> Error {
        Code::Damaged.because(format!("the {self} is damaged: {cause}"))
    }

    pub fn seal(self, value: &impl Serialize) -> Vec<u8> {
        let mut bytes = [self.tag().as_slice(), &FORMAT.to_le_bytes(), &[0; 8]].concat();
        rmp_serde::encode::write_named(&mut bytes, value).expect("our types serialise, and memory takes them");
        let checksum = xxh3_64(&bytes[HEAD..]);
        bytes[HEAD - 8..HEAD].copy_from_slice(&checksum.to_le_bytes());
        bytes
    }

    pub fn open<'a, T: Deserialize<'a>>(self, bytes: &'a [u8]) -> Result<T> {
        let Some((head, body)) = bytes.split_at_checked(HEAD).filter(|(head, _)| head.starts_with(self.tag())) else {
            return Err(Code::Damaged.because(format!("these bytes are not a learnd {self}")));
        };
        let format = u16::from_le_bytes([head[4], head[5]]);
        if format > FORMAT {
            let message =
                format!("the {self} has format {format}, and this build reads up to {FORMAT}; upgrade learnd");
            return Err(Code::Unsupported.because(message));
        }
        if head[6..] != xxh3_64(body).to_le_bytes() {
            return Err(self.damaged("its checksum does not match"));
        }
        rmp_serde::from_slice(body).map_err(|cause| self.damaged(cause))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_cut_and_every_flipped_bit_of_the_body_is_noticed() {
        let bytes = Content::Block.seal(&("text", 7));
        assert_eq!(Content::Block.open::<(String, u8)>(&bytes).unwrap(), ("text".into(), 7));
        for at in 0..bytes.len() {
            assert!(Content::Block.open::<(String, u8)>(&bytes[..at]).is_err());
            let mut flipped = bytes.clone();
            flipped[at] ^= 0x10;
            assert!(Content::Block.open::<(String, u8)>(&flipped).is_err(), "byte {at}");
        }
    }

    #[test]
    fn a_newer_format_is_refused_with_advice() {
        let mut bytes = Content::Version.seal(&0);
        bytes[4] += 1;
        assert!(Content::Version.open::<u8>(&bytes).unwrap_err().message.contains("upgrade learnd"));
    }
}
