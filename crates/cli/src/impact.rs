//! `knockon impact`.

use anyhow::Result;
use knockon_core::TypeKey;
use serde_json::json;

use knockon_api::explain::{Impact, ImpactQuestion};

use crate::{
    client::{Client, Connection},
    command::Output,
    manifests::{Files, Manifest},
    output::{Format, print},
    show,
};

#[derive(Debug, clap::Args)]
pub struct ImpactOptions {
    /// The object, such as secret/db; it need not exist
    #[arg(
        value_name = "TYPE/NAME",
        required_unless_present = "filename",
        conflicts_with = "filename"
    )]
    words: Vec<String>,
    #[command(flatten)]
    files: Files,
    #[command(flatten)]
    connection: Connection,
    #[command(flatten)]
    output: Output,
}

pub(crate) async fn impact(options: ImpactOptions) -> Result<()> {
    let client = Client::connect(&options.connection).await?;
    let format = options.output.format;
    if options.files.is_empty() {
        let question = ImpactQuestion {
            object: client.object(&options.words)?,
            proposed: None,
        };
        return answer(&client, &question, format).await;
    }
    let namespace = client.namespace(Some(true));
    let bundle = options.files.read(&client.kinds, &namespace)?;
    for (position, manifest) in bundle.manifests.iter().enumerate() {
        if position > 0 && format == Format::Text {
            print("\n")?;
        }
        answer(&client, &question(manifest), format).await?;
    }
    bundle.report_skipped()
}

async fn answer(client: &Client, question: &ImpactQuestion, format: Format) -> Result<()> {
    let impact: Impact = client.ask("impact", question).await?;
    format.print(&impact, || show::impact(&impact, &client.kinds))
}

fn question(Manifest { object, body }: &Manifest) -> ImpactQuestion {
    let mut proposed = body.clone();
    if TypeKey::local(&object.type_.group, "", &object.type_.resource).is_always_sensitive() {
        let mut metadata = proposed["metadata"].take();
        metadata["annotations"].take();
        proposed = json!({"metadata": metadata});
    }
    ImpactQuestion {
        object: object.clone(),
        proposed: Some(proposed),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secrets_values_stay_on_this_machine() {
        let metadata = json!({"labels": {"app": "x"}, "annotations": {"copy": "hunter2"}});
        let manifest = Manifest {
            object: serde_json::from_value(json!({"resource": "secrets", "name": "db"})).unwrap(),
            body: json!({"metadata": metadata, "stringData": {"password": "hunter2"}}),
        };
        let sent = json!(question(&manifest)).to_string();
        assert!(sent.contains(r#""app":"x""#) && !sent.contains("hunter2"));
    }
}
