use base64::{Engine, prelude::BASE64_STANDARD};
use knockon_core::TypeKey;
use prost::encoding::{bytes, int64};

use super::*;

fn message(fields: &[(u32, &[u8])]) -> Vec<u8> {
    let mut message = Vec::new();
    for (number, value) in fields {
        bytes::encode(*number, &value.to_vec(), &mut message);
    }
    message
}

fn envelope(api_version: &str, kind: &str, object: &[u8]) -> Vec<u8> {
    let type_meta = message(&[(1, api_version.as_bytes()), (2, kind.as_bytes())]);
    [MAGIC, &message(&[(1, &type_meta), (2, object)])].concat()
}

fn config_map(fields: &[u8]) -> Result<String, String> {
    object(&envelope("v1", "ConfigMap", fields)).map_err(|error| {
        assert_eq!(error.kind(), InvalidData);
        error.to_string()
    })
}

#[test]
fn an_error_keeps_its_code() {
    let mut status = message(&[(3, b"too old"), (4, b"")]);
    int64::encode(6, &410, &mut status);
    let object = message(&[(1, &envelope("v1", "Status", &status))]);
    assert_eq!(
        event(&message(&[(1, b"ERROR"), (2, &object)]), Detail::Full).unwrap(),
        r#"{"type":"ERROR","object":{"message":"too old","code":410}}"#
    );
}

#[test]
fn sets_of_managed_fields_are_written_only_on_request() {
    let entry = message(&[(1, b"kubelet"), (7, &message(&[(1, b"{ }")]))]);
    let metadata = message(&[(1, &message(&[(17, &entry)]))]);
    let object = message(&[(1, &envelope("v1", "ConfigMap", &metadata))]);
    let entry = |detail| {
        let json = event(&message(&[(2, &object)]), detail).unwrap();
        let json: serde_json::Value = serde_json::from_str(&json).unwrap();
        json["object"]["metadata"]["managedFields"][0].to_string()
    };
    assert_eq!(entry(Detail::Full), r#"{"manager":"kubelet"}"#);
    assert!(entry(Detail::WithManagedFields).contains(r#""fieldsV1":{}"#));
}

#[test]
fn what_the_schema_lacks_is_not_lost_in_silence() {
    let named = |number| config_map(&message(&[(1, &message(&[(number, b"a")]))]));
    assert_eq!(named(1).unwrap(), r#"{"metadata":{"name":"a"}}"#);
    assert!(named(99).unwrap_err().contains("not in the schema"));
    let error = object(&envelope("v1", "Novelty", &[])).unwrap_err();
    assert_eq!(error.kind(), InvalidData);
}

#[test]
fn damage_is_an_error_that_quotes_no_value() {
    let data = |value: &[u8]| message(&[(2, &message(&[(1, b"key"), (2, value)]))]);
    let whole = data(b"hunter2");
    assert_eq!(config_map(&whole).unwrap(), r#"{"data":{"key":"hunter2"}}"#);
    let cuts = (1..whole.len()).map(|length| whole[..length].to_vec());
    for damaged in cuts.chain([data(b"hunter2\xff"), message(&[(4, b"hunter2")])]) {
        assert!(!config_map(&damaged).unwrap_err().contains("hunter2"));
    }
}

#[test]
fn a_message_within_itself_has_a_limit() {
    let number = |id, name| {
        let field = SCHEMA.fields(id).iter().find(|it| it.name == name).unwrap();
        let schema::Type::Message(inner) = field.of else {
            unreachable!()
        };
        (field.number, inner)
    };
    let workload = SCHEMA.kind("scheduling.k8s.io/v1beta1", "Workload");
    let (_, spec) = number(workload.unwrap(), "spec");
    let (_, template) = number(spec, "compositePodGroupTemplates");
    let (within, _) = number(template, "compositePodGroupTemplates");
    let nested = |depth| {
        let bytes = (0..depth).fold(Vec::new(), |inner, _| message(&[(within, &inner)]));
        Writer::new(0, Detail::Full)
            .message(template, &bytes)
            .is_ok()
    };
    assert_eq!([nested(10), nested(1000)], [true, false]);
}

#[test]
fn only_built_in_types_of_known_releases_are_described() {
    let has = |group, version, resource| SCHEMA.has(&TypeKey::local(group, version, resource));
    assert!(has("", "v1", "endpoints") && has("apps", "v1", "deployments"));
    assert!(!has("apps", "v1", "statefulsets") && !has("example.com", "v1", "deployments"));
    assert_eq!(
        [33, 34, 99].map(|minor| SCHEMA.describes(minor)),
        [false, true, false]
    );
}

#[test]
#[ignore = "`just go` makes the samples, with the Go types of Kubernetes"]
fn samples_of_every_kind_become_the_json_of_go() {
    let samples = std::fs::read_to_string(std::env::var("KNOCKON_SAMPLES").unwrap()).unwrap();
    assert!(samples.contains(r#""containers":[{"#));
    for sample in samples.lines() {
        let (protobuf, json) = sample.split_once(' ').unwrap();
        let protobuf = BASE64_STANDARD.decode(protobuf).unwrap();
        assert_eq!(object(&protobuf).unwrap(), json);
    }
}
