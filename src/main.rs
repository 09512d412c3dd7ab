//! The `kernelflow` command.

/// The system's allocator hands each epoch's buffers back to the kernel, which costs a tenth of a quick job.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    kernelflow::Registry::default().main()
}
