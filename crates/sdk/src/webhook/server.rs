//! Serving webhooks over TLS.

use std::{net::SocketAddr, path::PathBuf};

use axum::{
    Router,
    extract::DefaultBodyLimit,
    routing::{MethodRouter, post},
    serve::Listener,
};
use knockon_kube::Api;
use knockon_runtime::{
    Service,
    tls::{self, TlsListener},
};

use super::review::{self, ToResponse};
use crate::{admission::Hook, error::Result, operator::Operator};

/// A review holds two objects, each of at most the API server's 3 MiB.
const BODY_LIMIT: usize = 7 << 20;
/// A review for conversion holds a whole list.
const CONVERSION_BODY_LIMIT: usize = 128 << 20;

/// The flags of a replica's webhook server.
#[derive(Clone, Debug, clap::Args)]
#[group(id = "webhook-server")]
#[command(next_help_heading = "Admission")]
pub(crate) struct ServerOptions {
    /// Where to serve the operator's webhooks, if it has any [default: nowhere]
    #[arg(
        long,
        env = "KNOCKON_WEBHOOK_ADDRESS",
        value_name = "ADDRESS",
        requires = "webhook_cert_dir"
    )]
    webhook_address: Option<SocketAddr>,

    /// The directory with their tls.crt and tls.key; a new connection gets what is there then
    #[arg(long, env = "KNOCKON_WEBHOOK_CERT_DIR", value_name = "DIR")]
    webhook_cert_dir: Option<PathBuf>,
}

/// Starts listening if the flags ask for that, and returns whether they do. The server lasts as long
/// as the process, because runs that are finishing may still write their primaries.
pub(crate) async fn serve(
    service: &Service,
    options: &ServerOptions,
    operators: &[Operator],
) -> Result<bool> {
    let mut routes = Router::new();
    for Operator { spec, .. } in operators {
        for conversion in spec.conversions.iter().cloned() {
            let path = conversion.path();
            let convert = post(move |body| review::convert(conversion, body));
            routes = routes.route(
                &path,
                convert.layer(DefaultBodyLimit::max(CONVERSION_BODY_LIMIT)),
            );
        }
        if let Some(hook) = spec.webhooks.mutate.clone() {
            routes = routes.route(
                &format!("/mutate/{}", spec.name),
                route(hook, review::patch, service.clusters().named("")),
            );
        }
        if let Some(hook) = spec.webhooks.validate.clone() {
            routes = routes.route(
                &format!("/validate/{}", spec.name),
                route(hook, review::allow_or_deny, service.clusters().named("")),
            );
        }
    }
    let (Some(address), Some(dir), true) = (
        options.webhook_address,
        &options.webhook_cert_dir,
        routes.has_routes(),
    ) else {
        return Ok(false);
    };
    let listener = TlsListener::bind(address, tls::server_config(dir)?).await?;
    tracing::info!(address = %listener.local_addr()?, "serving admission webhooks");
    tokio::spawn(
        axum::serve(listener, routes.layer(DefaultBodyLimit::max(BODY_LIMIT))).into_future(),
    );
    Ok(true)
}

fn route<T: Send + 'static>(hook: Hook<T>, to_response: ToResponse<T>, api: Api) -> MethodRouter {
    post(move |body| review::answer(hook, to_response, api, body))
}
