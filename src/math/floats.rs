//! A float buffer aligned to a cache line, since a vector load that straddles two costs double.

use std::ops::{Deref, DerefMut};

use bytemuck::{Pod, Zeroable};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// Floats in the widest vector.
pub const LANES: usize = 16;

pub const fn padded(width: usize) -> usize {
    width.next_multiple_of(LANES)
}

#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C, align(64))]
struct Line([f32; LANES]);

/// Its length is a multiple of [`LANES`].
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Floats(Vec<Line>);

impl Floats {
    pub fn zeros(len: usize) -> Self {
        Self(vec![Line::zeroed(); len.div_ceil(LANES)])
    }

    /// Makes room for `len` floats, keeping what is there.
    #[inline]
    pub fn grow(&mut self, len: usize) {
        if self.len() < len {
            self.0.resize(len.div_ceil(LANES), Line::zeroed());
        }
    }
}

impl Deref for Floats {
    type Target = [f32];

    #[inline(always)]
    fn deref(&self) -> &[f32] {
        bytemuck::cast_slice(&self.0)
    }
}

impl DerefMut for Floats {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [f32] {
        bytemuck::cast_slice_mut(&mut self.0)
    }
}

impl From<&[f32]> for Floats {
    fn from(values: &[f32]) -> Self {
        let mut floats = Self::zeros(values.len());
        floats[..values.len()].copy_from_slice(values);
        floats
    }
}

/// Stored as little-endian bytes.
impl Serialize for Floats {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(&self.iter().flat_map(|value| value.to_le_bytes()).collect::<Vec<u8>>())
    }
}

impl<'de> Deserialize<'de> for Floats {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let bytes: &serde_bytes::Bytes = Deserialize::deserialize(deserializer)?;
        let mut floats = Self::zeros(bytes.len() / 4);
        floats.iter_mut().zip(bytes.as_chunks().0).for_each(|(value, &bytes)| *value = f32::from_le_bytes(bytes));
        Ok(floats)
    }
}
