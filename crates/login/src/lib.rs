//! Admits clients to NATS by their ServiceAccount tokens, which they give as passwords.
//!
//! One runs beside each NATS server, and answers that server's auth callouts. The two share a key
//! that is made when their pod starts, so no Secret holds a way to log in.

mod policy;

use std::{path::PathBuf, time::Duration};

use anyhow::{Context, Result, bail, ensure};
use knockon_bus::callout::{Access, Callout, Login};
use knockon_kube::{
    Api,
    access::{self, AUDIENCE},
};
use knockon_runtime::Service;
use tokio::time::timeout;

/// A client gives up after this long, and tries again.
const REVIEW_TIMEOUT: Duration = Duration::from_secs(5);

/// The flags of the login service.
#[derive(Clone, Debug, clap::Args)]
#[group(id = "login")]
pub struct Options {
    /// The namespace of the watcher's and the indexer's ServiceAccounts
    #[arg(long, short, env = "KNOCKON_NAMESPACE", default_value = "knockon")]
    namespace: String,

    /// A private directory, shared with the server, in which to make its `issuer` and `password`
    #[arg(long, env = "KNOCKON_KEY_DIR", value_name = "DIR")]
    key_dir: PathBuf,

    #[command(flatten)]
    bus: knockon_bus::Options,

    #[command(flatten)]
    service: knockon_runtime::Options,
}

/// Runs until SIGTERM or SIGINT.
pub async fn serve(options: &Options) -> Result<()> {
    let (service, starting) = Service::start("knockon-login", &options.service).await?;
    let callout = Callout::new(&options.bus, &options.key_dir)
        .with_context(|| format!("cannot keep a key in {}", options.key_dir.display()))?;
    let nats = options.bus.nats.to_string();
    let Some(connection) = service.wait_for(&nats, || callout.connect()).await else {
        return Ok(());
    };
    drop(starting);
    let api = service.clusters().named("");
    let serving = callout.serve(&connection, async |login: &Login| {
        let verdict = timeout(REVIEW_TIMEOUT, review(&api, &options.namespace, login)).await;
        let verdict = verdict.context("the API server does not answer").flatten();
        // The server logs the reason.
        verdict.map_err(|error| format!("{error:#}"))
    });
    match service.stopping().run_until_cancelled(serving).await {
        Some(ended) => {
            ended?;
            bail!("the NATS client has shut down")
        }
        None => Ok(()),
    }
}

async fn review(api: &Api, namespace: &str, login: &Login) -> Result<Access> {
    ensure!(!login.password.is_empty(), "the client gave no password");
    let account = access::authenticate(api, &login.password).await;
    let account = account
        .context("cannot review the token")?
        .with_context(|| {
            format!(
                "the password is not a current ServiceAccount token for the audience {AUDIENCE}"
            )
        })?;
    let granted = policy::access(&account, &login.user, namespace)?;
    // Those of the platform's namespace need none: the operator host writes its own declarations.
    if account.namespace != namespace {
        let declared = access::declared_accounts(api).await;
        ensure!(
            declared
                .context("cannot list OperatorInputs")?
                .contains(&account),
            "no OperatorInputs names the ServiceAccount {account}"
        );
    }
    tracing::debug!(%account, user = login.user, "admitted");
    Ok(granted)
}
