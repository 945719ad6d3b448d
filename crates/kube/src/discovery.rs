//! What an API server serves, and telling an absent type from one that is only out of reach.

use knockon_core::TypeKey;
use serde::{Deserialize, de::DeserializeOwned};

use crate::{Api, ApiError, Call, api::collect};

/// What the API server says does not exist.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Absent {
    /// The object that was asked for.
    Object,
    /// The resource, in every version.
    Type,
}

#[derive(Deserialize)]
struct ServerVersion {
    minor: String,
}

// The lists have no default, so that some other server's JSON does not read as an empty one.

#[derive(Deserialize)]
struct CoreVersions {
    versions: Vec<String>,
}

#[derive(Deserialize)]
struct Groups {
    groups: Vec<Group>,
}

#[derive(Deserialize)]
struct Group {
    name: String,
    versions: Vec<GroupVersion>,
}

#[derive(Deserialize)]
struct GroupVersion {
    version: String,
}

#[derive(Deserialize)]
struct Resources {
    #[serde(deserialize_with = "Option::deserialize")]
    resources: Option<Vec<Resource>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Resource {
    name: String,
    singular_name: String,
    kind: String,
    short_names: Option<Vec<String>>,
}

/// Whether the type is served. It is `false` only if discovery answers and has the resource in
/// no version and under no other name. Discovery can lag a moment behind what is served.
pub async fn is_served(api: &Api, type_key: &TypeKey) -> Result<bool, ApiError> {
    let mut versions = versions_of(api, &type_key.group).await?;
    // The declared version goes first, so that trouble with another does not matter to it.
    versions.sort_by_key(|version| **version != *type_key.version);
    let mut others = Vec::new();
    for version in versions {
        let call = Call::group_version(&type_key.group, &version);
        let Resources { resources } = document(api, call).await?;
        for resource in resources.into_iter().flatten() {
            if *version == *type_key.version && *resource.name == *type_key.resource {
                return Ok(true);
            }
            others.push((version.clone(), resource));
        }
    }
    mistake(type_key, &others).map_or(Ok(false), Err)
}

/// What a failed request about this type proves to be absent. If it proves nothing, the error
/// says why, and its code is never 404.
pub async fn confirm_absence(
    api: &Api,
    type_key: &TypeKey,
    error: ApiError,
) -> Result<Absent, ApiError> {
    if error.is_object_not_found() {
        Ok(Absent::Object)
    } else if error.code() != Some(404) {
        Err(error)
    } else if Box::pin(is_served(api, type_key)).await? {
        Err(ApiError::StrayNotFound)
    } else {
        Ok(Absent::Type)
    }
}

/// The API server's minor version, such as 34 for Kubernetes 1.34; `None` if its answer has none.
pub async fn minor_version(api: &Api) -> Result<Option<u32>, ApiError> {
    // It precedes a watch. The shared connection may have died with the last one, and a second
    // attempt would hide an outage from the watcher.
    let call = Call::root("/version").on_own_connection();
    let json = match api.exchange(call, collect).await {
        Err(error) if matches!(error.code(), Some(403 | 404)) => return Ok(None),
        answer => answer?.1,
    };
    let version = serde_json::from_slice::<ServerVersion>(&json).ok();
    // Some distributions mark their builds so.
    Ok(version.and_then(|it| it.minor.trim_end_matches('+').parse().ok()))
}

/// Read from the list of all groups, since a 404 for one group could come from a gateway.
async fn versions_of(api: &Api, group: &str) -> Result<Vec<String>, ApiError> {
    if group.is_empty() {
        let CoreVersions { versions } = document(api, Call::root("/api")).await?;
        return Ok(versions);
    }
    let Groups { groups } = document(api, Call::root("/apis")).await?;
    let groups = groups.into_iter().filter(|it| it.name == group);
    Ok(groups
        .flat_map(|it| it.versions)
        .map(|it| it.version)
        .collect())
}

async fn document<T: DeserializeOwned>(api: &Api, call: Call) -> Result<T, ApiError> {
    api.send(call)
        .await
        .and_then(|(_, json)| Ok(serde_json::from_slice(&json)?))
        .map_err(|error| ApiError::Discovery(Box::new(error)))
}

/// How the type differs from a resource of its group, given as a version and a resource each.
fn mistake(type_key: &TypeKey, others: &[(String, Resource)]) -> Option<ApiError> {
    let given = &*type_key.resource;
    let served = others.iter().filter(|(_, it)| it.name == given);
    let served: Vec<_> = served.map(|(version, _)| version.clone()).collect();
    if !served.is_empty() {
        return Some(ApiError::OtherVersions {
            resource: given.to_owned(),
            version: type_key.version.to_string(),
            served,
        });
    }
    // A subresource is listed with its parent's kind.
    let mut resources = others
        .iter()
        .map(|(_, it)| it)
        .filter(|it| !it.name.contains('/'));
    let meant = resources.find(|it| {
        let names = [&it.name, &it.singular_name, &it.kind].into_iter();
        names
            .chain(it.short_names.iter().flatten())
            .any(|name| name.eq_ignore_ascii_case(given))
    })?;
    Some(ApiError::NotPlural {
        given: given.to_owned(),
        plural: meant.name.clone(),
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn mistake_in(resource: &str) -> Option<String> {
        let policies = json!({"name": "policies", "kind": "Policy", "shortNames": ["pol"]});
        let others = json!([
            ["v2", {"name": "policies/status", "kind": "Policy"}],
            ["v2", {"name": "policies/scale", "kind": "Scale"}],
            ["v2", policies],
            ["v3", policies],
        ]);
        let others: Vec<_> = serde_json::from_value(others).unwrap();
        mistake(&TypeKey::local("g", "v1", resource), &others).map(|it| it.to_string())
    }

    #[test]
    fn a_retired_version_names_those_that_are_served() {
        assert_eq!(
            mistake_in("policies").unwrap(),
            "policies is not served in version v1, only in v2, v3"
        );
    }

    #[test]
    fn another_name_of_a_resource_gets_its_plural() {
        for given in ["Policy", "policy", "Policies", "pol"] {
            let message = mistake_in(given).unwrap();
            assert!(message.ends_with(r#"use "policies""#), "{message}");
        }
    }

    #[test]
    fn a_resource_that_no_version_has_is_no_mistake() {
        assert_eq!([mistake_in("widgets"), mistake_in("scale")], [None, None]);
    }
}
