fn main() -> std::process::ExitCode {
    learnd::cli::run()
}
