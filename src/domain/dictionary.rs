//! Distinct texts, numbered in order of first sight and kept in one allocation.

use std::hash::BuildHasher;

use hashbrown::HashTable;

/// Most columns hold no text, and then this costs one word.
#[derive(Clone, Debug, Default)]
pub struct Dictionary(Option<Box<Texts>>);

#[derive(Clone, Debug, Default)]
struct Texts {
    joined: String,
    ends: Vec<usize>,
    codes: HashTable<u32>,
    hasher: foldhash::fast::RandomState,
}

impl Dictionary {
    #[inline]
    pub fn len(&self) -> usize {
        self.0.as_ref().map_or(0, |texts| texts.ends.len())
    }

    pub fn bytes(&self) -> usize {
        self.0.as_ref().map_or(0, |texts| texts.joined.len())
    }

    pub fn get(&self, code: u32) -> &str {
        self.0.as_ref().map_or("", |texts| text_of(&texts.joined, &texts.ends, code))
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = &str> {
        (0..self.len() as u32).map(|code| self.get(code))
    }

    pub fn intern(&mut self, text: &str) -> u32 {
        let Texts { joined, ends, codes, hasher } = &mut **self.0.get_or_insert_default();
        let hash = hasher.hash_one(text);
        if let Some(&code) = codes.find(hash, |&code| text_of(joined, ends, code) == text) {
            return code;
        }
        let code = ends.len() as u32;
        joined.push_str(text);
        ends.push(joined.len());
        codes.insert_unique(hash, code, |&code| hasher.hash_one(text_of(joined, ends, code)));
        code
    }
}

fn text_of<'a>(joined: &'a str, ends: &[usize], code: u32) -> &'a str {
    let code = code as usize;
    &joined[code.checked_sub(1).map_or(0, |previous| ends[previous])..ends[code]]
}
