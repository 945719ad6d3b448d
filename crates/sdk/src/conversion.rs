//! Converting custom resources between the versions of their CRD.

use std::sync::Arc;

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use knockon_core::spec::ServiceAccountName;
use kube::core::DynamicObject;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::error::Result;

type Convert = Arc<dyn Fn(DynamicObject, &str) -> Result<DynamicObject> + Send + Sync>;

/// A CRD with several versions, and the function that converts between them.
#[derive(Clone)]
pub(crate) struct Conversion {
    pub crd: CustomResourceDefinition,
    pub convert: Convert,
}

#[derive(Deserialize)]
pub(crate) struct Review {
    request: Request,
}

#[derive(Deserialize)]
struct Request {
    uid: String,
    #[serde(rename = "desiredAPIVersion")]
    api_version: String,
    objects: Vec<DynamicObject>,
}

impl Conversion {
    /// Where a replica serves it.
    pub fn path(&self) -> String {
        let spec = &self.crd.spec;
        format!("/convert/{}.{}", spec.names.plural, spec.group)
    }

    /// The CRD, with the webhook at this `clientConfig`. Without one, only the stored version is
    /// served, and the webhook is a Service named as `fallback`. Were there none, objects that are still stored in an
    /// earlier version would be passed off as the new one, and lose their fields.
    pub fn manifest(&self, client: Option<Value>, fallback: &ServiceAccountName) -> Value {
        let mut crd = self.crd.clone();
        let client = client.unwrap_or_else(|| {
            for version in &mut crd.spec.versions {
                version.served &= version.storage;
            }
            let (namespace, name) = (&fallback.namespace, &fallback.name);
            json!({"service": {"namespace": namespace, "name": name, "path": self.path()}})
        });
        let mut crd = json!(crd);
        crd["spec"]["conversion"] = json!({
            "strategy": "Webhook",
            "webhook": {"conversionReviewVersions": ["v1"], "clientConfig": client},
        });
        crd
    }

    /// Answers a ConversionReview. One object that fails makes all of them fail.
    pub fn answer(&self, Review { request }: Review) -> Value {
        let objects = request.objects.into_iter();
        let converted = objects.map(|object| self.convert_one(object, &request.api_version));
        let mut response = match converted.collect::<Result<Vec<_>>>() {
            Ok(objects) => json!({"result": {"status": "Success"}, "convertedObjects": objects}),
            Err(error) => {
                let error = knockon_core::describe(&*error);
                tracing::warn!(error, "conversion failed");
                json!({"result": {"status": "Failure", "message": error}})
            }
        };
        response["uid"] = json!(request.uid);
        json!({"apiVersion": "apiextensions.k8s.io/v1", "kind": "ConversionReview", "response": response})
    }

    fn convert_one(&self, object: DynamicObject, api_version: &str) -> Result<DynamicObject> {
        let mut types = object.types.clone().ok_or("an object has no apiVersion")?;
        if types.api_version == api_version {
            return Ok(object);
        }
        let version = api_version.rsplit('/').next().unwrap_or_default();
        let mut converted = (self.convert)(object, version)?;
        api_version.clone_into(&mut types.api_version);
        converted.types = Some(types);
        Ok(converted)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn conversion() -> Conversion {
        let version = |name, storage| json!({"name": name, "served": true, "storage": storage});
        let spec = json!({
            "group": "a.test", "scope": "Cluster", "names": {"kind": "Disk", "plural": "disks"},
            "versions": [version("v1", true), version("v2", false)],
        });
        Conversion {
            crd: serde_json::from_value(json!({"metadata": {}, "spec": spec})).unwrap(),
            convert: Arc::new(|mut disk, version| {
                let size = disk.data["size"].as_u64().ok_or("no size")?;
                disk.data = json!({version: size});
                Ok(disk)
            }),
        }
    }

    fn response(objects: &Value) -> Value {
        let request = json!({"uid": "1", "desiredAPIVersion": "a.test/v2", "objects": objects});
        let review = serde_json::from_value(json!({"request": request})).unwrap();
        conversion().answer(review)["response"].take()
    }

    #[test]
    fn objects_of_other_versions_are_converted_and_one_failure_fails_all() {
        let old = json!({"apiVersion": "a.test/v1", "kind": "Disk", "metadata": {}, "size": 3});
        let new = json!({"apiVersion": "a.test/v2", "kind": "Disk", "metadata": {}, "v2": 3});
        let converted = response(&json!([old, new]));
        assert_eq!(converted["convertedObjects"], json!([new, new]));

        let bad = json!({"apiVersion": "a.test/v1", "kind": "Disk", "metadata": {}});
        let failure = json!({"uid": "1", "result": {"status": "Failure", "message": "no size"}});
        assert_eq!(response(&json!([old, bad])), failure);
    }

    #[test]
    fn other_versions_are_served_only_with_the_webhook_and_conversion_is_never_turned_off() {
        for (client, served) in [
            (None, false),
            (Some(json!({"url": "https://127.0.0.1"})), true),
        ] {
            let crd = conversion().manifest(client, &ServiceAccountName::default());
            assert_eq!(crd["spec"]["versions"][1]["served"], served);
            assert_eq!(crd["spec"]["conversion"]["strategy"], "Webhook");
        }
    }
}
