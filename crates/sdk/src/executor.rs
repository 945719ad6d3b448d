//! Calling an operator for one run. This needs a session and clusters, but no bus and no gRPC.

use std::{sync::Arc, time::Duration};

use knockon_client::Session;
use knockon_core::{self as model, Declaration, ObjectName, Outcome, Stage, Trace, TypeKey};
use knockon_kube::Clusters;
use parking_lot::Mutex;
use tokio::{runtime::Handle, time::timeout};
use tokio_util::task::AbortOnDropHandle;
use tracing::Instrument;

use crate::{
    cause::Cause,
    context::{Context, OperatorContext},
    error::NoRetry,
    lifecycle::Handler,
    operator::Operator,
    ops::events,
    preview::Preview,
    run::Run,
};

/// Executes the runs of one operator.
pub(crate) struct Executor {
    operator: Arc<OperatorContext>,
    handler: Handler,
    /// Where the operator's own code runs.
    runtime: Handle,
    timeout: Duration,
    resync: Option<Duration>,
}

/// How the operator's code failed.
struct Failed {
    error: String,
    no_retry: bool,
}

impl Executor {
    /// `declaration` comes from `OperatorSpec::declare`.
    pub fn new(
        Operator { spec, handler }: Operator,
        declaration: Declaration,
        clusters: Clusters,
        runtime: Handle,
        timeout: Duration,
    ) -> Self {
        let operator = Arc::new(OperatorContext {
            manager: format!("knockon-{}", spec.name),
            name: spec.name,
            declaration,
            clusters,
            ignores_own_writes: spec.ignores_own_writes,
            events: Mutex::default(),
            idle_applies: Mutex::default(),
            preview: None,
        });
        Self {
            operator,
            handler,
            runtime,
            timeout,
            resync: spec.resync,
        }
    }

    /// The same operator for previews, which leave no mark on what its real runs remember.
    pub fn previewing(&self, preview: &Arc<Preview>, runtime: &Handle) -> Self {
        let real = &self.operator;
        let operator = Arc::new(OperatorContext {
            name: real.name.clone(),
            manager: real.manager.clone(),
            declaration: real.declaration.clone(),
            clusters: real.clusters.clone(),
            ignores_own_writes: real.ignores_own_writes,
            events: Mutex::default(),
            idle_applies: Mutex::default(),
            preview: Some(preview.clone()),
        });
        Self {
            operator,
            handler: self.handler.clone(),
            runtime: runtime.clone(),
            ..*self
        }
    }

    pub fn declaration(&self) -> &Declaration {
        &self.operator.declaration
    }

    /// The types that the operator itself declares sensitive.
    pub fn sensitive_types(&self) -> Vec<TypeKey> {
        let sensitive = self.declaration().views.iter().filter(|it| it.1.sensitive);
        sensitive.map(|it| it.0.clone()).collect()
    }

    /// Calls the operator, records an Event if it fails, and ends the session. The caller drives the
    /// session meanwhile.
    pub async fn execute(
        &self,
        session: Session,
        primary: ObjectName,
        stage: Stage,
        cause: model::Cause,
        trace: Option<Trace>,
    ) -> Outcome {
        let run = Context::new(
            self.operator.clone(),
            session,
            primary,
            Cause::new(cause),
            trace,
        );
        let failed = self.isolate(&run, stage).await.err();
        // A run that met a conflict came to its verdict on an outdated view.
        let no_retry = failed.as_ref().is_some_and(|it| it.no_retry) && !run.has_conflicted();
        let outcome = run.outcome(failed.map(|it| it.error));
        if let Outcome::Failed(error) = &outcome {
            events::failure_event(&run, error).await;
        }
        if let Some(interval) = self.resync.filter(|_| stage == Stage::Live) {
            let jitter = (interval / 10_000).saturating_mul(fastrand::u32(..1000));
            run.requeue_after(interval.saturating_add(jitter));
        }
        let requeue_after = *run.state.requeue_after.lock();
        match outcome.clone() {
            Outcome::Failed(error) if no_retry => {
                run.state.session.fail_without_retry(error, requeue_after);
            }
            outcome => run.state.session.end(outcome, requeue_after),
        }
        outcome
    }

    /// Calls the operator in a task of its own, so that a panic or a hang fails only this run.
    async fn isolate(&self, run: &Context, stage: Stage) -> Result<(), Failed> {
        // The answer to Begin may have been so late that another replica has the primary by now.
        let claimed = run.state.session.until_claimed().await;
        claimed.map_err(|ended| Failed {
            error: ended.to_string(),
            no_retry: false,
        })?;
        let secrets = &run.state.secrets;
        let (handler, run) = (
            self.handler.clone(),
            Run {
                context: run.clone(),
            },
        );
        let task = self
            .runtime
            .spawn(async move { handler(run, stage).await }.in_current_span());
        let ended = timeout(self.timeout, AbortOnDropHandle::new(task)).await;
        let no_retry = matches!(&ended, Ok(Ok(Err(error))) if NoRetry::is_in(&**error));
        let error = match ended {
            Ok(Ok(Ok(()))) => return Ok(()),
            Ok(Ok(Err(error))) => knockon_core::describe(&*error),
            Ok(Err(panic)) => panic.to_string(),
            Err(_) => format!(
                "timed out after {}",
                humantime::format_duration(self.timeout)
            ),
        };
        let mut error = secrets.redact(&error);
        error.truncate(error.floor_char_boundary(Outcome::MAX_ERROR_LENGTH));
        Err(Failed { error, no_retry })
    }
}
