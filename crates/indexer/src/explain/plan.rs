//! What an edit would make the operators write.
//!
//! ```text
//! edits ──▶ Changes ──wakes──▶ Planner ──▶ Session ──NATS──▶ any indexer ──gRPC──▶ a replica
//!              ▲                  │ ◀──────────────── its reads and dry runs ──────────┘
//!              └──────────────────┴──▶ Report, cut to what the caller may get
//! ```
//!
//! A plan lives in one request. It stores nothing, and takes no claim and no slot of a real run.

mod changes;
mod edits;
mod planner;
mod report;
mod session;

use std::time::Duration;

use axum::{Json, http::header::CONTENT_TYPE, response::IntoResponse};
use http::StatusCode;
use knockon_api::plan::{PlanRequest, Terms};

use self::planner::Planner;
use super::{Body, Refusal, User};

pub(super) const PLANS_AT_ONCE: usize = 4;
/// The API server gives up on a request after a minute.
pub(crate) const MAX_DURATION: Duration = Duration::from_secs(30);

pub(super) async fn terms(user: User) -> Json<Terms> {
    let index = user.shared.index.lock();
    let sensitive = index.sensitive_types().map(Into::into).collect();
    Json(Terms { sensitive })
}

pub(super) async fn plan(
    mut user: User,
    body: Body<PlanRequest>,
) -> Result<impl IntoResponse, Refusal> {
    let Json(request) = body?;
    let _place = user.server.plans.clone().try_acquire_owned().map_err(|_| {
        let message = format!("the indexer is making {PLANS_AT_ONCE} plans already; try again");
        Refusal::new(StatusCode::TOO_MANY_REQUESTS, message)
    })?;
    let edits = edits::admit(&mut user, request.edits).await?;
    let report = Planner::new(&mut user).follow(edits).await?;
    let json = report.render(&mut user).await?;
    Ok(([(CONTENT_TYPE, "application/json")], json))
}
