//! The letter that a reply chose, by the rules of Daily-Omni's own evaluation.

/// Of the letters from A to `last`.
pub fn chosen(reply: &str, last: char) -> Option<char> {
    const ROLE: &str = "ASSISTANT";
    let reply = reply.to_uppercase();
    let text: Vec<char> =
        reply.split_once(ROLE).map_or(&*reply, |(_, rest)| rest).trim().chars().collect();
    let stands_alone = |at: &usize, joins: fn(&char) -> bool| {
        let neighbours = [at.checked_sub(1), Some(at + 1)];
        ('A'..=last).contains(&text[*at])
            && !neighbours.iter().flatten().any(|at| text.get(*at).is_some_and(joins))
    };
    let word = (0..text.len()).find(|at| stands_alone(at, |c| c.is_alphanumeric() || *c == '_'));
    // Chinese has no spaces around a letter.
    let loose = || (0..text.len()).rfind(|at| stands_alone(at, char::is_ascii_alphabetic));
    word.or_else(loose).map(|at| text[at])
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_first_lone_letter_counts_and_else_the_last_among_other_scripts() {
        for (reply, expected) in [
            ("B", Some('B')),
            (" c) because of D", Some('C')),
            ("The answer is **D**, not B.", Some('D')),
            ("It is a dog, so C", Some('A')),
            ("user: A or B? Assistant\nB.", Some('B')),
            ("不是A而是C吧", Some('C')),
            ("E. Bad CAB", None),
            ("", None),
        ] {
            assert_eq!(super::chosen(reply, 'D'), expected, "{reply}");
        }
        assert_eq!(super::chosen("E. Bad CAB", 'E'), Some('E'));
    }
}
