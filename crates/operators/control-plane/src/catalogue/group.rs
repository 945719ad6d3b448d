//! The endpoints of one API, and the Services behind them.

use super::certificate::Leaf;
use crate::api::Strings;
use crate::api::ca::Ca;
use crate::draft::Draft;
use crate::path::Path;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Endpoint {
    Public,
    Internal,
}

impl Endpoint {
    pub fn name(self) -> &'static str {
        match self {
            Self::Public => "public",
            Self::Internal => "internal",
        }
    }

    pub fn ca(self) -> Ca {
        match self {
            Self::Public => Ca::Public,
            Self::Internal => Ca::Internal,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Shape {
    Pair,
    Single(Endpoint),
    /// Any number of Services and no Service override. They are handled once the child has this
    /// condition.
    Monitoring {
        once: &'static str,
    },
}

type Label = (&'static str, &'static str);

/// An endpoint group. With a star in its base there is one for each key.
#[derive(Clone, Debug)]
pub struct Group {
    pub(crate) base: Path,
    pub(crate) shape: Shape,
    tag: Option<&'static str>,
    /// Further labels for its Services. The value `{key}` is the map key.
    labels: Vec<Label>,
    /// The key of its Route override in the section.
    pub(crate) route_override: Option<Path>,
    pub(crate) route_annotations: Vec<Label>,
    pub(crate) marker: Option<&'static str>,
    pub(crate) timeout: Path,
    /// A flag in the template, without which there is no group.
    pub(crate) switch: Option<Path>,
    pub(crate) found_by: Option<Label>,
    pub(crate) except: Option<Label>,
    /// Its Services need no `endpoint` annotation.
    pub(crate) unannotated: bool,
    /// Upstream gives its Services a plainer certificate than others get.
    pub(crate) plain_upstream: bool,
    certificate_name: &'static str,
    /// A further certificate, for the Service of this endpoint.
    pub(crate) certificate: Option<(Endpoint, Leaf)>,
    adjust: fn(&Draft, &mut Site),
}

impl Group {
    /// A public and an internal endpoint at `base`, tagged with the child's name, with their
    /// Route override in the section's `apiOverride`.
    pub fn pair(base: &str) -> Self {
        Self::new(base, Shape::Pair).route_override("apiOverride")
    }

    pub(crate) fn single(base: &str, endpoint: Endpoint) -> Self {
        Self::new(base, Shape::Single(endpoint))
    }

    pub(crate) fn monitoring(block: &str, label: Label, once: &'static str) -> Self {
        Self::new(block, Shape::Monitoring { once }).found_by(label)
    }

    fn new(base: &str, shape: Shape) -> Self {
        Self {
            base: base.into(),
            shape,
            tag: None,
            labels: Vec::new(),
            route_override: None,
            route_annotations: Vec::new(),
            marker: None,
            timeout: "apiTimeout".into(),
            switch: None,
            found_by: None,
            except: None,
            unannotated: false,
            plain_upstream: false,
            certificate_name: "secretName",
            certificate: None,
            adjust: |_, _| {},
        }
    }

    /// Its Services are labelled with `tag` in place of the child's name.
    #[must_use]
    pub fn tag(self, tag: &'static str) -> Self {
        Self {
            tag: Some(tag),
            ..self
        }
    }

    /// Its Route override has another key in the section.
    #[must_use]
    pub fn route_override(self, path: &str) -> Self {
        Self {
            route_override: Some(path.into()),
            ..self
        }
    }

    /// Its Route's timeout follows `apiTimeout`, marked by `<prefix>.openstack.org/timeout`.
    #[must_use]
    pub fn marker(self, prefix: &'static str) -> Self {
        Self {
            marker: Some(prefix),
            ..self
        }
    }

    pub(crate) fn timeout_from(self, path: &str) -> Self {
        Self {
            timeout: path.into(),
            ..self
        }
    }

    pub(crate) fn label(mut self, label: Label) -> Self {
        self.labels.push(label);
        self
    }

    pub(crate) fn route_annotation(mut self, annotation: Label) -> Self {
        self.route_annotations.push(annotation);
        self
    }

    pub(crate) fn only_if(self, flag: &str) -> Self {
        Self {
            switch: Some(flag.into()),
            ..self
        }
    }

    /// Its Services are selected by this label alone.
    pub(crate) fn found_by(self, label: Label) -> Self {
        Self {
            found_by: Some(label),
            ..self
        }
    }

    pub(crate) fn except(self, label: Label) -> Self {
        Self {
            except: Some(label),
            ..self
        }
    }

    pub(crate) fn unannotated(self) -> Self {
        Self {
            unannotated: true,
            ..self
        }
    }

    pub(crate) fn plain_upstream(self) -> Self {
        Self {
            plain_upstream: true,
            ..self
        }
    }

    /// Where a single endpoint's certificate name goes in its `tls` block.
    pub(crate) fn certificate_name_at(self, certificate_name: &'static str) -> Self {
        Self {
            certificate_name,
            ..self
        }
    }

    pub(crate) fn certificate(self, endpoint: Endpoint, leaf: Leaf) -> Self {
        Self {
            certificate: Some((endpoint, leaf)),
            ..self
        }
    }

    /// A hook that changes each site of the group.
    pub(crate) fn adjust(self, adjust: fn(&Draft, &mut Site)) -> Self {
        Self { adjust, ..self }
    }

    /// The places in `draft` where this group is.
    pub(crate) fn sites(&self, draft: &Draft) -> Vec<Site<'_>> {
        let is_on = |key: &Option<String>| {
            self.switch
                .as_ref()
                .is_none_or(|flag| draft.is_on(flag.with_key(key.as_deref())))
        };
        let keys = draft.keys_for(&self.base).into_iter().filter(is_on);
        keys.map(|key| self.site(draft, key)).collect()
    }

    fn site(&self, draft: &Draft, key: Option<String>) -> Site<'_> {
        let fill = |(name, value): &Label| {
            (
                (*name).to_owned(),
                value.replace("{key}", key.as_deref().unwrap_or_default()),
            )
        };
        let mut site = Site {
            group: self,
            base: self.base.with_key(key.as_deref()),
            endpoints: match self.shape {
                Shape::Single(endpoint) => vec![endpoint],
                Shape::Pair | Shape::Monitoring { .. } => {
                    vec![Endpoint::Public, Endpoint::Internal]
                }
            },
            tag: self.tag.unwrap_or(&draft.name).into(),
            labels: self.labels.iter().map(fill).collect(),
            timeout: draft.number(&self.timeout),
            key,
        };
        site.labels.insert("osctlplane".into(), String::new());
        site.labels
            .insert("osctlplane-service".into(), site.tag.clone());
        (self.adjust)(draft, &mut site);
        site
    }
}

/// A group at one place in one child.
#[derive(Debug)]
pub(crate) struct Site<'g> {
    pub group: &'g Group,
    pub key: Option<String>,
    pub base: Path,
    pub endpoints: Vec<Endpoint>,
    pub tag: String,
    /// The labels of its Services.
    pub labels: Strings,
    /// Seconds.
    pub timeout: Option<i64>,
}

impl Site<'_> {
    /// The block that holds its TLS settings.
    pub fn tls(&self) -> Path {
        match self.group.shape {
            Shape::Monitoring { .. } => self.base.clone(),
            _ => self.base.join("tls"),
        }
    }

    pub fn service_override(&self, endpoint: Endpoint) -> Option<Path> {
        let service = self.base.join("override.service");
        match self.group.shape {
            Shape::Pair => Some(service.key(endpoint.name())),
            Shape::Single(_) => Some(service),
            Shape::Monitoring { .. } => None,
        }
    }

    pub fn certificate_name(&self, endpoint: Endpoint) -> Option<Path> {
        match (self.group.shape, endpoint) {
            (Shape::Pair, _) => Some(self.tls().key("api").key(endpoint.name()).key("secretName")),
            (Shape::Monitoring { .. }, Endpoint::Public) => None,
            _ => Some(self.tls().join(self.group.certificate_name)),
        }
    }

    /// The place of its Route override in the section.
    pub fn route_override(&self) -> Option<Path> {
        Some(
            self.group
                .route_override
                .as_ref()?
                .with_key(self.key.as_deref()),
        )
    }
}
