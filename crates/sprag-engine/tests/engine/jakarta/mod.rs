//! The runtime rules of Jakarta Batch, and what sprag does where it differs. A comment names each test's rules.

mod chunks;
mod contexts;
mod errors;
mod flows;
mod operator;
mod partitions;
mod restarts;

use sprag_engine::{Action, Report};

/// The job's batch status and exit status.
fn ended(report: &Report) -> String {
    format!("{} {}", report.execution.status, report.execution.exit_status.as_deref().unwrap_or("-"))
}

/// Each step's name, batch status and exit status.
fn steps(report: &Report) -> Vec<String> {
    let steps = report.steps.iter();
    steps.map(|step| format!("{} {} {}", step.name, step.status, step.exit_status.as_deref().unwrap_or("-"))).collect()
}

fn to(name: &str) -> Action {
    Action::Next(name.to_owned())
}

fn end(exit_status: &str) -> Action {
    Action::End { exit_status: Some(exit_status.to_owned()) }
}

fn fail(exit_status: &str) -> Action {
    Action::Fail { exit_status: Some(exit_status.to_owned()) }
}

fn stop(exit_status: &str) -> Action {
    Action::Stop { exit_status: Some(exit_status.to_owned()), restart: None }
}
