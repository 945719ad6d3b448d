use std::{fs, path::Path};

use serde_json::json;

use super::*;
use crate::kinds::tests::kinds;

const SECRET: &str =
    "apiVersion: v1\nkind: Secret\nstringData: {password: hunter2}\nmetadata:\n  name: db\n";

fn config_map(name: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}})
}

fn read_paths(dir: &Path, given: &[&str], recursive: bool) -> Result<Bundle> {
    let within = |value: &&str| {
        let parts: Vec<_> = value
            .split(',')
            .map(|part| format!("{}/{part}", dir.display()))
            .collect();
        parts.join(",").into()
    };
    let filename = given.iter().map(within).collect();
    let files = Files {
        filename,
        recursive,
    };
    files
        .read(&kinds(), "n")
        .map_err(|error| anyhow!(format!("{error:#}").replace(&format!("{}/", dir.display()), "")))
}

fn read(content: impl AsRef<[u8]>) -> Result<Bundle> {
    let dir = tempfile::tempdir().unwrap();
    fs::write(dir.path().join("f"), content).unwrap();
    read_paths(dir.path(), &["f"], false)
}

fn names(bundle: Result<Bundle>) -> String {
    let manifests = bundle.unwrap().manifests;
    let names: Vec<_> = manifests
        .iter()
        .map(|it| it.object.place().to_string())
        .collect();
    names.join(" ")
}

#[test]
fn files_are_read_as_people_save_them() {
    let list = "kind: List\nitems:\n- {apiVersion: a.dev/v1, kind: Target, metadata: {name: a, namespace: m}}";
    let text = format!("\u{feff}# Twö\n---\n---\n{SECRET}---\n{list}\n---\n").replace('\n', "\r\n");
    let utf16 = |order: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(order).collect();
    let encodings: [Vec<u8>; 3] = [
        text.clone().into(),
        utf16(u16::to_le_bytes),
        utf16(u16::to_be_bytes),
    ];
    for bytes in encodings {
        assert_eq!(names(read(bytes)), "n/db m/a");
    }
}

#[test]
fn json_may_be_a_stream_or_a_list_or_turn_out_to_be_yaml() {
    let (a, b) = (config_map("a"), config_map("b"));
    let bare = json!([{"metadata": {"name": "a"}}, {"metadata": {"name": "b"}}]);
    let inner = json!({"kind": "List", "items": [b]});
    for text in [
        format!("{a}{b}"),
        format!("\n{a:#}\n{b:#}\n").replace("  ", "\t"),
        format!("{a}\n---\n{b}"),
        json!({"apiVersion": "v1", "kind": "ConfigMapList", "items": bare}).to_string(),
        json!({"kind": "List", "items": [a, inner, {"kind": "List", "items": null}]}).to_string(),
    ] {
        assert_eq!(names(read(&text)), "n/a n/b", "{text}");
    }
}

#[test]
fn yaml_means_what_it_means_to_kubectl() {
    let extra = "x: {mode: 0644, set: yes, twice: 1, twice: 2, 80: http, day: 2026-01-02}\n\
        base: &base {a: 1}\nmerged: {<<: *base, b: 2}";
    let bundle = read(format!("{SECRET}{extra}")).unwrap();
    let body = &bundle.manifests[0].body;
    let expected = json!({"mode": 420, "set": true, "twice": 2, "80": "http", "day": "2026-01-02"});
    assert_eq!(body["x"], expected);
    assert_eq!(body["merged"], json!({"a": 1, "b": 2}));
}

#[test]
fn a_large_bundle_is_read_whole() {
    let comments = "# A licence\n".repeat(100);
    let text = format!("{comments}{}", format!("---\n{SECRET}").repeat(2000));
    assert_eq!(read(text).unwrap().manifests.len(), 2000);
}

#[test]
fn a_value_may_be_a_folder_a_list_or_a_pattern() {
    let dir = tempfile::tempdir().unwrap();
    let dir = dir.path();
    fs::create_dir_all(dir.join("d/inner")).unwrap();
    std::os::unix::fs::symlink(dir.join("d"), dir.join("d/loop")).unwrap();
    for (file, name) in [
        ("d/b.yml", "b"),
        ("d/a.json", "a"),
        ("d/inner/c.yaml", "c"),
        ("d/notes.txt", "x"),
    ] {
        fs::write(dir.join(file), config_map(name).to_string()).unwrap();
    }
    fs::write(dir.join("d/empty.yaml"), "# Nothing").unwrap();
    for (given, recursive, expected) in [
        (&["d"][..], false, "n/a n/b"),
        (&["d"], true, "n/a n/b n/c"),
        (&["d/notes.txt", "d/inner"], false, "n/x n/c"),
        (&["d/b.yml,d/a.json"], false, "n/b n/a"),
        (&["d/*.y*ml"], false, "n/b"),
    ] {
        assert_eq!(names(read_paths(dir, given, recursive)), expected);
    }
    let error = |given| read_paths(dir, &[given], false).unwrap_err().to_string();
    assert!(error("").contains("-R also reads"));
    assert!(error("gone").starts_with("cannot use gone: No such file"));
}

#[test]
fn an_unusable_object_is_skipped_and_the_rest_is_kept() {
    let unknown = SECRET.replace("Secret", "Giraffe");
    let bundle = read(format!("{unknown}---\n{SECRET}---\nwords")).unwrap();
    let [giraffe, words] = &bundle.skipped[..] else {
        panic!("{:?}", bundle.skipped);
    };
    assert!(giraffe.starts_with("object 1 of ") && giraffe.contains("a kind \"Giraffe\""));
    assert!(words.starts_with("object 3 of ") && words.ends_with("it has no apiVersion"));
    let error = bundle.report_skipped().unwrap_err();
    assert_eq!(error.to_string(), "the answer leaves out 2 of 3 objects");
    assert_eq!(names(Ok(bundle)), "n/db");
}

#[test]
fn a_fault_is_named_without_a_value_or_a_setting_of_the_parser() {
    let aliases = (1..12).map(|n| format!("a{n}: &a{n} [{}]\n", format!("*a{},", n - 1).repeat(9)));
    let bomb = format!("a0: &a0 x\n{}", aliases.collect::<String>());
    let cases: [(Vec<u8>, &str); 13] = [
        ("# Nothing".into(), "there is no object in f"),
        (
            SECRET.replace("name:", "nmae:").into(),
            "cannot use object 1 of f: it has no metadata.name",
        ),
        (
            SECRET.replace("db", "7").into(),
            "its metadata.name is not a string",
        ),
        (SECRET.replace("2}", "2").into(), "at line "),
        (
            SECRET.replace("hunter2", "*hunter2").into(),
            "an alias has no anchor",
        ),
        ("a:\u{a0}b\nc: d".into(), "line 1 has a no-break space"),
        ("a: .inf".into(), "a number is not finite"),
        ("a: !!binary /w==".into(), "not valid UTF-8"),
        (
            "{\"a\": 1}\n{\"b\": \"hunter2\" 2}".into(),
            "at line 2 column",
        ),
        (bomb.into(), "too many values or aliases"),
        (
            format!("a: {}{}", "[".repeat(200), "]".repeat(200)).into(),
            "over 64 levels deep",
        ),
        (b"a: b\nc: \xe9".into(), "line 2 is not UTF-8"),
        (vec![b' '; (16 << 20) + 1], "over 16 MiB"),
    ];
    for (content, expected) in cases {
        let error = read(content).unwrap_err().to_string();
        assert!(error.contains(expected), "{error} lacks {expected}");
        for word in ["hunter2", "Options", "policy", "_", "{ "] {
            assert!(!error.contains(word), "{error}");
        }
    }
}
