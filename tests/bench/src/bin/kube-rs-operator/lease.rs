//! Leader election, which kube-rs lacks, with controller-runtime's default timing.

use std::time::Duration;

use anyhow::Result;
use k8s_openapi::{
    api::coordination::v1::{Lease, LeaseSpec},
    apimachinery::pkg::apis::meta::v1::MicroTime,
    jiff::Timestamp,
};
use knockon_bench::OPERATOR;
use kube::{Api, Client, api::PostParams};
use tokio::{
    sync::SetOnce,
    time::{Instant, sleep, timeout},
};

const LEASE_LENGTH: Duration = Duration::from_secs(15);
const RENEW_DEADLINE: Duration = Duration::from_secs(10);
const RETRY_PERIOD: Duration = Duration::from_secs(2);

/// Takes the lease, sets `elected`, and returns only when it cannot renew.
pub async fn hold(client: Client, elected: &SetOnce<()>) -> Result<()> {
    let leases = Api::<Lease>::namespaced(client, "default");
    let name = format!("kube-rs-{}", *OPERATOR);
    let mut lease = loop {
        match write(&leases, &name, vacant(&leases, &name).await?).await {
            Err(kube::Error::Api(status)) if status.code == 409 => {}
            taken => break taken?,
        }
    };
    elected.set(())?;
    loop {
        sleep(RETRY_PERIOD).await;
        lease = timeout(RENEW_DEADLINE, write(&leases, &name, Some(lease))).await??;
    }
}

/// Waits until the lease is absent or has stood still for its length.
async fn vacant(leases: &Api<Lease>, name: &str) -> Result<Option<Lease>> {
    let (mut last, mut changed_at) = (None, Instant::now());
    loop {
        let lease = leases.get_opt(name).await?;
        if lease.is_none() || (lease == last && changed_at.elapsed() > LEASE_LENGTH) {
            return Ok(lease);
        }
        if lease != last {
            (last, changed_at) = (lease, Instant::now());
        }
        sleep(RETRY_PERIOD).await;
    }
}

async fn write(leases: &Api<Lease>, name: &str, replaced: Option<Lease>) -> kube::Result<Lease> {
    let exists = replaced.is_some();
    let mut lease = replaced.unwrap_or_default();
    lease.metadata.name = Some(name.to_owned());
    lease.spec = Some(LeaseSpec {
        holder_identity: Some(std::process::id().to_string()),
        renew_time: Some(MicroTime(Timestamp::now())),
        ..Default::default()
    });
    if exists {
        leases.replace(name, &PostParams::default(), &lease).await
    } else {
        leases.create(&PostParams::default(), &lease).await
    }
}
