//! Declaring what an operator reads.

use knockon_core::spec::{self, LabelSelector, LabelSelectorRequirement, Reference, WakeOn};
use kube::core::{Expression, Selector};

use crate::kind::{Kind, Typed};

/// Some or all objects of one kind. An operator may declare several inputs of a kind, and then sees
/// the objects in any of them.
///
/// ```
/// use k8s_openapi::api::core::v1::Secret;
/// use knockon_sdk::{Input, Kind};
///
/// let secrets = Input::<Secret>::all().namespaces(["ingress"]).names(["tls"]);
///
/// // A kind that has no Rust type.
/// let kind: Kind = Kind::namespaced("example.com/v1", "Route", "routes");
/// let routes = Input::of(kind).naming_primaries_at("$.spec.gatewayName");
/// ```
#[must_use]
pub struct Input<K> {
    pub(crate) kind: Kind<K>,
    pub(crate) spec: spec::Input,
}

impl<K: Typed> Input<K> {
    /// Every object of type `K`.
    pub fn all() -> Self {
        Self::of(Kind::of())
    }
}

impl<K> Input<K> {
    /// Every object of a kind that is named at run time.
    pub fn of(kind: Kind<K>) -> Self {
        let spec = spec::Input {
            cluster: kind.type_key.cluster.to_string(),
            group: kind.type_key.group.to_string(),
            version: kind.type_key.version.to_string(),
            resource: kind.type_key.resource.to_string(),
            ..Default::default()
        };
        Self { kind, spec }
    }

    /// Only the objects in these namespaces. The operator's rights end there too. An empty list
    /// makes the declaration invalid.
    pub fn namespaces(mut self, namespaces: impl IntoIterator<Item: Into<String>>) -> Self {
        narrow(&mut self.spec.namespaces, namespaces);
        self
    }

    /// Only the objects of these names. An empty list makes the declaration invalid.
    pub fn names(mut self, names: impl IntoIterator<Item: Into<String>>) -> Self {
        narrow(&mut self.spec.names, names);
        self
    }

    /// Only the objects with these labels. Any other reads as absent.
    pub fn labels(mut self, selector: impl Into<Selector>) -> Self {
        self.spec.label_selector = Some(label_selector(selector.into()));
        self
    }

    /// These objects name primaries of their own namespace at this JSONPath, such as
    /// `$.spec.targetNames[*]`. [`Run::referrers`](crate::Run::referrers) finds them.
    pub fn naming_primaries_at(mut self, path: &str) -> Self {
        self.spec.references.push(Reference {
            name: path.to_owned(),
            ..Default::default()
        });
        self
    }

    /// Like [`naming_primaries_at`](Self::naming_primaries_at), across namespaces: `each` selects
    /// items, and the other two paths are relative to an item.
    pub fn naming_primaries_in(mut self, each: &str, namespace: &str, name: &str) -> Self {
        self.spec.references.push(Reference {
            each: Some(each.to_owned()),
            namespace: Some(namespace.to_owned()),
            name: name.to_owned(),
        });
        self
    }

    /// Lets runs look these objects up by their values at a JSONPath, with
    /// [`list_by`](crate::Objects::list_by). Only objects with the value asked for then wake the reader.
    ///
    /// ```
    /// use k8s_openapi::api::core::v1::{Node, Pod};
    /// use knockon_sdk::{Input, Operator};
    ///
    /// const NODE: &str = "$.spec.nodeName";
    ///
    /// let operator = Operator::named("census", "1.0", Input::<Node>::all())
    ///     .reads(Input::<Pod>::all().indexed_by(NODE))
    ///     .reconcile(async |_node, run| {
    ///         let pods = run.list_by::<Pod>(NODE, run.name()).await?;
    ///         println!("{} has {} pods", run.name(), pods.len());
    ///         Ok(())
    ///     });
    /// ```
    pub fn indexed_by(mut self, path: &str) -> Self {
        self.spec.indexes.push(path.to_owned());
        self
    }

    /// Ignores changes that leave the generation as it is, such as those to the status. Labels
    /// and owners still count, except the primary's own. It takes effect if every input of the kind
    /// asks for it.
    pub fn wake_on_generation(mut self) -> Self {
        self.spec.wake_on = WakeOn::Generation;
        self
    }

    /// Keeps `metadata.managedFields` in the objects read.
    pub fn managed_fields(mut self) -> Self {
        self.spec.managed_fields = true;
        self
    }

    /// Keeps bodies off the bus unless another operator wants them. Reading one is then a request
    /// to the API server.
    pub fn metadata_only(mut self) -> Self {
        self.spec.metadata_only = true;
        self
    }

    /// Keeps bodies and annotations off the bus for every operator, as for Secrets.
    pub fn sensitive(mut self) -> Self {
        self.spec.sensitive = true;
        self
    }
}

/// In a declaration an empty list means everything, which an unset flag must not grant.
fn narrow(list: &mut Vec<String>, to: impl IntoIterator<Item: Into<String>>) {
    list.extend(to.into_iter().map(Into::into));
    if list.is_empty() {
        list.push(String::new());
    }
}

/// Kube's own conversion keeps only the last of two equalities on one key, which widens a selector.
pub(crate) fn label_selector(selector: Selector) -> LabelSelector {
    let requirement = |term| {
        let (key, operator, values) = match term {
            Expression::Equal(key, value) => (key, "In", [value].into()),
            Expression::NotEqual(key, value) => (key, "NotIn", [value].into()),
            Expression::In(key, values) => (key, "In", values),
            Expression::NotIn(key, values) => (key, "NotIn", values),
            Expression::Exists(key) => (key, "Exists", [].into()),
            Expression::DoesNotExist(key) => (key, "DoesNotExist", [].into()),
        };
        LabelSelectorRequirement {
            key,
            operator: operator.into(),
            values: Vec::from_iter(values),
        }
    };
    LabelSelector {
        match_expressions: selector.into_iter().map(requirement).collect(),
        ..LabelSelector::default()
    }
}
