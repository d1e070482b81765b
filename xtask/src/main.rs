//! The binary, which is all in the library.

fn main() -> std::process::ExitCode {
    perf_gate::main()
}
