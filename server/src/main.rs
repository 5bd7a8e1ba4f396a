//! deflake: the command line and the language server, in one binary.

mod cli;
mod job;
mod model;
mod project;
mod text;

fn main() -> std::process::ExitCode {
    cli::main()
}
