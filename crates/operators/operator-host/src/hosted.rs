//! One hosted operator: loading it, and running it once.

use std::ffi::OsString;
use std::fs;
use std::process::ExitStatus;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, ensure};
use k8s_openapi::jiff::Timestamp;
use knockon_sdk::{
    Builder, Operator, Run, Severity, Singleton,
    host::{self, BuilderExt},
};
use tokio::task::spawn_blocking;

use crate::binary::Binary;
use crate::declaration::Declaration;
use crate::output::{self, Output, Request, allow};
use crate::process::{Limits, Workspace, tail};
use crate::select::{KindNames, objects, select};
use crate::settings::{OperatorSettings, Settings};
use crate::wiring::wire;
use crate::{discovery, input};

/// All hosted operators share the ServiceAccount named after this.
const HOST: &str = "operator-host";
/// How much of a declaring command's log goes into an error, and of a run's into the debug log.
const QUOTED_BYTES: u64 = 500;
const LOGGED_BYTES: u64 = 32 * 1024;

pub(crate) struct Hosted {
    binary: Binary,
    declaration: Declaration,
    tuning: OperatorSettings,
    limits: Limits,
    kinds: KindNames,
}

fn singleton(binary: &Binary) -> Builder<Singleton> {
    Operator::singleton(&binary.operator_name(), env!("CARGO_PKG_VERSION"))
        .self_declared(HOST)
        // A binary may write the time in every run, and would then never rest.
        .ignore_own_writes()
}

/// An operator that reads nothing, and whose runs only say why.
pub(crate) fn disabled(binary: &Binary, fault: &anyhow::Error) -> Operator {
    let message = format!("{} is disabled: {fault:#}", binary.name);
    singleton(binary)
        .settings(&"disabled")
        .reconcile(move |run| {
            let message = message.clone();
            async move {
                host::announce(&run, Severity::Warning, "Disabled", &message).await;
                Err(message.into())
            }
        })
}

impl Hosted {
    /// Asks the binary what it reads and writes.
    pub async fn load(binary: &Binary, settings: &Settings) -> Result<Operator> {
        let (limits, tuning) = (settings.limits(), settings.tuning(binary));
        let inputs = ask(binary, "input-resources", limits).await?;
        let outputs = ask(binary, "output-resources", limits).await?;
        let declaration = Declaration::parse(&inputs, &outputs)?;
        let program = binary.clone();
        let digest = spawn_blocking(move || program.digest()).await?;
        let revision = (digest.context("cannot read it")?, &tuning, &declaration);
        let builder = wire(
            singleton(binary).settings(&revision),
            &declaration,
            &tuning.clusters,
        );
        let hosted = Arc::new(Self {
            binary: binary.clone(),
            declaration,
            tuning,
            limits,
            kinds: KindNames::default(),
        });
        let operator = builder.reconcile(move |run| hosted.clone().reconcile(run));
        host::validate(&operator)?;
        Ok(operator)
    }

    async fn reconcile(self: Arc<Self>, run: Run) -> knockon_sdk::Result {
        if let Some(period) = self.tuning.period {
            run.requeue_after(period);
        }
        let (faults, summary) = match self.execute(&run).await {
            Ok((status, output)) => {
                let summary = output.results.summary();
                (self.carry_out(&run, status, output).await, summary)
            }
            Err(fault) => (vec![format!("{fault:#}; nothing was sent")], String::new()),
        };
        if faults.is_empty() {
            host::announce(&run, Severity::Normal, "RunSucceeded", &summary).await;
            return Ok(());
        }
        let faults = faults.join("; ");
        let message = match &*summary {
            "" => faults.clone(),
            summary => format!("{faults}. Controllers: {summary}"),
        };
        host::announce(&run, Severity::Warning, "RunFailed", &message).await;
        Err(faults.into())
    }

    /// Runs `apply-configuration` on the current input. Fails unless the output is complete.
    async fn execute(&self, run: &Run) -> Result<(ExitStatus, Output)> {
        let clusters = &self.tuning.clusters;
        let mut files =
            input::lay_out(select(run, &self.declaration, clusters, &self.kinds).await?)?;
        if self.tuning.discovery {
            let discovery = discovery::files(run, clusters).await?;
            files.extend(
                discovery
                    .into_iter()
                    .map(|(name, content)| (name.into(), content)),
            );
        }
        let workspace = spawn_blocking(move || {
            let workspace = Workspace::new()?;
            input::write(&workspace.input(), &files).map(|()| workspace)
        })
        .await??;

        let arguments = self.arguments(&workspace);
        let ended = workspace
            .run(&self.binary.path, &arguments, self.limits)
            .await;
        tracing::debug!(
            stdout = tail(&workspace.stdout(), LOGGED_BYTES),
            stderr = tail(&workspace.stderr(), LOGGED_BYTES),
            "the operator's logs"
        );
        let status = ended?;
        spawn_blocking(move || {
            // Any other ending is a crash, even if it came after the results.
            let finished = matches!(status.code(), Some(0 | 1));
            let output = finished
                .then(|| output::read(&workspace.output()))
                .transpose()?;
            let output = output.flatten().map(|output| (status, output));
            // Its log is not quoted: it has read Secrets, and errors go into Events and onto the bus.
            output.with_context(|| format!("its output is incomplete: it ended with {status}"))
        })
        .await?
    }

    fn arguments(&self, workspace: &Workspace) -> Vec<OsString> {
        let mut arguments = vec![
            "apply-configuration".into(),
            "--input-dir".into(),
            workspace.input().into(),
            "--output-dir".into(),
            workspace.output().into(),
            // With its fraction, since operators derive the names of Events from it.
            "--now".into(),
            Timestamp::now().to_string().into(),
        ];
        if let Some(list) = &self.tuning.controllers {
            arguments.extend(["--controllers".into(), list.into()]);
        }
        arguments
    }

    /// Sends every request that is allowed, and returns all that went wrong.
    async fn carry_out(&self, run: &Run, status: ExitStatus, output: Output) -> Vec<String> {
        let mut faults: Vec<_> = output.results.failures().chain(output.faults).collect();
        for request in output.requests {
            faults.extend(
                self.send(run, request)
                    .await
                    .err()
                    .map(|it| format!("{it:#}")),
            );
        }
        if faults.is_empty() && !status.success() {
            faults.push(format!("it ended with {status}"));
        }
        faults
    }

    async fn send(&self, run: &Run, request: Request) -> Result<()> {
        let checked = allow::check(&request, &self.declaration);
        let resource = checked.with_context(|| format!("{request} was not sent"))?;
        let cluster = self.tuning.clusters.of(request.cluster_type);
        let objects = objects(run, cluster, resource, &request.object.namespace);
        Ok(objects.send(request.into_write()).await?)
    }
}

/// What one of the two declaring commands prints.
async fn ask(binary: &Binary, command: &'static str, limits: Limits) -> Result<Vec<u8>> {
    let workspace = Workspace::new()?;
    let status = workspace
        .run(&binary.path, &[command.into()], limits)
        .await
        .context(command)?;
    ensure!(
        status.success(),
        ending(&workspace, status).context(command)
    );
    Ok(fs::read(workspace.stdout())?)
}

fn ending(workspace: &Workspace, status: ExitStatus) -> anyhow::Error {
    match &*tail(&workspace.stderr(), QUOTED_BYTES) {
        "" => anyhow!("it ended with {status}"),
        log => anyhow!("it ended with {status}, saying: {log}"),
    }
}
