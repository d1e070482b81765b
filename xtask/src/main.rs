fn main() -> std::process::ExitCode {
    perf_gate::cli::main()
}
