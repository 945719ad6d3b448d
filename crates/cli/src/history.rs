//! `knockon history`.

use anyhow::Result;
use clap::builder::BoolishValueParser;
use k8s_openapi::jiff::Timestamp;
use knockon_api::explain::{History, HistoryQuestion};

use crate::{
    client::{Client, Connection},
    command::Output,
    show,
};

#[derive(Debug, clap::Args)]
pub struct HistoryOptions {
    /// A primary, or anything that runs have written; it need not exist any more
    #[arg(value_name = "TYPE/NAME", required = true)]
    words: Vec<String>,
    /// Only runs since a time, such as 2026-01-31T03:00:00Z, or within the last while, such as 12h
    #[arg(long, env = "KNOCKON_SINCE", value_name = "DURATION|TIME", value_parser = |text: &str| since(text, Timestamp::now()))]
    since: Option<Timestamp>,
    /// At most so many runs; those that found nothing to do are left out first [default: 1000]
    #[arg(long, env = "KNOCKON_LIMIT", value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1000))]
    limit: Option<u16>,
    /// Also list the runs that led to these, and those that followed from them
    #[arg(long, env = "KNOCKON_CASCADE", value_parser = BoolishValueParser::new())]
    cascade: bool,
    #[command(flatten)]
    connection: Connection,
    #[command(flatten)]
    output: Output,
}

/// A time without a zone is in UTC, as the command prints it.
fn since(text: &str, now: Timestamp) -> Result<Timestamp, &'static str> {
    if let Ok(span) = humantime::parse_duration(text) {
        return Ok(now.checked_sub(span).unwrap_or(Timestamp::UNIX_EPOCH));
    }
    let mut forms = ["", "Z", "T00:00Z"].into_iter();
    let time = forms.find_map(|rest| format!("{text}{rest}").parse().ok());
    time.ok_or("use a duration such as 90m, or a time such as 2026-01-31T03:00:00Z")
}

pub(crate) async fn history(options: HistoryOptions) -> Result<()> {
    let client = Client::connect(&options.connection).await?;
    let question = HistoryQuestion {
        object: client.object(&options.words)?,
        since: options.since,
        limit: options.limit.map(Into::into),
        cascade: options.cascade,
        woken: false,
    };
    let history: History = client.ask("history", &question).await?;
    let as_text = || show::history(&history, &client.kinds);
    options.output.format.print(&history, as_text)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn since_takes_a_duration_or_a_time() {
        let now = "2026-01-31T12:00:00Z".parse().unwrap();
        for (text, expected) in [
            ("1h30m", "2026-01-31T10:30:00Z"),
            ("2d", "2026-01-29T12:00:00Z"),
            ("99999y", "1970-01-01T00:00:00Z"),
            ("2026-01-31T03:00:00+01:00", "2026-01-31T02:00:00Z"),
            ("2026-01-31 03:00:00", "2026-01-31T03:00:00Z"),
            ("2026-01-31", "2026-01-31T00:00:00Z"),
        ] {
            assert_eq!(since(text, now).unwrap().to_string(), expected, "{text}");
        }
        for text in ["", "5", "-1h", "last night"] {
            assert!(since(text, now).is_err(), "{text}");
        }
    }
}
