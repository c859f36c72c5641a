fn main() -> std::process::ExitCode {
    mpi_harness::main()
}
