//! `knockon watch`.

use std::{pin::pin, time::Duration};

use anyhow::Result;
use futures::{AsyncBufRead, AsyncBufReadExt, StreamExt};
use tokio::time::{sleep, timeout};

use knockon_api::explain::{Event, ObjectRef};

use crate::{
    client::{Client, Refused},
    output::{Format, note, print, print_json},
    show::RunLog,
};

const RECONNECT_PAUSE: Duration = Duration::from_millis(500);
/// Several heartbeats.
const LONGEST_SILENCE: Duration = Duration::from_secs(45);

/// Prints the runs that `words` and `namespace` select until interrupted, whichever indexer serves.
pub(crate) async fn follow(
    client: &Client,
    words: &[String],
    namespace: Option<String>,
    format: Format,
) -> Result<()> {
    let selection = (!words.is_empty())
        .then(|| client.select(words))
        .transpose()?;
    let in_namespace = |primary: &ObjectRef| namespace.iter().all(|it| *it == primary.namespace);
    let is_wanted = |primary: &ObjectRef| match &selection {
        // As in kubectl, a namespace means nothing for a cluster-scoped type.
        Some((type_, object)) => {
            *type_ == primary.type_
                && object.iter().all(|it| it.name == primary.name)
                && (primary.namespace.is_empty() || in_namespace(primary))
        }
        None => in_namespace(primary),
    };
    let mut stream = client.watch().await?;
    let mut log = RunLog::new(&client.kinds);
    if format == Format::Text {
        print(format_args!("{}\n", log.headings()))?;
    }
    loop {
        let mut lines = pin!(stream.lines());
        while let Ok(Some(Ok(line))) = timeout(LONGEST_SILENCE, lines.next()).await {
            match serde_json::from_str(&line) {
                Ok(Event::Run { primary, run }) if is_wanted(&primary.object) => match format {
                    Format::Text => print(format_args!("{}\n", log.line(&primary, &run)))?,
                    Format::Json => print_json(&line)?,
                },
                Ok(Event::Run { .. } | Event::Heartbeat) => {}
                Ok(Event::Gap) | Err(_) => note("Some runs are missing here."),
            }
        }
        note("The connection ended. Runs are missing until it is back.");
        stream = reopen(|| client.watch()).await?;
        note("The connection is back.");
    }
}

async fn reopen<S: AsyncBufRead, Opening: Future<Output = Result<S>>>(
    open: impl Fn() -> Opening,
) -> Result<S> {
    loop {
        sleep(RECONNECT_PAUSE).await;
        match open().await {
            Err(error) if !error.is::<Refused>() => {}
            result => return result,
        }
    }
}
