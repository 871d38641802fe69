//! The commands. Results go to standard output; progress, logs and errors to standard error.

mod augment;
mod compare;
mod convert;
mod crds;
mod data;
mod eval;
mod export;
mod history;
mod init;
mod model;
mod operator;
mod output;
mod prune;
mod review;
mod run;
mod scan;
mod serve;
pub mod signal;
pub mod terminal;
mod train;
mod worker;

use std::process::ExitCode;

use anyhow::{Result, anyhow};
use clap::{CommandFactory, Parser, Subcommand};

/// Turns HTTP traffic into a web attack detector and keeps it running.
#[derive(Parser)]
#[command(name = "parapet", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Write a starter manifest for `parapet run`.
    Init(init::Init),
    /// Run a manifest's resources on this machine, without a cluster.
    Run(run::RunArgs),
    /// Print requests as native records, to show how a file is read.
    Convert(convert::Convert),
    /// Write the given requests and new ones made from them.
    Augment(augment::Augment),
    /// Train a detector, and write its bundle and report.
    Train(train::Train),
    /// Measure a model on labelled requests.
    Eval(eval::Eval),
    /// Score two models on the same requests, and show where they differ.
    Compare(compare::Compare),
    /// Judge the requests in logs and other files.
    Scan(scan::Scan),
    /// Serve a model to proxies and programs.
    Serve(serve::Serve),
    /// Open a page on which flagged requests are labelled.
    Review(review::Review),
    /// List the models of each training job, and what its gate said of them.
    History(history::History),
    /// Delete old events, and old artifacts that nothing refers to; a dry run by default.
    Prune(prune::Prune),
    /// Run the Kubernetes controller.
    Operator(operator::Operator),
    /// Print the custom resource definitions.
    Crds(crds::Crds),
    /// Print the script that completes these commands in a shell.
    Completions { shell: clap_complete::Shell },
    /// Do one step of a resource's run, as the operator's Jobs do.
    #[command(hide = true)]
    Worker(worker::Worker),
    /// Write the general model to a folder, for a pod of a later release to serve.
    #[command(hide = true)]
    ExportBuiltin(export::Export),
}

impl Command {
    async fn run(self) -> Result<()> {
        match self {
            Self::Init(command) => command.run(),
            Self::Run(command) => command.run().await,
            Self::Augment(command) => command.run().await,
            Self::Train(command) => command.run().await,
            Self::Eval(command) => command.run().await,
            Self::Convert(command) => command.run().await,
            Self::Compare(command) => command.run().await,
            Self::Review(command) => command.run().await,
            Self::History(command) => command.run().await,
            Self::ExportBuiltin(command) => command.run().await,
            Self::Scan(command) => command.run().await,
            Self::Serve(command) => command.run().await,
            Self::Prune(command) => command.run().await,
            Self::Operator(command) => command.run().await,
            Self::Crds(command) => command.run(),
            Self::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Cli::command(), "parapet", &mut script);
                terminal::print(&String::from_utf8(script)?)
            }
            Self::Worker(command) => command.run().await,
        }
    }
}

/// Runs the command that the process was started with.
pub fn main() -> ExitCode {
    let cli = Cli::parse();
    terminal::start_logging();
    // The usual message may quote a request.
    std::panic::set_hook(Box::new(|panic| {
        let at = panic.location().map(ToString::to_string);
        tracing::error!(at, "Parapet panicked; please report this");
    }));
    match run(cli.command) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) if error.is::<terminal::OutputClosed>() => ExitCode::SUCCESS,
        Err(error) if crate::nn::is_out_of_memory(&error) => {
            terminal::report(&error.context(crate::nn::OUT_OF_MEMORY));
            ExitCode::FAILURE
        }
        Err(error) => {
            terminal::report(&error);
            ExitCode::FAILURE
        }
    }
}

fn run(command: Command) -> Result<()> {
    // Tokio starts as many workers as `available_parallelism`, which follows a pod's CPU limit.
    let runtime = tokio::runtime::Runtime::new()?;
    let outcome = runtime.block_on(command.run());
    // A thread that still waits for standard input must not keep the process alive.
    runtime.shutdown_background();
    outcome
}

/// Runs blocking work where it may read sources and does not hold up the runtime.
pub async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    let done = tokio::task::spawn_blocking(work).await;
    done.map_err(|_| anyhow!("the work panicked"))?
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_arguments_of_every_command_are_consistent() {
        Cli::command().debug_assert();
    }
}
