//! One type as one operator sees it.

use std::collections::{BTreeMap, BTreeSet};

use crate::{
    ApiRequest, Detail, Digest, Filter, Link, Object, ObjectName, Query, Rule, TypeKey,
    spec::WakeOn,
};

/// All of an operator's inputs of one type, merged. It defines what every query means.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct View {
    /// An object is visible if any of these admits it.
    pub filters: BTreeSet<Filter>,
    /// The references and field indexes, by [`Rule::id`].
    pub rules: BTreeMap<Digest, Rule>,
    /// Which changes count.
    pub wake_on: WakeOn,
    /// Whether this is the operator's primary type.
    pub holds_primaries: bool,
    /// How much of each body the operator wants on the bus.
    pub detail: Detail,
    /// Whether bodies and annotations must stay off the bus, for every operator.
    pub sensitive: bool,
    /// Whether this is the type of `OperatorInputs`.
    pub holds_declarations: bool,
}

impl View {
    /// Every object of a type, whole unless the type is always sensitive.
    pub fn unrestricted(type_key: &TypeKey) -> Self {
        Self {
            filters: [Filter::default()].into(),
            rules: BTreeMap::new(),
            wake_on: WakeOn::AnyChange,
            holds_primaries: false,
            detail: Detail::Full,
            sensitive: type_key.is_always_sensitive(),
            holds_declarations: *type_key == TypeKey::declarations(),
        }
    }

    /// No object of a type: what [`merge`](Self::merge) starts from.
    pub fn empty(type_key: &TypeKey) -> Self {
        Self {
            filters: BTreeSet::new(),
            wake_on: WakeOn::Generation,
            detail: Detail::Metadata,
            ..Self::unrestricted(type_key)
        }
    }

    /// Whether the declaration lets the operator ask this.
    pub fn permits(&self, query: &Query) -> bool {
        match query {
            Query::Get(name) => self.covers(name),
            Query::Indexed(it) if !self.has_index(&it.path) => false,
            _ if query.namespace().is_empty() => true,
            _ => self
                .filters
                .iter()
                .any(|filter| filter.covers_namespace(query.namespace())),
        }
    }

    /// Whether an object of this name is visible, given the right labels.
    pub fn covers(&self, name: &ObjectName) -> bool {
        self.filters.iter().any(|filter| filter.covers(name))
    }

    /// The places that its reader must be allowed to list. An empty part stands for all.
    pub fn scopes(&self) -> BTreeSet<ObjectName> {
        let or_all = |texts: &BTreeSet<String>| {
            let all = texts.is_empty().then(String::new);
            texts.iter().cloned().chain(all).collect::<Vec<_>>()
        };
        let mut scopes = BTreeSet::new();
        for filter in &self.filters {
            for namespace in or_all(&filter.namespaces) {
                let names = or_all(&filter.names).into_iter();
                scopes.extend(names.map(|name| ObjectName::new(&namespace, &name)));
            }
        }
        scopes
    }

    /// The one namespace to look in for the answer to `query`, or empty if it can span several.
    /// Kubernetes allows no owner of another namespace.
    pub fn scope_of<'a>(&self, query: &'a Query) -> &'a str {
        let crosses = || self.rules.values().any(Rule::crosses_namespaces);
        match query {
            Query::Referrers(it) if !crosses() => &it.primary.namespace,
            _ => query.namespace(),
        }
    }

    /// The namespaces to list to answer `query` live; the empty name stands for all of them.
    pub(crate) fn namespaces_of<'a>(&'a self, query: &'a Query) -> BTreeSet<&'a str> {
        let scope = self.scope_of(query);
        if self
            .filters
            .iter()
            .any(|filter| filter.covers_namespace(scope))
        {
            return [scope].into();
        }
        let declared = self.filters.iter().flat_map(|filter| &filter.namespaces);
        declared
            .map(String::as_str)
            .filter(|_| scope.is_empty())
            .collect()
    }

    /// What to ask the API server in order to answer `query` live.
    pub fn requests_for(&self, query: &Query) -> Vec<ApiRequest> {
        let mut selectors = match query {
            // No object has an empty name.
            Query::Get(name) if name.name.is_empty() => return Vec::new(),
            Query::Get(name) => return vec![ApiRequest::Get(name.clone())],
            Query::List(it) => vec![it.selector.to_string()],
            _ => Vec::new(),
        };
        // One selector cannot stand for several filters.
        if let [only] = Vec::from_iter(&self.filters)[..] {
            selectors.push(only.selector.to_string());
        }
        selectors.retain(|it| !it.is_empty());
        let list = |namespace: &str| ApiRequest::List {
            namespace: namespace.to_owned(),
            label_selector: selectors.join(","),
        };
        self.namespaces_of(query).into_iter().map(list).collect()
    }

    /// Whether a field index with this path is declared.
    pub fn has_index(&self, path: &str) -> bool {
        self.rules.contains_key(&Rule::index_id(path))
    }

    /// The rules that find primaries.
    pub fn references(&self) -> impl Iterator<Item = &Rule> {
        self.rules.values().filter(|rule| rule.is_reference())
    }

    /// Whether it takes more than an object's metadata to tell if it answers `query`.
    pub fn selects_by_body(&self, query: &Query) -> bool {
        match query {
            Query::Referrers(_) => !self.references().all(Rule::reads_metadata_only),
            Query::Indexed(it) => self
                .rules
                .get(&Rule::index_id(&it.path))
                .is_some_and(|rule| !rule.reads_metadata_only()),
            _ => false,
        }
    }

    /// Whether a reference or a field index reads outside the metadata.
    pub fn has_links_in_bodies(&self) -> bool {
        !self.rules.values().all(Rule::reads_metadata_only)
    }

    /// Whether `object` is in the answer to `query`.
    pub fn answers(&self, query: &Query, object: &Object) -> bool {
        let selected = || match query {
            Query::Get(_) | Query::Served | Query::Everything => true,
            Query::List(it) => it.selector.matches(&object.labels),
            Query::Referrers(it) => {
                object
                    .relations
                    .owners()
                    .iter()
                    .any(|owner| **owner == *it.uid)
                    || self
                        .references_in(object)
                        .any(|link| link.names(&it.primary))
            }
            Query::Indexed(it) => {
                let rule = Rule::index_id(&it.path);
                let mut links = object.relations.links().iter();
                links.any(|link| link.rule == rule && link.target.name == it.value)
            }
        };
        query.concerns(&object.name)
            && (object.opaque || selected())
            && self.filters.iter().any(|filter| filter.admits(object))
    }

    /// What `object` adds to the digest of the answer to `query`: whatever should wake the reader
    /// when it changes. The generation filter must never hide a change of relations, so under it
    /// labels, owners and references still count, except in a primary that is read by name. Indexed
    /// values do not: they count by moving an object into or out of an answer.
    pub fn stamp(&self, query: &Query, object: &Object) -> Digest {
        let filtered = self.wake_on == WakeOn::Generation && *query != Query::Everything;
        if !filtered || object.generation == 0 || object.opaque {
            return object.identity();
        }
        let stamp = object
            .incarnation()
            .number(object.generation)
            .number(object.terminating.into())
            .count(object.edition.of_generation);
        if self.holds_primaries && matches!(query, Query::Get(_)) {
            return stamp;
        }
        stamp
            .set(
                object
                    .labels
                    .iter()
                    .map(|(key, value)| Digest::of(key).text(value)),
            )
            .set(object.relations.owners().iter().map(Digest::of))
            .set(self.references_in(object).map(Link::digest))
    }

    /// What a key's change from one state to another adds to the digest of the answer to `query`.
    pub fn difference(&self, query: &Query, states: [Option<&Object>; 2]) -> Digest {
        let [before, after] = states.map(|object| {
            let member = object.filter(|object| self.answers(query, object));
            member.map_or(Digest(0), |object| self.stamp(query, object))
        });
        after - before
    }

    fn references_in<'a>(&'a self, object: &'a Object) -> impl Iterator<Item = &'a Link> {
        object
            .relations
            .links()
            .iter()
            .filter(|link| self.rules.get(&link.rule).is_some_and(Rule::is_reference))
    }

    /// Widens the view to serve `other` too.
    pub fn merge(&mut self, other: Self) {
        self.filters.extend(other.filters);
        if self.filters.contains(&Filter::default()) {
            self.filters = [Filter::default()].into();
        }
        self.rules.extend(other.rules);
        if other.wake_on == WakeOn::AnyChange {
            self.wake_on = WakeOn::AnyChange;
        }
        self.holds_primaries |= other.holds_primaries;
        self.detail = self.detail.max(other.detail);
        self.sensitive |= other.sensitive;
    }
}
