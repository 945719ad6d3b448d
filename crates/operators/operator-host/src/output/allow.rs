//! Checking a request against the operator's declared outputs, which the operator is not trusted to
//! have done.

use anyhow::{Result, ensure};
use knockon_sdk::Verb;
use serde_json::Value;

use super::Request;
use crate::declaration::{Declaration, Named, Outputs, Resource};

impl Request {
    /// The type, in its declared version, of the entry that allows this request.
    pub fn check<'a>(&'a self, declaration: &'a Declaration) -> Result<&'a Resource> {
        let allowed = declaration.outputs.get(&self.cluster_type);
        let Some(resource) = allowed.and_then(|allowed| self.fit(allowed)) else {
            anyhow::bail!("it is not a declared output of {:?}", self.cluster_type);
        };
        self.check_body().map(|()| resource)
    }

    fn fit<'a>(&'a self, allowed: &'a Outputs) -> Option<&'a Resource> {
        let Named {
            resource,
            namespace,
            name,
        } = &self.object;
        let (entries, name) = match (&**name, &*self.generate_name) {
            (name, "") => (Some(&allowed.exact), name),
            ("", prefix) if self.verb == Verb::Create => (Some(&allowed.generated), prefix),
            _ => (None, ""),
        };
        let entry = entries.into_iter().flatten().find(|entry| {
            entry.resource.is(&resource.group, &resource.plural)
                && (&entry.namespace, &*entry.name) == (namespace, name)
        });
        let is_event = resource.is_events() && allowed.eventing_namespaces.contains(namespace);
        entry
            .map(|entry| &entry.resource)
            .or(is_event.then_some(resource))
    }

    /// The API server takes a new object's name from the body, so that must be the one checked.
    fn check_body(&self) -> Result<()> {
        let creates = self.verb == Verb::Create;
        let mut identity = vec![
            ("/metadata/name", &self.object.name, creates),
            ("/metadata/namespace", &self.object.namespace, false),
        ];
        if creates {
            identity.push(("/metadata/generateName", &self.generate_name, true));
        }
        for (pointer, expected, required) in identity {
            let stated = self.stated(pointer);
            let agrees = stated.iter().all(|value| *value == expected)
                && !(required && stated.is_empty() && !expected.is_empty());
            ensure!(agrees, "its body names another object at {pointer}");
        }
        if let (Some(stated), false) = (self.body["apiVersion"].as_str(), self.verb == Verb::Delete)
        {
            let group = stated.split_once('/').map_or("", |(group, _)| group);
            ensure!(
                group == self.object.resource.group,
                "its body is of another API group"
            );
        }
        Ok(())
    }

    /// The values that the body gives to a field.
    fn stated(&self, pointer: &str) -> Vec<&Value> {
        let mut values: Vec<_> = match self.body.as_array() {
            Some(operations) => operations
                .iter()
                .filter(|it| it["op"] != "test")
                .filter_map(|it| {
                    it.get("value")?
                        .pointer(pointer.strip_prefix(it["path"].as_str()?)?)
                })
                .collect(),
            None => self.body.pointer(pointer).into_iter().collect(),
        };
        values.retain(|value| !value.is_null() && *value != "");
        values
    }
}
