/// A request makes many small allocations, and a job a few huge ones. This is quicker at both.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    learnd::cli::run()
}
