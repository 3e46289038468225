//! The `essai` program.

fn main() -> std::process::ExitCode {
    essai_cli::main(&essai::registry())
}
