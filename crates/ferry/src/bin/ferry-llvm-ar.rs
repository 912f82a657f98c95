fn main() -> std::process::ExitCode {
    ferry::archiver_main("llvm-ar")
}
