//! The operator of `protocol_test.go` on the Rust SDK. `twin_test.go` has it in Go, and describes it.

use std::{collections::BTreeMap, env, process::ExitCode};

use k8s_openapi::api::core::v1::{ConfigMap, ServiceAccount};
use knockon_sdk::{Input, Operator, Result, Run};
use kube::ResourceExt;
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    net::TcpStream,
};

fn main() -> ExitCode {
    let name = env::var("TWIN_NAMESPACE").unwrap_or_default();
    let primaries = Input::<ConfigMap>::all().namespaces([&name]);
    let operator = Operator::named(&name, "0", primaries)
        .manages(Input::<ServiceAccount>::all().namespaces([&name]))
        .ignore_own_writes()
        .reconcile(reconcile);
    knockon_sdk::main(vec![operator])
}

async fn reconcile(primary: ConfigMap, run: Run) -> Result {
    let value = |annotations: &BTreeMap<String, String>| annotations.get("value").cloned();
    let (name, wanted) = (primary.name_any(), value(primary.annotations()));
    let Some(wanted) = wanted else {
        return Ok(());
    };
    let output = run.get::<ServiceAccount>(&name).await?;
    let found = output.and_then(|it| value(it.annotations()));

    let mut test = BufReader::new(TcpStream::connect(env::var("TWIN_TEST")?).await?);
    let (pid, found) = (std::process::id(), found.unwrap_or("-".into()));
    let report = format!("{pid} {name} {wanted} {found}\n");
    test.write_all(report.as_bytes()).await?;
    let mut order = String::new();
    test.read_line(&mut order).await?;

    if order.contains("write") {
        let mut output = ServiceAccount::default();
        output.metadata.name = Some(name);
        output.annotations_mut().insert("value".into(), wanted);
        run.apply(&output).await?;
    }
    if order.contains("again") {
        run.again();
    }
    Ok(())
}
