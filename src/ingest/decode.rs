//! Bytes to text, a piece at a time. `encoding_rs` honours byte order marks and `chardetng` does the guessing.

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Decoder, DecoderResult, Encoding};

use crate::domain::{Code, Result, excerpt};

/// Bytes that the guess is made from.
const SAMPLE: usize = 16 << 10;

pub struct TextDecoder {
    /// Unset while the input is ASCII, which reads the same in every encoding that could be guessed.
    decoder: Option<Decoder>,
    text: String,
}

impl TextDecoder {
    pub fn new(label: Option<&str>) -> Result<Self> {
        let stated = label.map(|label| {
            Encoding::for_label_no_replacement(label.as_bytes()).ok_or_else(|| {
                Code::InvalidRequest.because(format!("`{}` is not an encoding, as `utf-8` is", excerpt(label)))
            })
        });
        Ok(Self { decoder: stated.transpose()?.map(Encoding::new_decoder), text: String::new() })
    }

    /// The text up to the first fault, and whether there was one.
    pub fn decode<'a>(&'a mut self, bytes: &'a [u8], last: bool) -> (&'a str, Result<()>) {
        let ascii = Encoding::ascii_valid_up_to(bytes);
        if self.decoder.is_none() && ascii == bytes.len() {
            return (str::from_utf8(bytes).expect("ASCII is UTF-8"), Ok(()));
        }
        let decoder = self.decoder.get_or_insert_with(|| {
            let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
            let end = bytes.len().min(ascii + SAMPLE);
            detector.feed(&bytes[..end], last && end == bytes.len());
            detector.guess(None, Utf8Detection::Allow).new_decoder()
        });
        self.text.clear();
        self.text.reserve(decoder.max_utf8_buffer_length_without_replacement(bytes.len()).unwrap_or(0));
        let outcome = match decoder.decode_to_string_without_replacement(bytes, &mut self.text, last).0 {
            DecoderResult::InputEmpty => Ok(()),
            _ => Err(Code::InvalidRow.because(format!(
                "these bytes are not {} text; save the file as UTF-8, or name its encoding with `?encoding=`",
                decoder.encoding().name()
            ))),
        };
        (&self.text, outcome)
    }
}
