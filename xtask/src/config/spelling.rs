//! Finding the name that somebody meant to type.

/// The valid name most like `spelt`, however far off; for closed sets.
pub fn nearest<'a>(spelt: &str, valid: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let spelt = spelt.to_lowercase();
    let likeness = |name: &str| {
        strsim::normalized_damerau_levenshtein(&spelt, name) + strsim::sorensen_dice(&spelt, name)
    };
    valid.into_iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b)))
}

/// A known name that `spelt` is only a slip away from; for open sets.
pub fn likely_meant<'a>(spelt: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let slips = if spelt.len() < 8 { 1 } else { 2 };
    let normal = spelt.to_lowercase().replace('-', "_");
    let name = known.into_iter().min_by_key(|name| strsim::damerau_levenshtein(&normal, name))?;
    (name != spelt && strsim::damerau_levenshtein(&normal, name) <= slips).then_some(name)
}
