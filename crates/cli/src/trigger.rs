//! `knockon trigger`.

use anyhow::{Result, bail};
use clap::builder::BoolishValueParser;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use knockon_api::explain::{ObjectRef, TRIGGERS, TriggerRequest, Triggered};

use crate::{
    client::{Client, Connection},
    command::Output,
    kinds::split_words,
    show,
};

#[derive(Debug, clap::Args)]
pub struct TriggerOptions {
    /// The primary, such as target/a; with --all or -l, its type
    #[arg(value_name = "TYPE[/NAME]", required = true)]
    words: Vec<String>,
    /// Every primary of the type in the namespace
    #[arg(long, env = "KNOCKON_ALL", value_parser = BoolishValueParser::new())]
    all: bool,
    /// The primaries with these labels, such as app=web,tier!=db
    #[arg(short = 'l', long, env = "KNOCKON_SELECTOR")]
    selector: Option<String>,
    /// With --all or -l, cover every namespace
    #[arg(short = 'A', long, env = "KNOCKON_ALL_NAMESPACES", value_parser = BoolishValueParser::new())]
    all_namespaces: bool,
    #[command(flatten)]
    connection: Connection,
    #[command(flatten)]
    output: Output,
}

pub(crate) async fn trigger(options: TriggerOptions) -> Result<()> {
    let client = Client::connect(&options.connection).await?;
    let request = request(&client, &options)?;
    let triggered: Triggered = client.post(TRIGGERS, &request).await?;
    let as_text = || show::triggered(&triggered, &request.object.namespace, &client.kinds);
    options.output.format.print(&triggered, as_text)
}

fn request(client: &Client, options: &TriggerOptions) -> Result<TriggerRequest> {
    // An unset shell variable must not select everything.
    let selector = options
        .selector
        .as_deref()
        .filter(|it| !it.trim().is_empty());
    match (
        split_words(&options.words)?,
        options.all || selector.is_some(),
    ) {
        ((_, Some(_)), true) => bail!("give a name, or --all or -l, but not both"),
        ((word, None), false) => {
            bail!("{word:?} is not TYPE/NAME; for many primaries, add --all or -l")
        }
        ((_, Some(_)), false) => Ok(TriggerRequest {
            object: client.object(&options.words)?,
            selector: None,
        }),
        ((word, None), true) => {
            let (type_, namespaced) = client.kinds.resolve(word)?;
            let namespace = if options.all_namespaces {
                String::new()
            } else {
                client.namespace(namespaced)
            };
            let selector = knockon_sdk::selector::parse(selector.unwrap_or_default())?;
            let selector = serde_json::to_value(LabelSelector::from(selector))?;
            Ok(TriggerRequest {
                object: ObjectRef {
                    type_,
                    namespace,
                    name: String::new(),
                },
                selector: Some(serde_json::from_value(selector)?),
            })
        }
    }
}
