//! deflake: the command line and the language server, in one binary.

mod cli;
mod diagnose;
mod findings;
mod history;
mod import;
mod job;
mod lsp;
mod model;
mod policy;
mod project;
mod report;
mod text;

fn main() -> std::process::ExitCode {
    // SAFETY: no other thread has started yet.
    unsafe { project::scratch::forget_repository_variables() };
    cli::main()
}
