//! Fuzzes `perf_gate::fuzz::config`.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| perf_gate::fuzz::config(bytes));
