//! Types as people write them: `target`, `Targets`, `cm`, `deploy.apps`, `secrets@spoke`.

use std::collections::BTreeMap;

use anyhow::{Result, anyhow, bail, ensure};
use kube::core::discovery::v2::{APIGroupDiscovery, APIResourceDiscovery};

use knockon_api::explain::{ObjectRef, Type};

/// The least similarity at which a name is suggested for a mistyped one.
const SIMILAR: f64 = 0.6;

/// The types that the API server knows, in its order of preference.
#[derive(Clone)]
pub(crate) struct Kinds(Vec<Kind>);

#[derive(Clone)]
struct Kind {
    group: String,
    version: String,
    plural: String,
    singular: String,
    /// In lower case.
    name: String,
    short_names: Vec<String>,
    namespaced: bool,
}

impl Kind {
    fn new(group: &str, version: &str, resource: APIResourceDiscovery) -> Option<Self> {
        let name = resource.response_kind?.kind?.to_lowercase();
        let singular = resource.singular_resource.filter(|it| !it.is_empty());
        Some(Self {
            group: group.to_owned(),
            version: version.to_owned(),
            plural: resource.resource?,
            singular: singular.unwrap_or_else(|| name.clone()),
            name,
            short_names: resource.short_names,
            namespaced: resource.scope.as_deref() == Some("Namespaced"),
        })
    }

    fn names(&self) -> [&str; 3] {
        [&self.singular, &self.plural, &self.name]
    }

    fn is(&self, type_: &Type) -> bool {
        self.group == type_.group && self.plural == type_.resource
    }

    fn in_cluster(&self, cluster: &str) -> Type {
        Type {
            cluster: cluster.to_owned(),
            group: self.group.clone(),
            resource: self.plural.clone(),
        }
    }
}

impl Kinds {
    pub fn new(groups: impl IntoIterator<Item = APIGroupDiscovery>) -> Self {
        let mut kinds = Vec::new();
        for group in groups {
            let name = group.metadata.and_then(|it| it.name).unwrap_or_default();
            for served in group.versions {
                let version = served.version.unwrap_or_default();
                let resources = served.resources.into_iter();
                kinds.extend(resources.filter_map(|it| Kind::new(&name, &version, it)));
            }
        }
        Self(kinds)
    }

    /// Adds the kind that a manifest defines, if it is a CRD.
    pub fn learn(&mut self, manifest: &serde_json::Value) {
        let spec = &manifest["spec"];
        let names = [
            &spec["group"],
            &spec["names"]["plural"],
            &spec["names"]["kind"],
        ];
        if manifest["kind"] == "CustomResourceDefinition"
            && let [Some(group), Some(plural), Some(kind)] = names.map(serde_json::Value::as_str)
        {
            self.0.push(Kind {
                group: group.to_owned(),
                version: String::new(),
                plural: plural.to_owned(),
                singular: kind.to_lowercase(),
                name: kind.to_lowercase(),
                short_names: Vec::new(),
                namespaced: spec["scope"] == "Namespaced",
            });
        }
    }

    /// As in kubectl, a whole name goes before a short one, and a whole group before a prefix.
    fn find(&self, text: &str) -> Option<&Kind> {
        let (name, qualifier) = text.split_once('.').unwrap_or((text, ""));
        let rank = |kind: &Kind| {
            let is_short = !kind.names().contains(&name);
            let versioned = format!("{}.{}", kind.version, kind.group);
            let is_prefix = !["", &kind.group, versioned.trim_end_matches('.')]
                .contains(&qualifier.trim_end_matches('.'));
            let fits = (!is_short || kind.short_names.iter().any(|it| it == name))
                && (!is_prefix || kind.group.starts_with(qualifier));
            fits.then_some((is_short, is_prefix))
        };
        let ranked = self.0.iter().filter_map(|kind| Some((rank(kind)?, kind)));
        Some(ranked.min_by_key(|(rank, _)| *rank)?.1)
    }

    /// The type that `text` names, and whether its objects are namespaced, if that is known.
    pub fn resolve(&self, text: &str) -> Result<(Type, Option<bool>)> {
        let lower = text.to_lowercase();
        let (name, cluster) = lower.split_once('@').unwrap_or((&lower, ""));
        if let Some(kind) = self.find(name) {
            return Ok((kind.in_cluster(cluster), Some(kind.namespaced)));
        }
        // A further cluster has types of its own.
        if !cluster.is_empty() {
            let (resource, group) = name.split_once('.').unwrap_or((name, ""));
            let type_ = Type {
                cluster: cluster.to_owned(),
                group: group.to_owned(),
                resource: resource.to_owned(),
            };
            return Ok((type_, None));
        }
        let hint = self.nearest(name).map(|it| format!("; did you mean {it}?"));
        bail!(
            "the server doesn't have a resource type {text:?}{}",
            hint.unwrap_or_default()
        )
    }

    /// The type of a manifest, and whether its objects are namespaced.
    pub fn of_manifest(&self, api_version: &str, kind: &str) -> Result<(Type, bool)> {
        let group = api_version.split_once('/').map_or("", |(group, _)| group);
        let name = kind.to_lowercase();
        let found = self
            .0
            .iter()
            .find(|it| it.group == group && it.name == name);
        let found = found
            .ok_or_else(|| anyhow!("the server doesn't have a kind {kind:?} in {api_version:?}"))?;
        Ok((found.in_cluster(""), found.namespaced))
    }

    fn nearest(&self, text: &str) -> Option<&str> {
        let typed = text.split('.').next()?;
        let names = self.0.iter().rev().flat_map(Kind::names);
        let rated = names.map(|name| (strsim::normalized_damerau_levenshtein(typed, name), name));
        let (similarity, name) = rated.max_by(|a, b| a.0.total_cmp(&b.0))?;
        (similarity >= SIMILAR).then_some(name)
    }

    /// The shortest name that leads back to the type, for one object.
    pub fn singular(&self, type_: &Type) -> String {
        self.spell(type_, |kind| &kind.singular)
    }

    /// The same for several.
    pub fn plural(&self, type_: &Type) -> String {
        self.spell(type_, |kind| &kind.plural)
    }

    /// Each type's singular and plural, by its whole name.
    pub fn spellings(&self) -> BTreeMap<String, [String; 2]> {
        let types = self.0.iter().map(|kind| kind.in_cluster(""));
        types
            .map(|it| (it.to_string(), [self.singular(&it), self.plural(&it)]))
            .collect()
    }

    fn spell(&self, type_: &Type, form: impl Fn(&Kind) -> &String) -> String {
        let mut spelling = type_.clone();
        if let Some(kind) = self.0.iter().find(|kind| kind.is(type_)) {
            spelling.resource.clone_from(form(kind));
            if self.find(form(kind)).is_some_and(|first| first.is(type_)) {
                spelling.group.clear();
            }
        }
        spelling.to_string()
    }

    /// `type/name`.
    pub fn name(&self, object: &ObjectRef) -> String {
        format!("{}/{}", self.singular(&object.type_), object.name)
    }

    /// `type/name`, with the flag that finds it if it is not in `namespace`.
    pub fn name_from(&self, namespace: &str, object: &ObjectRef) -> String {
        if ["", namespace].contains(&&*object.namespace) {
            self.name(object)
        } else {
            format!("{} -n {}", self.name(object), object.namespace)
        }
    }
}

/// Splits `TYPE/NAME`, `TYPE NAME` or `TYPE`.
pub(crate) fn split_words(words: &[String]) -> Result<(&str, Option<&str>)> {
    let (type_, name) = match words {
        [word] => word
            .split_once('/')
            .map_or((&**word, None), |(a, b)| (a, Some(b))),
        [type_, name] if !type_.contains('/') => (&**type_, Some(&**name)),
        _ => bail!("name one object, as TYPE/NAME or TYPE NAME"),
    };
    ensure!(
        !type_.is_empty() && name.is_none_or(|name| !name.is_empty() && !name.contains('/')),
        "{:?} is not TYPE/NAME; a namespace goes after -n",
        words.join(" ")
    );
    Ok((type_, name))
}

#[cfg(test)]
pub(crate) mod tests {
    use serde_json::json;

    use super::*;

    pub(crate) fn kinds() -> Kinds {
        let group = |name: &str, kind: &str, short: &[&str]| {
            let resource = json!({
                "resource": format!("{}s", kind.to_lowercase()), "scope": "Namespaced",
                "responseKind": {"kind": kind}, "shortNames": short,
            });
            let versions = json!([{"version": "v1", "resources": [resource]}]);
            serde_json::from_value(json!({"metadata": {"name": name}, "versions": versions}))
                .unwrap()
        };
        Kinds::new([
            group("", "ConfigMap", &["cm", "target"]),
            group("", "Secret", &[]),
            group("a.dev", "Target", &[]),
            group("b.dev.io", "Target", &[]),
            group("b.dev", "Target", &[]),
        ])
    }

    #[test]
    fn types_are_found_as_kubectl_finds_them() {
        for (text, expected) in [
            ("CM", "configmaps"),
            ("ConfigMap", "configmaps"),
            ("secrets.v1", "secrets"),
            ("secrets.v1.", "secrets"),
            ("target", "targets.a.dev"),
            ("Targets.b.dev", "targets.b.dev"),
            ("targets.v1.b.dev", "targets.b.dev"),
            ("target.b", "targets.b.dev.io"),
            ("secret@spoke", "secrets@spoke"),
            ("things.far.dev@spoke", "things.far.dev@spoke"),
        ] {
            assert_eq!(kinds().resolve(text).unwrap().0.to_string(), expected);
        }
    }

    #[test]
    fn a_printed_name_leads_back_to_its_type() {
        let kinds = kinds();
        for text in ["secret", "target", "target.b.dev", "secret@spoke"] {
            assert_eq!(kinds.singular(&kinds.resolve(text).unwrap().0), text);
        }
    }

    #[test]
    fn only_a_near_miss_gets_a_suggestion() {
        let error = |text| kinds().resolve(text).unwrap_err().to_string();
        assert!(error("Tagret").ends_with("\"Tagret\"; did you mean target?"));
        assert!(error("giraffe").ends_with("\"giraffe\""));
    }
}
