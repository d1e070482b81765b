//! Matrices whose conversion the gate must be able to read.

use serde_json::{Value, json};

use crate::fuzz::scratch;
use crate::fuzz::written::check_matrix;
use crate::upstream::matrix::convert;

/// Those of a test with this one benchmark.
fn warnings(benchmark: Value) -> String {
    let test =
        json!({"test_name": "t", "server_params": {"model": "m"}, "benchmark_params": [benchmark]});
    let file = json!([test]).to_string().into_bytes();
    check_matrix(&file, true);
    check_matrix(&file, false);
    let folder = scratch(&[("a.json", &file)]);
    convert(&folder.path().join("a.json"), false).unwrap().warnings.join("\n")
}

#[test]
fn a_figure_that_overflows_in_our_unit_is_dropped() {
    let said = warnings(json!({"dataset": "random", "baseline": {"latency_mean": 1e308}}));
    assert!(said.contains("`latency_mean` is dropped: it is too large"), "{said}");
}
