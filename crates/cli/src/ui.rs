//! `knockon ui`: a page on loopback that asks what the other commands ask.
//!
//! ```text
//! browser ──▶ guard: this host, this page, this user, the link's secret
//!               ├─▶ the page's files, from `page/`
//!               └─▶ questions ──kubeconfig──▶ indexer; a graph comes back as a drawing
//! ```

mod browser;
mod drawing;
mod guard;
mod questions;
mod socket_owner;

use std::{
    net::{Ipv4Addr, SocketAddr},
    sync::Arc,
};

use anyhow::{Context, Result};
use axum::{Router, middleware::from_fn_with_state, routing::get};
use clap::builder::BoolishValueParser;
use http::header::CONTENT_TYPE;
use tokio::{
    net::TcpListener,
    signal::unix::{SignalKind, signal},
};

use self::guard::Guard;
use crate::{
    client::{Client, Connection},
    output::{note, print},
};

macro_rules! files {
    ($($name:literal),* $(,)?) => {
        &[$(($name, include_str!(concat!("../page/", $name)))),*]
    };
}

/// Each file's name and content.
const FILES: &[(&str, &str)] = files![
    "api.js",
    "cascade.js",
    "charts.css",
    "dom.js",
    "graph.js",
    "icon.svg",
    "index.html",
    "keys.js",
    "main.js",
    "object.js",
    "operators.js",
    "page.css",
    "parts.css",
    "parts.js",
    "primaries.js",
    "route.js",
    "timeline.js",
    "words.js",
];

#[derive(Debug, clap::Args)]
pub struct UiOptions {
    /// The port on 127.0.0.1 [default: a free one]
    #[arg(long, env = "KNOCKON_PORT")]
    port: Option<u16>,
    /// Open the page in $BROWSER, or else in the default browser
    #[arg(long, env = "KNOCKON_OPEN", value_parser = BoolishValueParser::new())]
    open: bool,
    #[command(flatten)]
    connection: Connection,
}

/// Serves until SIGINT or SIGTERM.
pub(crate) async fn ui(options: UiOptions) -> Result<()> {
    let client = Client::connect(&options.connection).await?;
    let wanted = SocketAddr::from((Ipv4Addr::LOCALHOST, options.port.unwrap_or(0)));
    let listener = TcpListener::bind(wanted).await;
    let listener = listener.with_context(|| format!("cannot listen on {wanted}"))?;
    let guard = Arc::new(Guard::new(listener.local_addr()?)?);
    let (mut interrupt, mut terminate) = (
        signal(SignalKind::interrupt())?,
        signal(SignalKind::terminate())?,
    );

    let link = guard.link();
    print(format_args!("{link}\n"))?;
    note(format_args!(
        "That link shows {} with your rights, until Ctrl-C.",
        client.server
    ));
    let opened = options.open.then(|| browser::open(&link)).transpose();
    let _redirect = opened.inspect_err(|error| note(format_args!("{error:#}")));

    let routes = files()
        .merge(questions::routes(client))
        .layer(from_fn_with_state(guard, guard::admit));
    let service = routes.into_make_service_with_connect_info::<guard::Peer>();
    tokio::select! {
        result = axum::serve(listener, service) => result?,
        _ = interrupt.recv() => {}
        _ = terminate.recv() => {}
    }
    Ok(())
}

fn files() -> Router {
    FILES.iter().fold(Router::new(), |routes, (name, content)| {
        let media_type = match name.rsplit('.').next() {
            Some("html") => "text/html; charset=utf-8",
            Some("css") => "text/css; charset=utf-8",
            Some("svg") => "image/svg+xml",
            _ => "text/javascript; charset=utf-8",
        };
        let path = format!("/{}", name.trim_end_matches("index.html"));
        routes.route(&path, get(([(CONTENT_TYPE, media_type)], *content)))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_file_of_the_page_is_built_in() {
        let entries = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/page")).unwrap();
        for entry in entries {
            let name = entry.unwrap().file_name().into_string().unwrap();
            let is_served = FILES.iter().any(|(it, _)| *it == name);
            assert_eq!(is_served, name != "types.d.ts", "{name}");
        }
    }
}
