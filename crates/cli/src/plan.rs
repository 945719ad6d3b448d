//! `knockon plan`.

mod edits;

use std::{io, process::ExitCode};

use anyhow::{Result, ensure};
use clap::builder::BoolishValueParser;
use knockon_api::plan::{PLANS, Plan, PlanRequest, TERMS, Terms, Tone};

use self::edits::Editor;
use crate::{
    client::{Client, Connection},
    command::{Output, one_line},
    kinds::Kinds,
    manifests::Files,
    output::note,
    text::{BAD, GOOD, PLAIN, Page, STRONG, Text, WARNING},
};

/// The indexer's limit on a request.
const MAX_REQUEST_MIB: usize = 3;

/// The flags of `knockon plan`.
#[derive(Debug, clap::Args)]
#[command(mut_arg("filename", |flag| flag.required(true)))]
pub struct PlanOptions {
    #[command(flatten)]
    files: Files,
    /// Plan the deletion of these objects
    #[arg(long, env = "KNOCKON_DELETE", value_parser = BoolishValueParser::new())]
    delete: bool,
    /// Whose earlier fields are removed if a manifest leaves them out
    #[arg(
        long,
        env = "KNOCKON_FIELD_MANAGER",
        value_name = "NAME",
        default_value = knockon_kube::overlay::KUBECTL
    )]
    field_manager: String,
    #[command(flatten)]
    connection: Connection,
    #[command(flatten)]
    output: Output,
}

impl PlanOptions {
    /// Prints the plan. As with `kubectl diff`, the exit code is 0 if nothing would change, 1 if
    /// something would, and 2 after an error.
    pub async fn run(self) -> ExitCode {
        match self.plan().await {
            Ok(differs) => ExitCode::from(u8::from(differs)),
            Err(error) => {
                note(format_args!("error: {}", one_line(&error)));
                ExitCode::from(2)
            }
        }
    }

    async fn plan(&self) -> Result<bool> {
        let client = Client::connect(&self.connection).await?;
        let namespace = client.namespace(Some(true));
        let mut bundle = self.files.read(&client.kinds, &namespace)?;
        let terms: Terms = client.post(&format!("{PLANS}/{TERMS}"), &()).await?;
        let editor = Editor::new(client.api(), &self.field_manager, terms);
        for manifest in std::mem::take(&mut bundle.manifests) {
            let tried = if self.delete {
                editor.delete(&manifest.object, &manifest.body).await
            } else {
                editor.apply(&manifest.object, manifest.body.clone()).await
            };
            match tried {
                Ok(()) => bundle.manifests.push(manifest),
                Err(error) => {
                    let object = client.kinds.name_from("", &manifest.object);
                    bundle
                        .skipped
                        .push(format!("{object}: {}", one_line(&error)));
                }
            }
        }
        let (changes, edits): (Vec<_>, _) = editor.finish().await.into_iter().unzip();
        let (differs, request) = (!changes.is_empty(), PlanRequest { edits });
        ensure!(
            serde_json::to_vec(&request)?.len() <= MAX_REQUEST_MIB << 20,
            "the objects that change have over {MAX_REQUEST_MIB} MiB; plan them in parts"
        );
        let mut plan = if differs {
            client.post(PLANS, &request).await?
        } else {
            Plan::default().finish()
        };
        plan.edits = changes;
        plan.complete &= bundle.skipped.is_empty();
        if !bundle.manifests.is_empty() {
            let as_text = || page(&plan, &client.kinds);
            let printed = self.output.format.print(&plan, as_text);
            printed.or_else(|error| match error.downcast_ref::<io::Error>() {
                Some(it) if it.kind() == io::ErrorKind::BrokenPipe => Ok(()),
                _ => Err(error),
            })?;
        }
        bundle.report_skipped()?;
        Ok(differs)
    }
}

fn page(plan: &Plan, kinds: &Kinds) -> Page {
    let mut page = Page::default();
    for (tone, line) in plan.lines(&|object| kinds.name_from("", object)) {
        let style = match tone {
            Tone::Plain => PLAIN,
            Tone::Heading => STRONG,
            Tone::Added => GOOD,
            Tone::Removed => BAD,
            Tone::Warning => WARNING,
        };
        page.line(Text::new(style, line));
    }
    page
}
