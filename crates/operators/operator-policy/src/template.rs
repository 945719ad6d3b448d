//! Go templates in a policy's strings, with the functions of Sprig and of Open Cluster Management.
//!
//! ```text
//! Renderer ──each string──▶ syntax ──▶ eval ──▶ functions ──▶ Cluster
//!                                        ╰── budget, context ──╯
//! ```
//!
//! Every read goes through [`Cluster`]. No error quotes a value that may come from a Secret.

mod budget;
mod context;
mod error;
mod eval;
mod functions;
mod lookup;
mod syntax;
#[cfg(test)]
mod tests;
mod time_layout;
mod value;
mod version;

pub use self::lookup::CLUSTER_CLAIM_API;
pub use self::value::NO_VALUE;
use std::collections::BTreeMap;

use serde_json::Value;

use self::context::Trace;
use self::error::Result;
use self::eval::Evaluator;
pub use self::functions::parse_bool;
use self::functions::parse_yaml;
pub use self::lookup::{Cluster, Lookup};
use self::syntax::{Template, UNPAIRED};
use crate::api::Fields;
use crate::names;
use crate::secrets::Secrets;

const MAX_SOURCE_BYTES: usize = 64 << 10;
const MAX_STRINGS: usize = 4096;
/// Stands between the items of a list that one block spans.
const NEXT_ITEM: &str = "\u{1f}";

/// What rendering found out about the strings, by their paths.
#[derive(Clone, Default)]
pub struct Provenance {
    pub secrets: Secrets,
    traces: Vec<(String, Trace)>,
    /// The YAML reading of each string that is meant as YAML only if its field takes no string.
    pub as_yaml: BTreeMap<String, Value>,
}

impl Provenance {
    /// Whether a template at, in or above `path` missed a key or an object.
    pub fn missed(&self, path: &str) -> bool {
        self.around(path).any(|trace| trace.missed)
    }

    /// Whether the clock or chance plays a part at, in or above `path`.
    pub fn is_volatile(&self, path: &str) -> bool {
        self.around(path).any(|trace| trace.volatile)
    }

    fn around(&self, path: &str) -> impl Iterator<Item = Trace> {
        self.traces
            .iter()
            .filter(move |(at, _)| names::is_within(at, path) || names::is_within(path, at))
            .map(|(_, trace)| *trace)
    }
}

/// Renders the templates of one policy, within one set of limits. After an error it is spent.
pub struct Renderer<'c> {
    evaluator: Evaluator<'c>,
    source_left: usize,
    pub provenance: Provenance,
}

impl<'c> Renderer<'c> {
    pub fn new(cluster: &'c mut dyn Cluster) -> Self {
        Self {
            evaluator: Evaluator::new(cluster),
            source_left: MAX_SOURCE_BYTES,
            provenance: Provenance::default(),
        }
    }

    /// Renders a field of the spec. Its strings share their variables, in the order of their keys.
    pub fn mapping(&mut self, path: &str, fields: &Fields) -> Result<Fields> {
        self.evaluator.start_scope();
        self.fields(path, fields, 1)
    }

    /// The same for a list of strings.
    pub fn strings(&mut self, path: &str, items: &[String]) -> Result<Vec<String>> {
        self.evaluator.start_scope();
        let items: Vec<_> = items.iter().map(|item| item.as_str().into()).collect();
        let items = self.items(path, &items, 1)?;
        Ok(items
            .iter()
            .filter_map(Value::as_str)
            .map(str::to_owned)
            .collect())
    }

    fn fields(&mut self, path: &str, fields: &Fields, depth: usize) -> Result<Fields> {
        let mut rendered = Fields::new();
        for (key, value) in BTreeMap::from_iter(fields) {
            let key = self.key(path, key).map_err(failed(path))?;
            let path = format!("{path}.{key}");
            let value = match value {
                Value::String(source) if is_template(source) => {
                    self.field(&path, source, depth).map_err(failed(&path))?
                }
                other => self.nested(&path, other, depth)?,
            };
            rendered.insert(key, value);
        }
        Ok(rendered)
    }

    fn nested(&mut self, path: &str, value: &Value, depth: usize) -> Result<Value> {
        match value {
            Value::Object(fields) => self.fields(path, fields, depth + 1).map(Value::Object),
            Value::Array(items) => self.items(path, items, depth + 1).map(Value::Array),
            other => Ok(other.clone()),
        }
    }

    fn items(&mut self, path: &str, mut items: &[Value], depth: usize) -> Result<Vec<Value>> {
        let mut rendered = Vec::new();
        let path_of = |i: usize| format!("{path}[{i}]");
        while let Some(item) = items.first() {
            let path = path_of(rendered.len());
            if !item.as_str().is_some_and(is_template) {
                rendered.push(self.nested(&path, item, depth)?);
                items = &items[1..];
                continue;
            }
            let (spanned, text, trace) = self.span(items, depth).map_err(failed(&path))?;
            let most = if spanned == 1 { 1 } else { usize::MAX };
            for part in text.splitn(most, NEXT_ITEM).map(Value::from) {
                if self.provenance.traces.len() >= MAX_STRINGS {
                    return Err(format!(
                        "the policy's templates make more than {MAX_STRINGS} strings"
                    ));
                }
                self.note(&path_of(rendered.len()), &part, trace);
                rendered.push(part);
            }
            items = &items[spanned..];
        }
        Ok(rendered)
    }

    /// Renders the first of `items`, or all its strings together if a block starts in the first and
    /// ends in a later one. Returns how many that took.
    fn span(&mut self, items: &[Value], depth: usize) -> Result<(usize, String, Trace)> {
        let mut sources = items.iter().map_while(Value::as_str);
        let mut source = sources.next().unwrap_or_default().to_owned();
        let mut spanned = 1;
        let mut parsed = self.parse(&source);
        if parsed.as_ref().is_err_and(|cause| cause == UNPAIRED) {
            for next in sources {
                source.extend([NEXT_ITEM, next]);
                spanned += 1;
            }
            parsed = self.parse(&source);
        }
        let (text, trace) = self.run(parsed?, &source, depth)?;
        Ok((spanned, text, trace))
    }

    fn key(&mut self, path: &str, source: &str) -> Result<String> {
        if !is_template(source) {
            return Ok(source.to_owned());
        }
        let template = self.parse(source)?;
        let (key, trace) = self.run(template, source, 0)?;
        if trace.secret {
            return Err("a key cannot come from a Secret".into());
        }
        self.note(&format!("{path}.{key}"), &Value::Null, trace);
        Ok(key)
    }

    /// Only the value of a mapping can become something other than a string.
    fn field(&mut self, path: &str, source: &str, depth: usize) -> Result<Value> {
        let template = self.parse(source)?;
        let is_yaml = source.trim_start().starts_with("{{") && template.ends_in_conversion();
        let may_be_yaml = template.converts && !is_yaml;
        let (text, trace) = self.run(template, source, depth)?;
        if may_be_yaml && let Ok(yaml) = parse_yaml(&text) {
            self.note(path, &yaml, trace);
            self.provenance.as_yaml.insert(path.to_owned(), yaml);
        }
        let value = if is_yaml {
            parse_yaml(&text)?
        } else {
            text.into()
        };
        self.note(path, &value, trace);
        Ok(value)
    }

    fn parse(&mut self, source: &str) -> Result<Template> {
        self.source_left = self
            .source_left
            .checked_sub(source.len())
            .ok_or_else(|| format!("the policy's templates exceed {MAX_SOURCE_BYTES} bytes"))?;
        Template::parse(source)
    }

    fn run(&mut self, template: Template, source: &str, depth: usize) -> Result<(String, Trace)> {
        self.evaluator.context.margin = if source.contains('\n') { 2 * depth } else { 0 };
        self.evaluator.run(template)
    }

    fn note(&mut self, path: &str, value: &Value, trace: Trace) {
        if trace.secret {
            self.provenance.secrets.add(path, value);
        }
        self.provenance.traces.push((path.to_owned(), trace));
    }
}

fn is_template(text: &str) -> bool {
    text.contains("{{")
}

fn failed(path: &str) -> impl FnOnce(String) -> String {
    move |cause| format!("the template in {path} failed: {cause}")
}
