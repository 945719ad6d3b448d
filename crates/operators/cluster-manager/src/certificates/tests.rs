use serde_json::json;

use super::*;
use crate::hub::with_spec;

const START: i64 = 1_800_000_000;

#[derive(Clone, Default)]
struct Stored {
    signer: Option<Secret>,
    bundle: Option<ConfigMap>,
    leaf: Option<Secret>,
    wait: u64,
}

impl Stored {
    fn on_day(&self, day: i64) -> Self {
        self.for_hosts(day, &["a.example", "192.0.2.1"])
    }

    fn for_hosts(&self, day: i64, hosts: &[&str]) -> Self {
        let hosts: Vec<_> = hosts.iter().copied().map(String::from).collect();
        let now = START + day * DAY;
        let mut authority =
            Authority::new(self.signer.as_ref(), self.bundle.as_ref(), now).unwrap();
        with_spec(json!({}), |hub| Self {
            signer: Some(authority.signer_secret(hub)),
            bundle: Some(authority.bundle_config_map(hub)),
            leaf: Some(
                authority
                    .serving_secret(hub, "leaf", &hosts, self.leaf.as_ref())
                    .unwrap(),
            ),
            wait: authority.seconds_to_next_change(),
        })
    }

    fn trusted(&self) -> Vec<Certificate> {
        let data = self.bundle.as_ref().unwrap().data.as_ref().unwrap();
        Certificate::all_in(data[BUNDLE_KEY].as_bytes())
    }
}

#[test]
fn a_leaf_is_kept_until_four_fifths_of_its_life() {
    let first = Stored::default().on_day(0);
    assert_eq!(first.wait, 24 * 86_400);
    assert_eq!(first.on_day(23).leaf, first.leaf);
    let renewed = first.on_day(24);
    assert_ne!(renewed.leaf, first.leaf);
    assert_eq!(renewed.signer, first.signer);
}

#[test]
fn a_new_ca_goes_first_and_the_old_one_is_trusted_until_it_expires() {
    let old = Stored::default().on_day(0).on_day(291);
    let new = old.on_day(292);
    assert_ne!(new.signer, old.signer);
    assert_eq!(new.leaf, old.leaf);
    assert_eq!(new.trusted()[1..], old.trusted());
    assert_eq!(new.on_day(364).trusted(), new.trusted());
    assert_eq!(new.on_day(364).wait, 86_400);
    assert_eq!(new.on_day(365).trusted(), new.trusted()[..1]);
}

#[test]
fn a_leaf_is_replaced_for_other_names_an_unknown_signer_or_a_wrong_key() {
    let first = Stored::default().on_day(0);
    assert_ne!(first.for_hosts(0, &["a.example"]).leaf, first.leaf);

    let orphan = Stored {
        leaf: first.leaf.clone(),
        ..Stored::default()
    };
    assert_ne!(orphan.on_day(0).leaf, first.leaf);

    for key in [
        b"junk".to_vec(),
        load(first.signer.as_ref().unwrap()).unwrap().key_pem,
    ] {
        let mut damaged = first.clone();
        let data = damaged.leaf.as_mut().unwrap().data.as_mut().unwrap();
        data.insert("tls.key".into(), ByteString(key));
        assert_ne!(damaged.on_day(0).leaf, damaged.leaf);
    }
}

#[test]
fn a_leaf_is_followed_by_its_ca_and_does_not_outlive_it() {
    let ca = Identity::new_ca("short", START..START + DAY).unwrap();
    let leaf = ca
        .issue(&["a".into()], START..START + SERVING_LIFE)
        .unwrap();
    assert_eq!(leaf.certificate.not_after, START + DAY);
    assert_eq!(
        Certificate::all_in(&leaf.chain_pem),
        [leaf.certificate, ca.certificate]
    );
}

#[test]
fn the_grpc_certificate_waits_for_its_load_balancer() {
    let spec = json!({
        "registrationConfiguration": {"registrationDrivers": [{"authType": "grpc"}]},
        "serverConfiguration": {"endpointsExposure": [
            {"grpc": {"type": "loadBalancer", "loadBalancer": {"host": "lb.example"}}},
            {"grpc": {"type": "hostname", "hostname": {"host": "2001:DB8:0::1"}}},
        ]},
    });
    let ingress = json!([{"ip": "192.0.2.1", "hostname": "lb.example"}, {"ip": "192.0.2.2"}]);
    let service = serde_json::from_value(json!({"status": {"loadBalancer": {"ingress": ingress}}}));
    with_spec(spec, |hub| {
        assert_eq!(
            need(hub, Component::GrpcServer, None),
            CertificateAction::Address
        );
        let own = "hub-grpc-server.open-cluster-management-hub.svc";
        let hosts = [own, "lb.example", "2001:db8::1", "192.0.2.1"].map(String::from);
        let found = need(hub, Component::GrpcServer, Some(&service.unwrap()));
        assert_eq!(found, CertificateAction::Certificate(hosts.into()));
    });
}
