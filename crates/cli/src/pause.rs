//! `knockon pause` and `knockon resume`.

use anyhow::Result;
use knockon_api::explain::{PAUSES, PauseChanges, PauseRequest};

use crate::{
    client::{Client, Connection},
    command::Output,
    kinds::split_words,
    show,
};

#[derive(Debug, clap::Args)]
pub struct PauseOptions {
    #[command(flatten)]
    target: ResumeOptions,
    /// Why, for `status` and `why` to show
    #[arg(long, env = "KNOCKON_REASON", value_name = "TEXT")]
    reason: Option<String>,
}

#[derive(Debug, clap::Args)]
pub struct ResumeOptions {
    /// A primary, such as target/a, or the name of a whole operator
    #[arg(value_name = "TYPE/NAME|OPERATOR", required = true)]
    words: Vec<String>,
    /// Only this one of the operators that reconcile the primary
    #[arg(long, env = "KNOCKON_OPERATOR", value_name = "NAME")]
    operator: Option<String>,
    #[command(flatten)]
    connection: Connection,
    #[command(flatten)]
    output: Output,
}

pub(crate) async fn pause(options: PauseOptions) -> Result<()> {
    send(options.target, false, options.reason.unwrap_or_default()).await
}

pub(crate) async fn resume(options: ResumeOptions) -> Result<()> {
    send(options, true, String::new()).await
}

async fn send(options: ResumeOptions, resume: bool, reason: String) -> Result<()> {
    let client = Client::connect(&options.connection).await?;
    let (operator, object) = match (split_words(&options.words)?, options.operator) {
        ((word, None), None) => (Some(word.to_owned()), None),
        (_, operator) => (operator, Some(client.object(&options.words)?)),
    };
    let request = PauseRequest {
        operator,
        object,
        resume,
        reason,
    };
    let changes: PauseChanges = client.post(PAUSES, &request).await?;
    let as_text = || show::pause_changes(&changes, resume, &client.kinds);
    options.output.format.print(&changes, as_text)
}
