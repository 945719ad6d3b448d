//! A service that exists only here, as catalogue data.

use std::process::Command;

use clap::Parser;
use knockon_control_plane::{
    catalogue::{Catalogue, Child, Credential, Group, Inherit, Kind, Service},
    operators_for,
};
use knockon_local::Manifests;
use knockon_sandbox::crd::{Scope, StandIn};
use knockon_sdk::{ManifestOptions, Options};
use serde_json::json;

use super::{
    deployment::{Deployment, OPERATOR},
    plane::{Plane, without_admission},
    regular::{Regular, validates_the_merged_lifetime},
};
use crate::support::{Stack, eventually, read_yaml};

const KIND: Kind = Kind::new("lantern.openstack.org/v1beta1", "Lantern", "lanterns");
const LANTERN: Regular = Regular {
    section: "lantern",
    kind: "Lantern",
    images: &[("apiContainerImageURL", "lantern-api")],
};

fn catalogue() -> Catalogue {
    let child = Child::named("lantern", KIND)
        .inherits(&[Inherit::Secret, Inherit::Database, Inherit::Bus])
        .image("lanternAPIImage", "apiContainerImageURL")
        .group(Group::pair("apiServiceTemplate").marker("api.lantern"))
        .credential(Credential::new("lantern", "LanternPassword"))
        .default("apiTimeout", 60);
    Catalogue::openstack().with(
        Service::new("lantern", "Lantern")
            .off_by_default()
            .requires(&["Galera", "Keystone"])
            .child(child),
    )
}

/// Where the operator's process writes its manifests.
const MANIFESTS: &str = "LANTERN_MANIFESTS";
/// The flags of those manifests, a line each.
const MANIFEST_FLAGS: &str = "LANTERN_MANIFEST_FLAGS";

#[derive(Parser)]
struct Flags<T: clap::Args> {
    #[command(flatten)]
    options: T,
}

/// The `knockon` binary has no Lantern, so the test starts itself again to be the operator.
async fn be_the_operator(manifests: &str) {
    let flags = Flags::<Options>::parse_from(std::env::args().skip_while(|it| it != "--"));
    let printing = std::env::var(MANIFEST_FLAGS).unwrap();
    let printing =
        Flags::<ManifestOptions>::parse_from([OPERATOR].into_iter().chain(printing.lines()));
    let operators = operators_for(catalogue()).unwrap();
    let unfinished = format!("{manifests}.part");
    std::fs::write(
        &unfinished,
        knockon_sdk::manifests(&operators, &printing.options).unwrap(),
    )
    .unwrap();
    std::fs::rename(unfinished, manifests).unwrap();
    knockon_sdk::serve(operators, &flags.options).await.unwrap();
}

async fn stack_with_lantern() -> Stack {
    Stack::shared("lantern", async |stack| {
        stack.install_stand_ins(OPERATOR).await;
        stack.install_crds([StandIn::new("lantern.openstack.org", "v1beta1", KIND.name, KIND.plural, Scope::Namespaced).crd()]).await;
        stack.apply(json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"namespace": "knockon", "name": "knockon-control-plane"}})).await;

        let (deployment, file) = (Box::leak(Box::new(Deployment::new(stack, &catalogue(), "1"))), stack.dir().join("lantern.yaml"));
        let mut command = Command::new(std::env::current_exe().unwrap());
        let this_test = "control_plane::new_service::scenario_26_a_made_up_service_needs_only_catalogue_data";
        command.env_clear().env(MANIFESTS, &file).args(["--exact", this_test, "--nocapture", "--"]);
        command.env(MANIFEST_FLAGS, deployment.registration_flags().join("\n"));
        let replica = deployment.run(stack, command).await;
        eventually("the manifests", async || file.exists()).await;
        let manifests = Manifests::new(read_yaml(&file)).unwrap();
        stack.install(&manifests).await;
        Deployment::wait_until_working(stack, &replica, &manifests).await;
    })
    .await
}

#[tokio::test]
async fn scenario_26_a_made_up_service_needs_only_catalogue_data() {
    if let Ok(manifests) = std::env::var(MANIFESTS) {
        return be_the_operator(&manifests).await;
    }
    let unchecked = Plane::create_in(
        without_admission(stack_with_lantern().await).await,
        &LANTERN.spec(),
        Some(KIND),
    )
    .await;
    LANTERN.needs_no_template(&unchecked).await;

    let stack = stack_with_lantern().await;
    validates_the_merged_lifetime(&stack, LANTERN.spec(), "lantern", "applicationCredential").await;
    let plane = Plane::create_in(stack, &LANTERN.spec(), Some(KIND)).await;
    LANTERN.needs_no_template(&plane).await;
    LANTERN.has_a_credential(&plane).await;
    LANTERN.is_exposed(&plane).await;
    LANTERN.keeps_a_requested_secret(&plane).await;
    LANTERN.is_not_ready_on_an_old_generation(&plane).await;
}
