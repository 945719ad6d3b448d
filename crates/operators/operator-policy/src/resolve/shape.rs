//! Reads a rendered `subscription` or `operatorGroup` as upstream's Go types do: a field's name may
//! be in any letter case, a quantity may be a number, and null is unset.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use k8s_openapi::api::core::v1 as core;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use knockon_sdk::quantity;
use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, Schema};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::api::Fields;
use crate::compare::merge;
use crate::names;
use crate::template::Provenance;

pub const SUBSCRIPTION: &str = "spec.subscription";
pub const GROUP: &str = "spec.operatorGroup";

/// The fields as a Subscription's spec spells them.
pub fn subscription(fields: Fields, provenance: &Provenance) -> Result<Fields, String> {
    static SCHEMA: LazyLock<Schema> = LazyLock::new(schema::<SubscriptionShape>);
    Reader(provenance).whole::<SubscriptionShape>(SUBSCRIPTION, &SCHEMA, fields)
}

/// The same for an OperatorGroup.
pub fn group(fields: Fields, provenance: &Provenance) -> Result<Fields, String> {
    static SCHEMA: LazyLock<Schema> = LazyLock::new(schema::<GroupShape>);
    Reader(provenance).whole::<GroupShape>(GROUP, &SCHEMA, fields)
}

fn schema<T: JsonSchema>() -> Schema {
    let settings = SchemaSettings::default().with(|settings| settings.inline_subschemas = true);
    settings.into_generator().into_root_schema_for::<T>()
}

struct Reader<'a>(&'a Provenance);

impl Reader<'_> {
    fn whole<T: DeserializeOwned>(
        &self,
        root: &str,
        schema: &Schema,
        fields: Fields,
    ) -> Result<Fields, String> {
        let fields = self.fields(root, "", schema.as_value(), fields)?;
        match serde_path_to_error::deserialize::<_, T>(Value::Object(fields.clone())) {
            Ok(_) => Ok(fields),
            Err(error) => {
                let problem = format!("is not valid: {}", error.inner());
                Err(self.fault(&format!("{root}.{}", error.path()), &problem))
            }
        }
    }

    fn fields(
        &self,
        path: &str,
        name: &str,
        schema: &Value,
        given: Fields,
    ) -> Result<Fields, String> {
        let mut fields = Fields::new();
        // Of two spellings of one name, upstream lets the later one in this order win.
        for (key, value) in BTreeMap::from_iter(given) {
            let path = format!("{path}.{key}");
            let mut properties = schema["properties"].as_object().into_iter().flatten();
            let property = properties.find(|(known, _)| known.eq_ignore_ascii_case(&key));
            let (key, schema, value) = match (property, schema.get("additionalProperties"), value) {
                // As in `node-role.kubernetes.io/infra:`, with nothing after the colon.
                (_, Some(entry), Value::Null) if entry["type"] == "string" => {
                    (&key, entry, "".into())
                }
                (_, _, Value::Null) => continue,
                (Some((key, schema)), _, value) => (key, schema, value),
                (None, Some(entry), value) => (&key, entry, value),
                (None, None, _) => return Err(self.fault(&path, "is not a known field")),
            };
            let value = if names::is_quantity_field(name, key) {
                self.quantity(&path, &value)?
            } else {
                self.value(&path, key, schema, value)?
            };
            merge(fields.entry(key).or_insert(Value::Null), value);
        }
        Ok(fields)
    }

    fn value(&self, path: &str, name: &str, schema: &Value, given: Value) -> Result<Value, String> {
        let as_yaml = self
            .0
            .as_yaml
            .get(path)
            .filter(|_| schema["type"] != "string");
        match (as_yaml.cloned().unwrap_or(given), schema["type"].as_str()) {
            (Value::Object(fields), Some("object")) => {
                self.fields(path, name, schema, fields).map(Value::Object)
            }
            (Value::Array(items), Some("array")) => items
                .into_iter()
                .enumerate()
                .map(|(i, item)| self.value(&format!("{path}[{i}]"), "", &schema["items"], item))
                .collect(),
            // Serde would read a struct from a list of its fields.
            (Value::Array(_), Some("object")) => {
                Err(self.fault(path, "is a list, but must be a mapping"))
            }
            (other, _) => Ok(other),
        }
    }

    fn quantity(&self, path: &str, value: &Value) -> Result<Value, String> {
        let text = value
            .as_str()
            .map_or_else(|| value.to_string(), str::to_owned);
        quantity::canonical(text.trim())
            .map(Value::String)
            .ok_or_else(|| self.fault(path, &format!("{value} is not a quantity")))
    }

    fn fault(&self, path: &str, problem: &str) -> String {
        match self.0.secrets.field_holding(path) {
            Some(field) => format!("{field} has a value from a Secret that does not fit the field"),
            None => format!("{path} {problem}"),
        }
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[expect(dead_code, reason = "only its shape is used")]
struct SubscriptionShape {
    name: String,
    #[serde(default)]
    channel: String,
    #[serde(default)]
    source: String,
    #[serde(default)]
    source_namespace: String,
    #[serde(default, rename = "startingCSV")]
    starting_csv: String,
    #[serde(default)]
    install_plan_approval: String,
    #[schemars(with = "ConfigShape")]
    config: Option<ConfigShape>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", expecting = "a mapping")]
struct ConfigShape {
    affinity: core::Affinity,
    annotations: BTreeMap<String, String>,
    env: Vec<core::EnvVar>,
    env_from: Vec<core::EnvFromSource>,
    node_selector: BTreeMap<String, String>,
    resources: core::ResourceRequirements,
    selector: LabelSelector,
    tolerations: Vec<core::Toleration>,
    volume_mounts: Vec<core::VolumeMount>,
    volumes: Vec<core::Volume>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
struct GroupShape {
    target_namespaces: Vec<String>,
    selector: LabelSelector,
    service_account_name: String,
    #[serde(rename = "staticProvidedAPIs")]
    static_provided_apis: bool,
    upgrade_strategy: String,
}
