//! What upstream's CI puts in a file's name and nowhere else.

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;

pub const DATE_FORMAT: &str = "%Y%m%d-%H%M%S";

/// `result_<test>_<dataset>_<concurrency or rate>_<requests>[_in<N>_out<N>]_<date>.json`.
#[derive(Debug, Default, PartialEq)]
pub struct Name {
    pub test: String,
    /// With its lengths, where the name has them.
    pub dataset: String,
    pub concurrency: Option<u32>,
    pub rate: Option<f64>,
    pub requests: u32,
    pub date: Option<Timestamp>,
}

impl Name {
    /// `None` for any other name, which then says nothing about the cell.
    pub fn parse(stem: &str) -> Option<Self> {
        let mut words: Vec<&str> = stem.strip_prefix("result_")?.split('_').collect();
        let date = words.pop_if(|word| date(word).is_some()).and_then(date);
        let mut lengths = String::new();
        for side in ["out", "in"] {
            let is_length = |length: &str| length == "na" || length.parse::<u32>().is_ok();
            let word = words.pop_if(|word| word.strip_prefix(side).is_some_and(is_length));
            if let Some(word) = word.filter(|word| !word.ends_with("na")) {
                lengths = format!("-{word}{lengths}");
            }
        }
        let [test @ .., dataset, load, requests] = words.as_slice() else { return None };
        let (requests, number) = (requests.parse().ok()?, load.parse::<f64>().ok()?);
        let concurrency = load.parse().ok();
        (!test.is_empty()).then(|| Self {
            test: test.join("_"),
            dataset: format!("{dataset}{lengths}"),
            concurrency,
            rate: (concurrency.is_none() && number.is_finite()).then_some(number),
            requests,
            date,
        })
    }
}

/// From SGLang's `<backend>_<month and day>_<requests>_<lengths or dataset>`.
pub fn requests_in_name(stem: &str) -> Option<u32> {
    let [backend, day, requests, _, ..] = stem.split('_').collect::<Vec<_>>()[..] else {
        return None;
    };
    let is_day =
        day.len() == 4 && jiff::civil::Date::strptime("%Y%m%d", format!("2000{day}")).is_ok();
    requests.parse().ok().filter(|_| is_day && backend != "result")
}

/// Upstream's dates have no zone; they are read as UTC.
pub fn date(text: &str) -> Option<Timestamp> {
    TimeZone::UTC.to_timestamp(DateTime::strptime(DATE_FORMAT, text).ok()?).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_pattern_of_upstream_names_a_test() {
        let name = Name::parse("result_test_a_b_random-mm_0.3_40_20260411-190257").unwrap();
        assert_eq!((&*name.test, &*name.dataset), ("test_a_b", "random-mm"));
        assert_eq!((name.concurrency, name.rate, name.requests), (None, Some(0.3), 40));
        let name = Name::parse("result_test_a_random_4_16_in2500_outna_20260411-190257").unwrap();
        assert_eq!((&*name.dataset, name.concurrency), ("random-in2500", Some(4)));
        for stem in ["result", "run1", "result_1", "result_run_1_2", "result_20260411-190257"] {
            assert_eq!(Name::parse(stem), None, "{stem}");
        }
    }
}
