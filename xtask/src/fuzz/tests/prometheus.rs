//! Prometheus's text format, with any label and any spacing.

use std::collections::BTreeMap;

use proptest::prelude::*;
use proptest::sample::select;

use super::{for_all, text, truncations};
use crate::record::Increase;
use crate::server::prometheus::Scrape;

type Labels = BTreeMap<String, String>;

fn labels() -> impl Strategy<Value = Labels> {
    let key = select(vec!["model", "stage", "_a1"]).prop_map(str::to_owned);
    prop::collection::btree_map(key, text(), 0..4)
}

/// Up to its value.
fn series(name: &str, labels: &Labels, gap: &str) -> String {
    let pair = |(key, value): (&String, &String)| {
        let value = value.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n");
        format!("{key}{gap}={gap}\"{value}\"{gap},{gap}")
    };
    format!("vllm_omni:{name}{gap}{{{}}} ", String::from_iter(labels.iter().map(pair)))
}

#[test]
fn counters_read_back_with_their_labels() {
    let counters = prop::collection::btree_map(labels(), 0.0..1e12, 1..5);
    let spelling = (select(vec!["", " ", "\t"]), select(vec!["\n", "\r\n", " 1700000000\n"]));
    for_all(100, (counters, spelling), |(counters, (gap, ending))| {
        let line = |(labels, value): (&Labels, &f64)| {
            format!("# HELP a 1\n{}{value:e}{ending}", series("a_total", labels, gap))
        };
        let scrape = Scrape::parse(&String::from_iter(counters.iter().map(line))).unwrap();
        let increase = |(labels, amount)| Increase { name: "a_total".to_owned(), labels, amount };
        let expected = counters.into_iter().map(increase).collect();
        assert_eq!(scrape.since(&Scrape::parse("up 1").unwrap()), Some(expected));
    });
}

#[test]
fn a_line_that_stops_before_its_value_is_no_sample() {
    for_all(100, labels(), |labels| {
        let line = series("a_total", &labels, " ") + "1";
        for start in truncations(line.as_bytes()) {
            assert_eq!(Scrape::parse(&String::from_utf8_lossy(start)), None);
        }
    });
}
