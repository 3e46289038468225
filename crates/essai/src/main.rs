//! The `essai` program.

fn main() -> std::process::ExitCode {
    essai::program(&essai::registry()).main()
}
