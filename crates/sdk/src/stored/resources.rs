//! The API server respells quantities (`0.5` becomes `500m`), which must not look like drift.

use std::collections::BTreeMap;

use k8s_openapi::{api::apps::v1::Deployment, apimachinery::pkg::api::resource::Quantity};

use crate::quantity;

type Amounts = Option<BTreeMap<String, Quantity>>;

/// Gives each request and limit in `wanted` the spelling that the same amount has in `live`.
pub fn spell_resources(wanted: &mut Deployment, live: &Deployment) {
    let wanted = wanted
        .spec
        .as_mut()
        .and_then(|spec| spec.template.spec.as_mut());
    let live = live
        .spec
        .as_ref()
        .and_then(|spec| spec.template.spec.as_ref());
    let (Some(wanted), Some(live)) = (wanted, live) else {
        return;
    };
    for (wanted, live) in wanted.containers.iter_mut().zip(&live.containers) {
        if let (Some(wanted), Some(live)) = (&mut wanted.resources, &live.resources) {
            respell(&mut wanted.requests, &live.requests);
            respell(&mut wanted.limits, &live.limits);
        }
    }
}

fn respell(wanted: &mut Amounts, live: &Amounts) {
    for (name, wanted) in wanted.iter_mut().flatten() {
        if let Some(live) = live.as_ref().and_then(|live| live.get(name))
            && is_stored_as(&wanted.0, &live.0)
        {
            wanted.clone_from(live);
        }
    }
}

fn is_stored_as(wanted: &str, live: &str) -> bool {
    let both = thousandths(wanted).zip(thousandths(live));
    both.is_some_and(|(wanted, live)| wanted == live)
}

/// The amount in thousandths, rounded up as the API server does.
fn thousandths(text: &str) -> Option<u128> {
    let billionths = u128::try_from(quantity::parse(text)?).ok()?;
    Some(billionths.div_ceil(1_000_000))
}

#[cfg(test)]
mod tests {
    use super::is_stored_as;

    #[test]
    fn amounts_are_compared_and_not_their_spelling() {
        for (wanted, live) in [
            ("0.5", "500m"),
            ("1.5Gi", "1536Mi"),
            ("1000", "1k"),
            ("1e3", "1k"),
            ("100u", "1m"),
        ] {
            assert!(is_stored_as(wanted, live), "{wanted}");
        }
        for (wanted, live) in [
            ("1G", "1Gi"),
            ("1m", "1M"),
            ("lots", "plenty"),
            ("1e999", "1e998"),
        ] {
            assert!(!is_stored_as(wanted, live), "{wanted}");
        }
    }
}
