//! Distinct texts, numbered in order of first sight and kept in one allocation.

use std::hash::BuildHasher;

use hashbrown::HashTable;

#[derive(Clone, Debug, Default)]
pub struct Dictionary {
    joined: String,
    ends: Vec<usize>,
    codes: HashTable<u32>,
    hasher: foldhash::fast::RandomState,
}

impl Dictionary {
    pub fn len(&self) -> usize {
        self.ends.len()
    }

    pub fn bytes(&self) -> usize {
        self.joined.len()
    }

    pub fn get(&self, code: u32) -> &str {
        text_of(&self.joined, &self.ends, code)
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = &str> {
        (0..self.len() as u32).map(|code| self.get(code))
    }

    pub fn intern(&mut self, text: &str) -> u32 {
        let hash = self.hasher.hash_one(text);
        if let Some(&code) = self.codes.find(hash, |&code| self.get(code) == text) {
            return code;
        }
        let code = self.len() as u32;
        self.joined.push_str(text);
        self.ends.push(self.joined.len());
        let rehash = |&code: &u32| self.hasher.hash_one(text_of(&self.joined, &self.ends, code));
        self.codes.insert_unique(hash, code, rehash);
        code
    }
}

fn text_of<'a>(joined: &'a str, ends: &[usize], code: u32) -> &'a str {
    let code = code as usize;
    &joined[code.checked_sub(1).map_or(0, |previous| ends[previous])..ends[code]]
}
