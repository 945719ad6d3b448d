//! `knockon new`: a small project to start an operator from.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use knockon_core::is_dns_label;
use serde_json::json;

const FILES: [(&str, &str); 8] = [
    (".gitignore", "/target\n"),
    ("Cargo.toml", include_str!("../scaffold/Cargo.toml.in")),
    ("Dockerfile", include_str!("../scaffold/Dockerfile.in")),
    ("README.md", include_str!("../scaffold/README.md.in")),
    (
        "greeting.yaml",
        include_str!("../scaffold/greeting.yaml.in"),
    ),
    ("src/api.rs", include_str!("../scaffold/api.rs.in")),
    ("src/main.rs", include_str!("../scaffold/main.rs.in")),
    ("src/tests.rs", include_str!("../scaffold/tests.rs.in")),
];
/// Knockon's own services, and the names that cargo allows no program.
const RESERVED: [&str; 6] = [
    "watcher",
    "indexer",
    "build",
    "deps",
    "examples",
    "incremental",
];
/// With `knockon-` before it, it must still be a label's value.
const LONGEST_NAME: usize = 55;

/// The flags of `knockon new`.
#[derive(Debug, clap::Args)]
pub struct NewOptions {
    /// The operator's name, which is also that of the new directory
    name: String,

    /// The checkout of Knockon that has the SDK [default: the one that this program was built from]
    #[arg(long, env = "KNOCKON_CHECKOUT", value_name = "DIR")]
    checkout: Option<PathBuf>,
}

impl NewOptions {
    /// Writes the project into a new directory below `parent`, and says what to do next.
    pub fn write(&self, parent: &Path) -> Result<String> {
        let name = self.name.as_str();
        ensure!(
            is_dns_label(name)
                && name.starts_with(char::is_lowercase)
                && name.len() <= LONGEST_NAME,
            "{name:?} cannot name an operator: start with a letter, and use at most {LONGEST_NAME} \
             lower-case letters, digits and hyphens"
        );
        ensure!(
            !RESERVED.contains(&name),
            "{name:?} is reserved; choose another name"
        );
        let checkout = self.find_checkout()?;
        // A JSON string is one in TOML and in a Dockerfile too.
        let quoted = |below: &str| json!(checkout.join(below).to_string_lossy()).to_string();
        let values = [
            ("NAME", name.to_owned()),
            ("SDK", quoted("crates/sdk")),
            ("CHECKOUT_MANIFEST", quoted("Cargo.toml")),
            ("CHECKOUT_CRATES", quoted("crates")),
        ];
        let project = parent.join(name);
        let write = || {
            fs::create_dir(&project)?;
            fs::create_dir(project.join("src"))?;
            for (file, template) in FILES {
                fs::write(project.join(file), fill(template, &values))?;
            }
            // So that it starts from the versions that Knockon is tested with.
            fs::write(
                project.join("Cargo.lock"),
                fs::read(checkout.join("Cargo.lock"))?,
            )
        };
        write().with_context(|| format!("cannot create {}", project.display()))?;
        Ok(format!("Wrote {name}/. Next: cd {name} && cargo test\n"))
    }

    fn find_checkout(&self) -> Result<PathBuf> {
        let built_from = || Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
        let checkout = self.checkout.clone().unwrap_or_else(built_from);
        ensure!(
            ["crates/sdk/Cargo.toml", "Cargo.lock"]
                .iter()
                .all(|it| checkout.join(it).exists()),
            "{} is no checkout of Knockon; the SDK is not published, so name one with --checkout",
            checkout.display()
        );
        Ok(checkout.canonicalize()?)
    }
}

/// Replaces each `@KEY@`, in one pass so that no value is taken for a key.
fn fill(template: &str, values: &[(&str, String)]) -> String {
    let parts = template.split('@').map(|part| {
        let found = values.iter().find(|(key, _)| *key == part);
        found.map_or(part, |(_, value)| value.as_str())
    });
    parts.collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn write(parent: &Path, name: &str, checkout: Option<&Path>) -> Result<String, String> {
        let options = NewOptions {
            name: name.into(),
            checkout: checkout.map(Into::into),
        };
        options.write(parent).map_err(|error| format!("{error:#}"))
    }

    #[test]
    fn a_bad_name_or_checkout_writes_nothing_and_nothing_is_overwritten() {
        let parent = tempfile::tempdir().unwrap();
        let parent = parent.path();
        for name in [
            "",
            "../up",
            "My_Operator",
            "9lives",
            "watcher",
            &"a".repeat(56),
        ] {
            assert!(
                write(parent, name, None)
                    .unwrap_err()
                    .contains(&format!("{name:?}"))
            );
        }
        assert!(
            write(parent, "ok", Some(parent))
                .unwrap_err()
                .contains("--checkout")
        );
        assert_eq!(parent.read_dir().unwrap().count(), 0);

        write(parent, "ok", None).unwrap();
        fs::write(parent.join("ok/README.md"), "mine").unwrap();
        assert!(write(parent, "ok", None).unwrap_err().contains("exists"));
        assert_eq!(
            fs::read_to_string(parent.join("ok/README.md")).unwrap(),
            "mine"
        );
    }

    #[test]
    fn a_checkouts_path_stays_text() {
        let parent = tempfile::tempdir().unwrap();
        let checkout = parent.path().join("my \"@NAME@\" code");
        fs::create_dir_all(checkout.join("crates/sdk")).unwrap();
        for file in ["crates/sdk/Cargo.toml", "Cargo.lock"] {
            fs::write(checkout.join(file), "").unwrap();
        }
        write(parent.path(), "ok", Some(&checkout)).unwrap();
        let manifest = fs::read_to_string(parent.path().join("ok/Cargo.toml")).unwrap();
        assert!(
            manifest.contains(r#"/my \"@NAME@\" code/crates/sdk" }"#),
            "{manifest}"
        );
    }
}
