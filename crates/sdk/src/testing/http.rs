//! The store behind Kubernetes' HTTP API, as far as the SDK uses that.

use std::{collections::BTreeMap, convert::Infallible, sync::Arc};

use http::{Method, Request, Response, header, request::Parts};
use knockon_core::{ObjectKey, ObjectName, TypeKey};
use kube::{Client, client::Body};
use percent_encoding::percent_decode_str;
use serde_json::{Value, json};

use super::{
    fault::Effect,
    fields::Manager,
    store::{Answer, Edit, Store, conflict, has_labels, not_found, refusal},
    world::{DEFAULT_NAMESPACE, World, short},
};

/// A request for a resource, or for discovery if its type has no resource.
struct Call {
    key: ObjectKey,
    subresource: String,
    parameters: BTreeMap<String, String>,
    verb: &'static str,
    content_type: String,
    body: Value,
}

/// A client for one cluster of `world`.
pub(super) fn client(world: &Arc<World>, cluster: &str) -> Client {
    let (world, cluster) = (world.clone(), Arc::<str>::from(cluster));
    let serve = move |request: Request<Body>| {
        let (world, cluster) = (world.clone(), cluster.clone());
        async move {
            let (head, body) = request.into_parts();
            let body = body.collect_bytes().await.unwrap_or_default();
            let call = Call::parse(&cluster, &head, &body);
            let (code, json) = match call.verb {
                "get" if call.key.type_key.resource.is_empty() => {
                    discover(&world, &call.key.type_key)
                }
                "get" => world.with_store(|store| read(store, &call)),
                _ => write(&world, &call).await,
            };
            let mut response = Response::new(Body::from(json.to_string().into_bytes()));
            *response.status_mut() = code.try_into().unwrap_or_default();
            Ok::<_, Infallible>(response)
        }
    };
    Client::new(tower::service_fn(serve), DEFAULT_NAMESPACE)
}

impl Call {
    fn parse(cluster: &str, head: &Parts, body: &[u8]) -> Self {
        let decode = |it| percent_decode_str(it).decode_utf8_lossy();
        let steps: Vec<_> = head.uri.path().split('/').skip(1).map(decode).collect();
        let steps: Vec<&str> = steps.iter().map(|it| &**it).collect();
        let (group, version, rest) = match &steps[..] {
            ["api", version, rest @ ..] => ("", *version, rest),
            ["apis", group, version, rest @ ..] => (*group, *version, rest),
            _ => ("", "", &[][..]),
        };
        let (namespace, rest) = match rest {
            ["namespaces", namespace, rest @ ..] if !matches!(rest, [] | ["status"]) => {
                (*namespace, rest)
            }
            _ => ("", rest),
        };
        let step = |place: usize| rest.get(place).copied().unwrap_or_default();
        let body: Value = serde_json::from_slice(body).unwrap_or_default();
        let content_type = head
            .headers
            .get(header::CONTENT_TYPE)
            .and_then(|it| it.to_str().ok());
        let content_type = content_type.unwrap_or_default().to_owned();
        let (verb, name) = match head.method {
            Method::POST => (
                "create",
                body["metadata"]["name"].as_str().unwrap_or_default(),
            ),
            Method::PUT => ("update", step(1)),
            Method::PATCH if content_type.contains("apply") => ("apply", step(1)),
            Method::PATCH => ("patch", step(1)),
            Method::DELETE => ("delete", step(1)),
            _ => ("get", step(1)),
        };
        let query = head.uri.query().unwrap_or_default();
        Self {
            key: ObjectKey {
                type_key: TypeKey::new(cluster, group, version, step(0)),
                name: ObjectName::new(namespace, name),
            },
            subresource: step(2).to_owned(),
            parameters: form_urlencoded::parse(query.as_bytes())
                .into_owned()
                .collect(),
            verb,
            content_type,
            body,
        }
    }

    fn parameter(&self, name: &str) -> &str {
        self.parameters.get(name).map_or("", String::as_str)
    }

    fn unsupported(&self, what: &str) -> Answer {
        refusal(
            400,
            "BadRequest",
            &self.key,
            &format!("cannot be served: the test kit has no {what}"),
        )
    }

    fn edit(&self) -> Result<Edit, Answer> {
        let (body, force) = (self.body.clone(), self.parameter("force") == "true");
        Ok(match (self.verb, self.content_type.as_str()) {
            ("create", _) => Edit::Create(body),
            ("update", _) => Edit::Replace(body),
            ("apply", _) => Edit::Apply {
                config: body,
                force,
            },
            (_, "application/merge-patch+json") => Edit::MergePatch(body),
            (_, "application/json-patch+json") => {
                let patch = serde_json::from_value(body);
                Edit::JsonPatch(
                    patch
                        .map_err(|_| refusal(400, "BadRequest", &self.key, "got no JSON Patch"))?,
                )
            }
            (_, other) => return Err(self.unsupported(other)),
        })
    }

    fn carry_out(&self, store: &mut Store) -> Result<Answer, Answer> {
        if !["", "status"].contains(&self.subresource.as_str()) {
            return Err(self.unsupported(&self.subresource));
        }
        let is_dry_run = !self.parameter("dryRun").is_empty() || self.body["dryRun"].is_array();
        let stored = store.objects.get(&self.key);
        let stored_version = stored.map(|it| it["metadata"]["resourceVersion"].clone());
        let mut copy = is_dry_run.then(|| store.clone());
        let store = copy.as_mut().unwrap_or(store);
        if self.verb == "delete" {
            return store.delete(&self.key, &self.body);
        }
        let manager = Manager {
            name: self.parameter("fieldManager"),
            is_status: self.subresource == "status",
        };
        let (code, mut object) = store.write(&self.key, self.edit()?, manager)?;
        if is_dry_run {
            json_patch::merge(
                &mut object,
                &json!({"metadata": {"resourceVersion": stored_version}}),
            );
        }
        Ok((code, object))
    }
}

fn read(store: &Store, call: &Call) -> Answer {
    let ObjectKey { type_key, name } = &call.key;
    if !name.name.is_empty() {
        return store
            .objects
            .get(&call.key)
            .map_or_else(|| not_found(&call.key), |it| (200, it.clone()));
    }
    if let Some(parameter) = ["watch", "fieldSelector"]
        .iter()
        .find(|it| !call.parameter(it).is_empty())
    {
        return call.unsupported(parameter);
    }
    let selector = match crate::selector::parse(call.parameter("labelSelector")) {
        Ok(selector) => selector,
        Err(error) => return refusal(400, "BadRequest", &call.key, &error.to_string()),
    };
    let items = store.of_type(type_key).filter(|(place, object)| {
        (name.namespace.is_empty() || place.namespace == name.namespace)
            && has_labels(object, &selector)
    });
    let items: Vec<_> = items.map(|(_, object)| object).collect();
    (
        200,
        json!({"metadata": {"resourceVersion": store.version.to_string()}, "items": items}),
    )
}

async fn write(world: &World, call: &Call) -> Answer {
    let (key, type_key) = (&call.key, &call.key.type_key);
    let struck = world
        .faults
        .lock()
        .extract_if(.., |it| it.strikes(type_key))
        .next();
    let effect = struck.map(|it| it.effect);
    if effect == Some(Effect::Crash) {
        world.crashed.notify_one();
        return std::future::pending().await;
    }
    let failure = refusal(500, "InternalError", key, "met an injected fault");
    let (Ok(answer) | Err(answer)) = world.with_store(|store| match effect {
        Some(Effect::FailedWrite) => Err(failure),
        Some(Effect::LostAnswer) => call.carry_out(store).and(Err(failure)),
        Some(Effect::Conflict) if store.touch(key).is_none() => Err(conflict(key)),
        _ => call.carry_out(store),
    });
    let mut report = world.report.lock();
    if &*type_key.resource == "events" {
        report.note_event(&answer.1);
        return answer;
    }
    let resource = format!("{}/{}", type_key.resource, call.subresource);
    let code = if answer.0 < 300 {
        String::new()
    } else {
        format!(" ({})", answer.0)
    };
    let (verb, resource, name) = (call.verb, resource.trim_end_matches('/'), short(&key.name));
    report
        .writes
        .push(format!("{verb} {resource} {name}{code}"));
    answer
}

/// One document serves as `/api` and as `/apis`.
fn discover(world: &World, asked: &TypeKey) -> Answer {
    let kinds = world.kinds.lock();
    let kinds = kinds
        .values()
        .filter(|it| it.type_key.cluster == asked.cluster);
    if asked.version.is_empty() {
        let group =
            |it: &TypeKey| json!({"name": *it.group, "versions": [{"version": *it.version}]});
        let groups: Vec<_> = kinds.map(|it| group(&it.type_key)).collect();
        return (200, json!({"versions": ["v1"], "groups": groups}));
    }
    let resources = kinds
        .filter(|it| (&it.type_key.group, &it.type_key.version) == (&asked.group, &asked.version));
    let resources = resources.map(
        |it| json!({"name": *it.type_key.resource, "kind": it.name, "namespaced": it.namespaced}),
    );
    (200, json!({"resources": resources.collect::<Vec<_>>()}))
}
