//! Fuzzes `perf_gate::fuzz::dataset`.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| perf_gate::fuzz::dataset(bytes));
