//! The `kernelflow` command.

fn main() -> std::process::ExitCode {
    // glibc hands each epoch's buffers back to the kernel, which costs a tenth of a quick job, until it
    // has seen a larger block freed. See the dynamic thresholds in mallopt(3).
    drop(std::hint::black_box(Vec::<u8>::with_capacity(16 << 20)));
    kernelflow::Registry::default().main()
}
