//! Go templates in a policy's strings.
//!
//! Rendering does no I/O. It stops at the first lookup that has no answer yet; the caller makes
//! that read, adds the answer and renders again.

mod functions;
mod lookup;
mod selector;
mod subset;
#[cfg(test)]
mod tests;

use serde_json::Value;

use self::functions::Functions;
pub use self::functions::parse_bool;
pub use self::lookup::{Answers, Lookup};
use crate::api::Fields;
use crate::secrecy::Secrets;

pub const CLUSTER_CLAIM_API: &str = "cluster.open-cluster-management.io/v1alpha1";

// The subset has no loops and no recursion, so these limits also bound the time.
const MAX_SOURCE_BYTES: usize = 64 << 10;
const MAX_ACTIONS: usize = 128;
const MAX_OUTPUT_BYTES: usize = 256 << 10;
const MAX_COMPUTED_BYTES: usize = 4 << 20;
const MAX_LOOKUPS: usize = 64;

/// Why rendering gave no value.
#[derive(Clone, Debug, PartialEq)]
pub enum Stop {
    /// Render again with the answer to this.
    Needs(Box<Lookup>),
    /// The template is at fault. The text quotes nothing from a Secret.
    Failed(String),
}

/// Renders the templates of one policy, within one set of limits.
pub struct Renderer {
    functions: Functions,
    source_left: usize,
    output_left: usize,
    pub secrets: Secrets,
}

/// Only the value of a mapping can become something other than a string.
#[derive(Clone, Copy, PartialEq)]
enum Place {
    MappingKey,
    MappingValue,
    ListItem,
}

impl Renderer {
    pub fn new(answers: &Answers) -> Self {
        Self {
            functions: Functions::new(answers.clone()),
            source_left: MAX_SOURCE_BYTES,
            output_left: MAX_OUTPUT_BYTES,
            secrets: Secrets::default(),
        }
    }

    pub fn fields(&mut self, path: &str, fields: &Fields) -> Result<Fields, Stop> {
        let mut rendered = Fields::new();
        for (key, value) in fields {
            let key = self.key(path, key)?;
            let value = self.value(&format!("{path}.{key}"), value, Place::MappingValue)?;
            rendered.insert(key, value);
        }
        Ok(rendered)
    }

    /// Renders one item of a list of strings.
    pub fn item(&mut self, path: &str, source: &str) -> Result<String, Stop> {
        let value = self.string(path, source, Place::ListItem)?;
        Ok(value.as_str().unwrap_or_default().to_owned())
    }

    fn key(&mut self, path: &str, source: &str) -> Result<String, Stop> {
        let key = self.string(path, source, Place::MappingKey)?;
        Ok(key.as_str().unwrap_or_default().to_owned())
    }

    fn value(&mut self, path: &str, value: &Value, place: Place) -> Result<Value, Stop> {
        match value {
            Value::String(source) => self.string(path, source, place),
            Value::Object(fields) => self.fields(path, fields).map(Value::Object),
            Value::Array(items) => (items.iter().enumerate())
                .map(|(i, item)| self.value(&format!("{path}[{i}]"), item, Place::ListItem))
                .collect(),
            other => Ok(other.clone()),
        }
    }

    fn string(&mut self, path: &str, source: &str, place: Place) -> Result<Value, Stop> {
        if !source.contains("{{") {
            return Ok(source.into());
        }
        self.template(path, source, place)
            .map_err(|stop| match stop {
                Stop::Failed(cause) => {
                    Stop::Failed(format!("the template in {path} failed: {cause}"))
                }
                needs @ Stop::Needs(_) => needs,
            })
    }

    fn template(&mut self, path: &str, source: &str, place: Place) -> Result<Value, Stop> {
        self.source_left = self.source_left.checked_sub(source.len()).ok_or_else(|| {
            Stop::Failed(format!(
                "the policy's templates exceed {MAX_SOURCE_BYTES} bytes"
            ))
        })?;
        let shape = subset::check(source).map_err(Stop::Failed)?;
        let output = self.functions.execute(source, self.output_left)?;
        self.output_left -= output.text.len();

        if output.read_secret && place == Place::MappingKey {
            return Err(Stop::Failed("a key cannot come from a Secret".into()));
        }
        let value = if shape.is_typed && place == Place::MappingValue {
            // The parser's own message would quote the text.
            serde_saphyr::from_str(&output.text)
                .map_err(|_| Stop::Failed("its result is not valid YAML".into()))?
        } else {
            Value::String(output.text)
        };
        if output.read_secret {
            self.secrets.add(path, &value);
        }
        Ok(value)
    }
}
