//! deflake: the command line and the language server, in one binary.

mod cli;
mod diagnose;
mod engine;
mod findings;
mod framework;
mod history;
mod import;
mod job;
mod lsp;
mod markdown;
mod model;
mod platform;
mod policy;
mod project;
mod report;
mod runner;
mod sync;
#[cfg(test)]
mod testing;
mod text;

fn main() -> std::process::ExitCode {
    if std::env::args_os().nth(1).is_some_and(|argument| argument == runner::guardian::ARGUMENT) {
        runner::guardian::serve();
        return std::process::ExitCode::SUCCESS;
    }
    // SAFETY: no other thread has started yet.
    unsafe { project::scratch::forget_repository_variables() };
    cli::main()
}
