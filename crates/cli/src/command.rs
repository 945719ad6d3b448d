//! The commands' flags, and the question that each asks.

use std::io;

use anyhow::{Result, anyhow};
use clap::builder::BoolishValueParser;

use knockon_api::explain::{Graph, Status, StatusQuestion, Why};

use crate::{
    client::{Client, Connection},
    history::{HistoryOptions, history},
    impact::{ImpactOptions, impact},
    output::{Format, note, print},
    pause::{PauseOptions, ResumeOptions, pause, resume},
    show,
    text::escape,
    trigger::{TriggerOptions, trigger},
    ui::{UiOptions, ui},
    watch::follow,
};

/// A command that explains a running installation.
#[derive(Debug, clap::Subcommand)]
pub enum Command {
    /// Show the operators, their backlog, and what is failing or fought over
    Status(StatusOptions),
    /// Explain a primary's last run, and what it waits for
    Why(ObjectOptions),
    /// List the primaries that a change to an object would wake
    Impact(ImpactOptions),
    /// Draw what an object depends on, and what depends on it
    Graph(GraphOptions),
    /// Print runs as they end, each with its cause
    Watch(WatchOptions),
    /// Serve a read-only page with the operators, graphs and earlier runs
    Ui(UiOptions),
    /// Run a primary now, or many
    Trigger(TriggerOptions),
    /// List a primary's earlier runs, or the runs that wrote an object
    History(HistoryOptions),
    /// Start no more runs of a primary, or of a whole operator
    Pause(PauseOptions),
    /// End a pause, and run whatever has become due
    Resume(ResumeOptions),
}

#[derive(Debug, clap::Args)]
pub(crate) struct Output {
    /// How to print the answer
    #[arg(
        short = 'o',
        long = "output",
        env = "KNOCKON_OUTPUT",
        default_value = "text"
    )]
    pub format: Format,
}

#[derive(Debug, clap::Args)]
struct Overview {
    /// Cover every namespace, as without -n
    #[arg(short = 'A', long, env = "KNOCKON_ALL_NAMESPACES", value_parser = BoolishValueParser::new())]
    all_namespaces: bool,
    #[command(flatten)]
    connection: Connection,
    #[command(flatten)]
    output: Output,
}

impl Overview {
    fn namespace(&self) -> Option<String> {
        self.connection
            .namespace
            .clone()
            .filter(|_| !self.all_namespaces)
    }
}

#[derive(Debug, clap::Args)]
pub struct StatusOptions {
    /// Only this operator, with all its inputs
    operator: Option<String>,
    #[command(flatten)]
    overview: Overview,
}

#[derive(Debug, clap::Args)]
pub struct WatchOptions {
    /// Only the primaries of this type, or this one
    #[arg(value_name = "TYPE[/NAME]")]
    words: Vec<String>,
    #[command(flatten)]
    overview: Overview,
}

#[derive(Debug, clap::Args)]
pub struct ObjectOptions {
    /// The primary, such as target/a
    #[arg(value_name = "TYPE/NAME", required = true)]
    words: Vec<String>,
    #[command(flatten)]
    connection: Connection,
    #[command(flatten)]
    output: Output,
}

#[derive(Debug, clap::Args)]
pub struct GraphOptions {
    /// The object, such as target/a
    #[arg(value_name = "TYPE/NAME", required = true)]
    words: Vec<String>,
    #[command(flatten)]
    connection: Connection,
    /// How to print the graph
    #[arg(
        short = 'o',
        long = "output",
        env = "KNOCKON_OUTPUT",
        default_value = "text"
    )]
    format: GraphFormat,
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
enum GraphFormat {
    Text,
    Json,
    Mermaid,
    Dot,
}

impl Command {
    /// Asks, and prints the answer. The error is one line that is safe to print.
    pub async fn run(self) -> Result<()> {
        let result = match self {
            Self::Status(options) => status(options).await,
            Self::Why(options) => why(options).await,
            Self::Impact(options) => impact(options).await,
            Self::Ui(options) => ui(options).await,
            Self::Graph(options) => graph(options).await,
            Self::Watch(options) => watch(options).await,
            Self::History(options) => history(options).await,
            Self::Pause(options) => pause(options).await,
            Self::Resume(options) => resume(options).await,
            Self::Trigger(options) => trigger(options).await,
        };
        result.or_else(|error| match error.downcast_ref::<io::Error>() {
            // The reader has seen enough, as `head` has.
            Some(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
            _ => Err(anyhow!(escape(&one_line(&error)))),
        })
    }
}

/// An error and those of its causes that it does not quote.
pub(crate) fn one_line(error: &anyhow::Error) -> String {
    let mut causes: Vec<_> = error.chain().map(ToString::to_string).collect();
    causes.dedup_by(|cause, outer| outer.contains(&*cause));
    causes.join(": ")
}

async fn status(StatusOptions { operator, overview }: StatusOptions) -> Result<()> {
    let client = Client::connect(&overview.connection).await?;
    let question = StatusQuestion {
        operator,
        namespace: overview.namespace(),
    };
    let status: Status = client.ask("status", &question).await?;
    let as_text = || show::status(&status, &client.kinds, question.operator.is_some());
    overview.output.format.print(&status, as_text)
}

async fn why(options: ObjectOptions) -> Result<()> {
    let client = Client::connect(&options.connection).await?;
    let why: Why = client.ask("why", &client.object(&options.words)?).await?;
    options
        .output
        .format
        .print(&why, || show::why(&why, &client.kinds))
}

async fn graph(options: GraphOptions) -> Result<()> {
    let client = Client::connect(&options.connection).await?;
    let graph: Graph = client.ask("graph", &client.object(&options.words)?).await?;
    let tree = || show::tree(&graph, &client.kinds);
    let diagram = match options.format {
        GraphFormat::Text => return Format::Text.print(&graph, tree),
        GraphFormat::Json => return Format::Json.print(&graph, tree),
        GraphFormat::Mermaid => show::mermaid(&graph, &client.kinds),
        GraphFormat::Dot => show::dot(&graph, &client.kinds),
    };
    show::omissions(&graph).for_each(note);
    print(diagram)
}

async fn watch(WatchOptions { words, overview }: WatchOptions) -> Result<()> {
    let client = Client::connect(&overview.connection).await?;
    follow(
        &client,
        &words,
        overview.namespace(),
        overview.output.format,
    )
    .await
}
