//! Every field of every object, against what upstream's operator made from the same plane.

mod recording;

use std::collections::{BTreeMap, BTreeSet};

use kube::ResourceExt;
use kube::api::DynamicObject;
use serde_json::{Map, Value, json};

use self::recording::{BUNDLE, Recording, kinds};
use crate::admission::{Naming, default_plane, validate_plane};
use crate::cluster::Observed;
use crate::crds;
use crate::kinds::{PLANE, SECRET};
use crate::path::drop_nulls;
use crate::structure::StructuralSchema;
use crate::testing::{World, certificate, upstream};

const RECORDINGS: [&str; 3] = [
    "all-services",
    "minimal-loadbalancer",
    "tls-public-endpoint",
];

/// Where a new plane's objects differ on purpose: the start of an object's kind and name, and the
/// start of a field. Each entry must be needed.
const INTENDED: &[(&str, &str)] = &[
    // Our own marks.
    ("", "metadata.labels.knockon.dev/section"),
    ("Secret", "metadata.annotations.knockon.dev/system-trust"),
    // Defaults go to the child only.
    ("OpenStackControlPlane", "spec"),
    // Two inputs have leftover fields, which upstream's CRD drops without a word.
    ("", "status.conditions.OpenStackControlPlaneFieldsIgnored"),
    // Upstream asks more of a ready Octavia than the played one reported.
    ("OpenStackControlPlane", "status.containerImages.octavia"),
    // The CRD's own default, 2000m, which Go spells 2.
    ("RabbitMq", "spec.resources.limits.cpu"),
    ("RabbitMq", "spec.resources.requests.cpu"),
    // It has the names, labels and lifetime of every other Service's certificate.
    ("Certificate nova-metadata-internal-svc", ""),
];

/// Where upstream writes an empty value that hides the schema's default, and we do not. Glance uses
/// only each API's schedules, Octavia's operator overwrites these fields, and this CloudKitty is off.
const UNHIDDEN: &[(&str, &str)] = &[
    ("Glance", "spec.imageCache"),
    ("Octavia", "spec.octavia"),
    ("Telemetry", "spec.cloudkitty"),
];

type Fields = BTreeMap<(String, String), Value>;

/// Every value below `place`. A list counts as one, unless it holds objects.
fn flatten(value: &Value, place: String, visit: &mut impl FnMut(String, &Value)) {
    match value {
        Value::Object(object) if !object.is_empty() => {
            for (key, inner) in object {
                let dot = if place.is_empty() { "" } else { "." };
                flatten(inner, format!("{place}{dot}{key}"), visit);
            }
        }
        Value::Array(items) if items.iter().any(Value::is_object) => {
            for (index, item) in items.iter().enumerate() {
                flatten(item, format!("{place}[{index}]"), visit);
            }
        }
        _ => visit(place, value),
    }
}

/// An object without what the API server sets, and with its conditions by type.
fn comparable(object: &DynamicObject) -> Value {
    let mut value = object.data.clone();
    value["metadata"] = json!({"labels": object.labels(), "annotations": object.annotations(), "ownerReferences": object.owner_references()});
    // The API server chooses them.
    crate::path::Path::from("metadata.ownerReferences[]")
        .each(&mut value, &mut |owner| owner["uid"] = Value::Null);
    let is_ours = object
        .types
        .iter()
        .any(|types| types.api_version == PLANE.api_version);
    let fields = value.as_object_mut().unwrap();
    fields.remove("type");
    if let Some(mut status) = fields.remove("status").filter(|_| is_ours) {
        let conditions = status["conditions"].as_array().unwrap().iter();
        let by_type = conditions.map(|it| {
            let state = json!([it["status"], it["reason"]]);
            (it["type"].as_str().unwrap().to_owned(), state)
        });
        status["conditions"] = by_type.collect::<Map<_, _>>().into();
        status["observedGeneration"].take();
        for ca in status
            .pointer_mut("/tls/caList")
            .and_then(Value::as_array_mut)
            .into_iter()
            .flatten()
        {
            ca["expires"].take();
        }
        value["status"] = status;
    }
    drop_nulls(&mut value);
    value
}

fn fields<'o>(objects: impl Iterator<Item = (&'static str, &'o DynamicObject)>) -> Fields {
    let mut found = Fields::new();
    for (kind, object) in objects {
        let name = format!("{kind} {}", object.name_any());
        flatten(&comparable(object), String::new(), &mut |place, value| {
            found.insert((name.clone(), place), value.clone());
        });
    }
    found
}

/// Each field that differs, with upstream's value and ours.
fn differences(recording: &Recording, world: &World) -> BTreeMap<(String, String), [Value; 2]> {
    let recorded = recording.objects.iter();
    let theirs = fields(recorded.map(|((kind, _), object)| (kind.name, object)));
    let mut objects = Vec::new();
    for kind in kinds() {
        let is_recorded = |object: &DynamicObject| kind != SECRET || object.name_any() == BUNDLE;
        let all = world.all(kind).into_iter().filter(is_recorded);
        objects.extend(all.map(|object| (kind.name, object)));
    }
    let ours = fields(objects.iter().map(|(kind, object)| (*kind, object)));
    let both = |key: &(String, String)| {
        let values = [&theirs, &ours].map(|all| all.get(key).cloned().unwrap_or_default());
        (values[0] != values[1]).then(|| (key.clone(), values))
    };
    theirs.keys().chain(ours.keys()).filter_map(both).collect()
}

/// Go writes these where a field is absent.
fn is_empty(value: &Value) -> bool {
    [
        json!(null),
        json!(""),
        json!(0),
        json!(false),
        json!([]),
        json!({}),
    ]
    .contains(value)
}

/// Stores the input as an API server with this CRD and our webhooks would.
fn admit(recording: &Recording, world: &World, crd: &StructuralSchema) {
    let catalogue = &world.environment.catalogue;
    let mut plane = recording.get(PLANE).clone();
    plane.metadata.labels = None;
    plane.data = json!({"spec": recording.input});
    drop_nulls(&mut plane.data);
    crd.prune(&mut plane.data["spec"], "", &mut Vec::new());
    crd.fill(&mut plane.data["spec"]);
    let mut plane = default_plane(catalogue, &plane, Naming::Random(0)).unwrap();
    crd.fill(&mut plane.data["spec"]);
    assert_eq!(
        validate_plane(catalogue, &plane, None, &Observed::default()),
        []
    );
    world.restore(PLANE, plane);
}

#[test]
#[ignore = "needs the upstream data"]
fn a_new_plane_gets_the_recorded_objects_under_either_crd() {
    let (mut unintended, mut needed) = (BTreeSet::new(), BTreeSet::new());
    for name in RECORDINGS {
        let recording = Recording::load(name);
        for is_compact in [true, false] {
            let world = recording.world(&recording.system);
            let compact = json!(crds::plane(&world.environment.catalogue).unwrap());
            let compact =
                StructuralSchema::of_spec(PLANE, &serde_json::from_value(compact).unwrap());
            let crd = if is_compact {
                &compact
            } else {
                &StructuralSchema::of_spec(PLANE, &upstream::crd(PLANE))
            };
            admit(&recording, &world, crd);
            recording.settle(&world);
            let mut found = differences(&recording, &world);
            found.retain(|_, values| !values.iter().all(is_empty));
            for ((object, field), [theirs, ours]) in found {
                let covers =
                    |(of, at): &&(&str, &str)| object.starts_with(of) && field.starts_with(at);
                let unhidden = UNHIDDEN.iter().filter(|_| is_empty(&theirs));
                match INTENDED.iter().chain(unhidden).find(covers) {
                    Some(entry) => needed.insert(*entry),
                    None => unintended
                        .insert(format!("{name}: {object}: {field}: {theirs} became {ours}")),
                };
            }
        }
    }
    assert!(unintended.is_empty(), "{unintended:#?}");
    assert_eq!(needed, INTENDED.iter().chain(UNHIDDEN).copied().collect());
}

#[test]
#[ignore = "needs the upstream data"]
fn starting_on_the_recorded_objects_changes_no_spec_and_no_data() {
    let mut changes = Vec::new();
    for name in RECORDINGS {
        let recording = Recording::load(name);
        let world = recording.world(&certificate("another system", 2140));
        for ((kind, _), object) in &recording.objects {
            world.restore(*kind, object.clone());
        }
        let generations = || -> Vec<_> {
            let all = recording.objects.keys();
            all.map(|(kind, name)| world.get(*kind, name).metadata.generation)
                .collect()
        };
        let before = generations();
        recording.settle(&world);
        let found = differences(&recording, &world).into_iter();
        let found: Vec<_> = found
            .filter(|((_, field), _)| field.starts_with("spec") || field.starts_with("data"))
            .map(|((object, field), [old, new])| {
                format!("{name}: {object}: {field}: {old} became {new}")
            })
            .collect();
        if found.is_empty() {
            assert_eq!(generations(), before, "{name}: a spec changed for a while");
            assert!(world.condition("Ready").is_true(), "{name}");
        }
        changes.extend(found);
    }
    assert!(changes.is_empty(), "{changes:#?}");
}
