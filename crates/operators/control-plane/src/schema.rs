//! What the engine knows of a template's schema: its required fields and some of its defaults.

use serde_json::{Value, json};

use crate::path::{Path, Step};

#[derive(Clone, Debug, Default)]
pub(crate) struct Schema {
    pub defaults: Vec<(Path, Value)>,
    /// Fields that are required and have no default, each with the empty value of its type.
    /// Parents come before their fields.
    pub required: Vec<(Path, Value)>,
}

impl Schema {
    pub fn require(&mut self, path: Path, empty: Value) {
        self.required.push((path, empty));
        self.required.sort_by_key(|(path, _)| path.steps().len());
    }

    /// The lists of `extraMounts`, which is the same wherever it appears.
    pub fn require_mounts(&mut self) {
        for list in ["extraVol", "extraVol[].mounts", "extraVol[].volumes"] {
            self.require(Path::from("extraMounts[]").join(list), json!([]));
        }
    }

    /// That of the plane's spec, outside its sections.
    pub fn of_plane() -> Self {
        let mut schema = Self::default();
        schema.require("secret".into(), json!(""));
        schema.require("storageClass".into(), json!(""));
        schema.require_mounts();
        schema
    }

    fn default_at(&self, steps: &[Step]) -> Option<&Value> {
        let (_, default) = self.defaults.iter().find(|(path, _)| path.matches(steps))?;
        Some(default)
    }

    /// The stored value, else the default, even when the enclosing object is absent.
    pub fn effective<'v>(&'v self, root: &'v Value, path: &Path) -> Option<&'v Value> {
        let mut value = Some(root);
        for (depth, step) in path.steps().iter().enumerate() {
            let Step::Key(key) = step else { return None };
            let stored = value.and_then(|value| value.get(key));
            value = stored.or_else(|| self.default_at(&path.steps()[..=depth]));
        }
        value
    }

    /// Stores a value. A missing parent starts from its default.
    pub fn set(&self, root: &mut Value, path: &Path, value: Value) {
        path.set_with(root, value, |parent| self.default_at(parent).cloned());
    }

    /// Gives each required field of each object that is present a value.
    pub fn complete(&self, root: &mut Value) {
        for (path, empty) in &self.required {
            let Some((parent, field)) = path.split() else {
                continue;
            };
            parent.each(root, &mut |object| {
                if let Value::Object(object) = object {
                    object.entry(field).or_insert_with(|| empty.clone());
                }
            });
        }
    }
}
