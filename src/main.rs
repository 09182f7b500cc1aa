//! The `faultmap` program.

fn main() -> std::process::ExitCode {
    faultmap::run()
}
