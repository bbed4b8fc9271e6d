//! Numbers with a decimal comma or thousands marks.

/// How a column's numbers are punctuated.
#[derive(Clone, Copy, Debug)]
pub(super) struct Marks {
    thousands: Option<char>,
    decimal: char,
}

impl Marks {
    /// Reads a format, which is the number 1234.56 as the data would spell it.
    pub fn of(format: &str) -> Option<Self> {
        let (thousands, decimal) = match format.chars().collect::<Vec<_>>()[..] {
            ['1', '2', '3', '4', decimal, '5', '6'] => (None, decimal),
            ['1', mark @ (',' | '.' | ' ' | '\'' | '_'), '2', '3', '4', decimal, '5', '6'] => (Some(mark), decimal),
            _ => return None,
        };
        (matches!(decimal, '.' | ',') && thousands != Some(decimal)).then_some(Self { thousands, decimal })
    }

    /// Puts the number into `out` in plain notation; `None` if a mark stands where it cannot.
    pub fn remove(self, text: &[u8], out: &mut Vec<u8>) -> Option<()> {
        out.clear();
        let text = std::str::from_utf8(text).ok()?.trim();
        let (whole, fraction) = text.split_once(self.decimal).map_or((text, None), |(whole, rest)| (whole, Some(rest)));
        let is_mark = |found| match found {
            '\u{a0}' | '\u{202f}' => self.thousands == Some(' '),
            '’' => self.thousands == Some('\''),
            _ => self.thousands == Some(found),
        };
        let is_grouped = whole.contains(is_mark);
        for (index, group) in whole.split(is_mark).enumerate() {
            let digits = if index == 0 { group.trim_start_matches(['-', '+']) } else { group };
            let fits = if index == 0 {
                (1..=3).contains(&digits.len()) && !digits.starts_with('0')
            } else {
                digits.len() == 3
            };
            if group.contains('.') || (is_grouped && !fits) {
                return None;
            }
            out.extend_from_slice(group.as_bytes());
        }
        if let Some(fraction) = fraction {
            out.push(b'.');
            out.extend_from_slice(fraction.as_bytes());
        }
        Some(())
    }
}

/// Whether the text is a whole number if its point is a decimal point, and another if it is a thousands mark.
pub(super) fn is_ambiguous_integer(text: &[u8]) -> bool {
    let word = text.trim_ascii();
    let unsigned = word.strip_prefix(b"-").unwrap_or(word);
    matches!(unsigned.strip_suffix(b".000"), Some([b'1'..=b'9', rest @ ..]) if rest.len() < 3)
}
