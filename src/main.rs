//! The `kernelflow` command.

fn main() -> std::process::ExitCode {
    kernelflow::Registry::default().main()
}
