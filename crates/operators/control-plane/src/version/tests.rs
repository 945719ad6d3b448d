use serde_json::{Value, json};

use super::*;
use crate::api::strings;
use crate::api::version::Stage;
use crate::catalogue::Catalogue;
use crate::kinds::{DATA_PLANE_SERVICE, DEPLOYMENT, NODE_SET, VERSION};
use crate::release::resolve;
use crate::testing::{NAME, World, environment, everything, only};

#[test]
fn variables_match_fields_whatever_their_case_and_underscores() {
    let variables = strings([
        ("RELATED_IMAGE_CYBORG_API_IMAGE_URL_DEFAULT", "cyborg\r"),
        ("RELATED_IMAGE_OVN_NB_DB_CLUSTER_IMAGE_URL_DEFAULT", "nb"),
        ("RELATED_IMAGE_NEUTRON_API_IMAGE_URL_DEFAULT", "neutron"),
        ("RELATED_IMAGE_INFRA_DNSMASQ_IMAGE_URL_DEFAULT", "ignored"),
        ("RELATED_IMAGE_MANILA_SHARE_IMAGE_URL_DEFAULT", "share"),
        ("RELATED_IMAGE_MARIADB_IMAGE_URL_DEFAULT", ""),
        ("RELATED_IMAGE_UNKNOWN_IMAGE_URL_DEFAULT", "ignored"),
        ("RELATED_IMAGE_TEST_TEMPEST_IMAGE_URL_DEFAULT", "tempest"),
        ("TEST_TOBIKO_IMAGE_URL_DEFAULT", "tobiko"),
    ]);
    let expected = json!({
        "cyborgAPIImage": "cyborg", "ovnNbDbclusterImage": "nb", "neutronAPIImage": "neutron", "infraDnsmasqImage": "neutron",
        "manilaShareImage": "share", "testTempestImage": "tempest", "testTobikoImage": "tobiko",
    });
    assert_eq!(
        json!(Release::new(&Catalogue::openstack(), &variables).images),
        expected
    );
}

#[test]
fn the_epoch_is_appended_under_its_scheme_only() {
    let version = |scheme, name| {
        let variables = strings([
            ("OPENSTACK_RELEASE_VERSION", "1.0"),
            ("OPENSTACK_RELEASE_VERSION_SCHEME", scheme),
            ("OPERATOR_CONDITION_NAME", name),
        ]);
        Release::new(&Catalogue::openstack(), &variables).version
    };
    let name = "openstack-operator.v1.0.123.p.1700000000.p-1.1800000000.p";
    assert_eq!(version("csvEpochAppend", name), "1.0.1700000000.p");
    assert_eq!(version("csvEpochAppend", "operator.v1.1700000000"), "1.0");
    assert_eq!(version("", name), "1.0");
}

#[test]
fn some_images_stand_in_for_others() {
    let images = |value: Value| serde_json::from_value(value).unwrap();
    let custom = json!({"apacheImage": "a", "edpmOpenstackNetworkExporterImage": "e", "manilaShareImages": {"default": "own"}});
    let defaults = json!({"apacheImage": "-", "openstackNetworkExporterImage": "-", "manilaShareImage": "-", "cinderVolumeImage": "c"});
    let expected = json!({
        "apacheImage": "a", "octaviaApacheImage": "a", "ceilometerProxyImage": "a",
        "edpmOpenstackNetworkExporterImage": "e", "openstackNetworkExporterImage": "e",
        "manilaShareImages": {"default": "own"}, "cinderVolumeImages": {"default": "c"},
    });
    assert_eq!(
        json!(resolve(
            &Catalogue::openstack(),
            &images(custom),
            &images(defaults)
        )),
        expected
    );
}

fn retarget(world: &World, target: &str) {
    world.patch(VERSION, NAME, &json!({"spec": {"targetVersion": target}}));
    world.reconcile();
}

#[test]
fn each_stage_writes_its_own_children_and_no_others() {
    let mut world = World::settled(&everything());
    world.restart(|it| *it = environment("2"));
    world.reconcile();
    assert!(world.condition("MinorUpdateAvailable").is_true());
    retarget(&world, "2");
    let catalogue = &world.environment.catalogue;
    for stage in Stage::ALL
        .into_iter()
        .filter(|stage| catalogue.children().any(|child| child.stage == *stage))
    {
        assert_eq!(world.version().stage(), stage);
        assert_eq!(
            world.version().status.deployed_version.as_deref(),
            Some("1")
        );
        for child in catalogue.children() {
            let is_new = world.all(child.kind)[0].data["spec"]
                .to_string()
                .contains("_DEFAULT:2");
            assert_eq!(
                is_new,
                child.stage <= stage,
                "{} in {stage:?}",
                child.kind.name
            );
            world.report_ready(child.kind);
        }
        world.reconcile();
    }
    let types: Vec<_> = world
        .version()
        .status
        .conditions
        .into_iter()
        .map(|condition| condition.type_)
        .collect();
    assert_eq!(types, ["Ready", "Initialized"]);
    assert_eq!(
        world.version().status.deployed_version.as_deref(),
        Some("2")
    );
}

#[test]
fn with_the_same_ovn_image_a_deployment_must_be_seen_to_run_and_finish() {
    let mut world = World::settled(&only(&["ovn"]));
    world.restart(|it| it.release.version = "2".into());
    world.restore(NODE_SET, NODE_SET.object("compute", json!({"spec": {"nodes": {"a": {}}, "services": ["network"]}, "status": {"observedGeneration": 1}})));
    world.put(
        DATA_PLANE_SERVICE,
        DATA_PLANE_SERVICE.object("network", json!({"spec": {"edpmServiceType": "ovn"}})),
    );
    world.put(
        DEPLOYMENT,
        DEPLOYMENT.object(
            "run",
            json!({"spec": {"nodeSets": ["compute"], "servicesOverride": ["other"]}}),
        ),
    );
    retarget(&world, "2");
    let reason = || world.condition("MinorUpdateOVNDataplane").reason;
    assert_eq!(reason(), "Init");
    for (patch, expected) in [
        (json!({"spec": {"servicesOverride": null}}), "Requested"),
        (json!({"status": {"deployed": true}}), "Ready"),
    ] {
        world.patch(DEPLOYMENT, "run", &patch);
        world.reconcile();
        assert_eq!(reason(), expected);
    }
    assert_eq!(world.version().stage(), Stage::DataPlane);

    world.patch(
        VERSION,
        NAME,
        &json!({"spec": {"customContainerImages": {"horizonImage": "x"}}}),
    );
    world.reconcile();
    assert_eq!(reason(), "Init", "a change of spec starts over");
}

#[test]
fn disabled_services_pass_their_stages() {
    let mut world = World::settled(&json!({}));
    world.restart(|it| *it = environment("2"));
    retarget(&world, "2");
    assert_eq!(
        world.version().status.deployed_version.as_deref(),
        Some("2")
    );
}

#[test]
fn a_target_without_images_changes_no_child() {
    let world = World::settled(&only(&["cyborg"]));
    let before = world.child("Cyborg", "cyborg");
    world.edit(&json!({"secret": "s2"}));
    retarget(&world, "9");
    assert_eq!(world.condition("Initialized").reason, "Requested");
    assert_eq!(world.child("Cyborg", "cyborg"), before);
}
