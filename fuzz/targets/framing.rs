//! Fuzzes `perf_gate::fuzz::framing`.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| perf_gate::fuzz::framing(bytes));
