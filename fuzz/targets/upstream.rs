//! Fuzzes `perf_gate::fuzz::upstream`.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| perf_gate::fuzz::upstream(bytes));
