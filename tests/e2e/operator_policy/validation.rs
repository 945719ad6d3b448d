//! Overlapping policies that arrive while the operator runs.

use serde_json::json;

use super::case::{Case, POLICY};
use super::status::*;

#[tokio::test]
async fn a_removal_applied_together_with_its_rival_deletes_nothing() {
    let case = Case::installed().await;
    let keeper = case.policy(POLICY, "enforce", json!({}));
    let remover = case.policy("rival", "enforce", json!({"complianceType": "mustnothave"}));
    // Sent back to back, so that the removal can start before the other has a status.
    let api = case.policies.api().await;
    for policy in [keeper, remover] {
        let (policy, params) = (
            case.policies.typed(policy),
            kube::api::PostParams::default(),
        );
        api.create(&params, &serde_json::from_value(policy).unwrap())
            .await
            .unwrap();
    }
    for name in [POLICY, "rival"] {
        case.expect_of(name, &[INVALID]).await;
    }
    assert!(
        !case
            .olm_writes()
            .iter()
            .any(|write| write.starts_with("delete"))
    );
}
