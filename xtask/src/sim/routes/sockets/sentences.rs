//! Cuts text that arrives in pieces into the units that are spoken one by one.

pub struct Sentences {
    /// The marks that end a unit.
    marks: &'static str,
    held: String,
}

impl Sentences {
    pub fn new(granularity: &str) -> Option<Self> {
        let marks = match granularity {
            "none" => "",
            "sentence" => ".!?。！？",
            "clause" => ".!?。！？,;，；",
            _ => return None,
        };
        Some(Self { marks, held: String::new() })
    }

    /// The units that this text completes.
    pub fn feed(&mut self, text: &str) -> Vec<String> {
        self.held += text;
        let mut units = Vec::new();
        while let Some(end) = self.first_end() {
            units.push(self.held.drain(..end).as_str().trim().to_owned());
        }
        units
    }

    pub fn flush(&mut self) -> Option<String> {
        Some(std::mem::take(&mut self.held).trim().to_owned()).filter(|rest| !rest.is_empty())
    }

    /// A mark counts once what follows it is known, since a full stop may be a decimal point.
    fn first_end(&self) -> Option<usize> {
        let mut pairs = self.held.chars().zip(self.held.char_indices().skip(1));
        pairs.find_map(|(mark, (end, next))| {
            let is_clear = next.is_whitespace() || !mark.is_ascii();
            (is_clear && self.marks.contains(mark)).then_some(end)
        })
    }
}
