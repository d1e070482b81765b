//! The word error rate, after the normalisation of Seed-TTS's evaluation.

/// With ASCII's, this is what upstream deletes: the list of the Python package `zhon`.
const CJK_PUNCTUATION: &str = "＂＃＄％＆＇（）＊＋，－／：；＜＝＞＠［＼］＾＿｀｛｜｝～｟｠｢｣､\u{3000}、〃〈〉\
    《》「」『』【】〔〕〖〗〘〙〚〛〜〝〞〟〰〾〿–—‘’‛“”„‟…‧﹏﹑﹔·．！？｡。";
/// A transcriber can repeat itself without end, and the distance costs the product of two lengths.
const MAX_WORDS: usize = 10_000;

pub fn is_chinese(text: &str) -> bool {
    text.chars().any(|c| matches!(c, '\u{3400}'..='\u{4dbf}' | '\u{4e00}'..='\u{9fff}'))
}

/// Lower-case words without punctuation, or else simplified characters.
pub fn words(text: &str, by_character: bool) -> Vec<String> {
    let is_kept =
        |c: &char| *c == '\'' || !c.is_ascii_punctuation() && !CJK_PUNCTUATION.contains(*c);
    let bare: String = text.chars().filter(is_kept).collect();
    if by_character {
        // Taiwan writes 著 for both. Its own table would spoil text that is simplified already.
        let simplified = hanconv::t2s(bare).replace('著', "着");
        simplified
            .chars()
            .filter(|c| !c.is_whitespace())
            .take(MAX_WORDS)
            .map(String::from)
            .collect()
    } else {
        bare.to_lowercase().split_whitespace().take(MAX_WORDS).map(String::from).collect()
    }
}

/// Edits for each expected word, so it can be above 1. An empty transcript is all wrong.
pub fn error_rate(expected: &str, transcript: &str) -> f64 {
    let [expected, heard] = [expected, transcript].map(|text| words(text, is_chinese(expected)));
    if heard.is_empty() {
        return 1.0;
    }
    strsim::generic_levenshtein(&expected, &heard) as f64 / expected.len().max(1) as f64
}

#[cfg(test)]
mod tests {
    #[test]
    fn edits_are_counted_after_case_and_punctuation_are_gone() {
        for (expected, transcript, rate) in [
            ("Hello, big world!", " hello\nbig WORLD", 0.0),
            ("It's a well-known fact.", "its a wellknown fact", 0.25),
            ("one two three four", "two one three four", 0.5),
            ("two boats", "2 boats on the sea", 2.0),
            ("two boats", " … ", 1.0),
            ("", "", 1.0),
            ("今天天气很好。", "今天 天氣，真好", 1.0 / 6.0),
            ("他看着著名的画", "他看著著名的畫", 0.0),
            ("为什么", "爲什麼", 0.0),
            ("我用GPU", "我用gpu", 0.6),
        ] {
            assert_eq!(super::error_rate(expected, transcript), rate, "{transcript}");
        }
    }
}
