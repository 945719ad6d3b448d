//! From a declaration to Knockon's inputs, and the least rights that go with them.

use std::collections::{BTreeMap, BTreeSet};

use knockon_sdk::{
    Builder, Input, Selector, Singleton,
    host::{BuilderExt, InputExt},
};
use kube::core::DynamicObject;

use crate::{
    clusters::Clusters,
    declaration::{Declaration, Labelled, Named, Outputs, Resource},
};

const READ: &[&str] = &["get", "list", "watch"];
const CREATE: &[&str] = &["create"];
const CHANGE: &[&str] = &["delete", "patch", "update"];
const CHANGE_STATUS: &[&str] = &["patch", "update"];

/// The objects of one type in one namespace, or in all, of one cluster.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct WatchScope<'a> {
    cluster: &'a str,
    resource: &'a Resource,
    namespace: &'a str,
}

impl<'a> WatchScope<'a> {
    fn new(cluster: &'a str, resource: &'a Resource, namespace: &'a str) -> Self {
        Self {
            cluster,
            resource,
            namespace,
        }
    }

    fn of(cluster: &'a str, object: &'a Named) -> Self {
        Self::new(cluster, &object.resource, &object.namespace)
    }

    fn all(&self) -> Input<DynamicObject> {
        // Operators tell from `managedFields` whether an apply is needed.
        let input = Input::of(self.resource.kind(self.cluster, self.namespace)).managed_fields();
        match self.namespace {
            "" => input,
            namespace => input.namespaces([namespace]),
        }
    }

    fn only(&self, names: &BTreeSet<&str>) -> Input<DynamicObject> {
        self.all().names(names.iter().copied())
    }
}

pub(crate) fn wire(
    operator: Builder<Singleton>,
    declaration: &Declaration,
    clusters: &Clusters,
) -> Builder<Singleton> {
    let mut operator = read(operator.only_granted_reads(), declaration, clusters);
    for (cluster_type, allowed) in &declaration.outputs {
        operator = write(operator, allowed, clusters.of(*cluster_type));
    }
    operator
}

fn read(
    mut operator: Builder<Singleton>,
    declaration: &Declaration,
    clusters: &Clusters,
) -> Builder<Singleton> {
    let (inputs, default) = (&declaration.inputs, clusters.of_inputs());
    let exact = inputs.exact.iter().flat_map(|object| {
        let homes = declaration.homes_of(object, clusters).into_iter();
        homes.map(move |cluster| (cluster, object))
    });
    for (place, names) in by_place(exact) {
        operator = operator
            .reads(place.only(&names))
            .grant(place.only(&names), "", READ);
    }
    let generated = inputs.generated.iter().flat_map(|prefix| {
        let homes = declaration.homes_of_generated(prefix, clusters).into_iter();
        homes.map(move |cluster| WatchScope::of(cluster, prefix))
    });
    for place in generated.collect::<BTreeSet<_>>() {
        operator = operator
            .reads(place.all().by_generate_name())
            .grant(place.all(), "", READ);
    }
    for entry in &inputs.labelled {
        let place = WatchScope::new(default, &entry.resource, &entry.namespace);
        operator = operator
            .reads(place.all().labels(selector(entry)))
            .grant(place.all(), "", READ);
    }
    let targets = inputs.references.iter();
    let targets = targets.map(|it| WatchScope::new(default, &it.resource, &it.namespace));
    for place in targets.collect::<BTreeSet<_>>() {
        operator = operator.reads(place.all()).grant(place.all(), "", READ);
    }
    operator
}

fn write(mut operator: Builder<Singleton>, allowed: &Outputs, cluster: &str) -> Builder<Singleton> {
    for (place, names) in by_place(allowed.exact.iter().map(|object| (cluster, object))) {
        // RBAC cannot limit a create by name.
        operator = operator
            .grant(place.all(), "", CREATE)
            .grant(place.only(&names), "", CHANGE)
            .grant(place.only(&names), "status", CHANGE_STATUS);
    }
    for prefix in &allowed.generated {
        operator = operator.grant(WatchScope::of(cluster, prefix).all(), "", CREATE);
    }
    for namespace in &allowed.eventing_namespaces {
        for group in ["", "events.k8s.io"] {
            let events = Resource::new(group, "v1", "events");
            let place = WatchScope::new(cluster, &events, namespace);
            operator = operator
                .grant(place.all(), "", CREATE)
                .grant(place.all(), "", CHANGE);
        }
    }
    operator
}

fn by_place<'a>(
    objects: impl Iterator<Item = (&'a str, &'a Named)>,
) -> BTreeMap<WatchScope<'a>, BTreeSet<&'a str>> {
    let mut places = BTreeMap::<_, BTreeSet<_>>::new();
    for (cluster, object) in objects {
        places
            .entry(WatchScope::of(cluster, object))
            .or_default()
            .insert(&*object.name);
    }
    places
}

pub(crate) fn selector(entry: &Labelled) -> Selector {
    entry.labels.clone().into_iter().collect()
}
