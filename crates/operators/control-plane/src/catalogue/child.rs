//! A kind of custom resource that a section becomes.

use knockon_sdk::admission::Violation;
use serde_json::{Value, json};

use super::certificate::Leaf;
use super::credential::Credential;
use super::group::Group;
use super::rule::{Fill, Rule};
use crate::api::version::Stage;
use crate::draft::Draft;
use crate::kinds::Kind;
use crate::path::Path;
use crate::schema::Schema;

/// How a template becomes an object of one kind.
#[derive(Clone, Debug)]
pub struct Child {
    pub(crate) kind: Kind,
    pub(crate) naming: Naming,
    /// Where the template is in the section. It has a star if the naming is by key.
    pub(crate) template: Path,
    pub(crate) schema: Schema,
    pub(crate) inherits: Vec<(Inherit, Path)>,
    /// The defaults that the service's own webhook would give, in order.
    pub(crate) fills: Vec<(Path, Fill)>,
    pub(crate) rules: Vec<Rule>,
    pub(crate) images: Vec<ImageUse>,
    pub(crate) groups: Vec<Group>,
    pub(crate) certificates: Vec<Leaf>,
    pub(crate) credentials: Vec<Credential>,
    /// Blocks, besides those of the groups, that get the CA bundle's name.
    pub(crate) trusting: Vec<Path>,
    /// Deprecated fields, each with the bus beside it that replaces it.
    pub(crate) deprecated: Vec<(Path, &'static str)>,
    pub(crate) key_limits: Vec<(Path, KeyLimit)>,
    pub(crate) stage: Stage,
    pub(crate) adjust: fn(&mut Draft),
    pub(crate) exists: fn(&Draft) -> bool,
    pub(crate) check: fn(&Draft) -> Vec<Violation>,
}

/// The greatest length of a key in a map of the template.
pub(crate) type KeyLimit = fn(&Draft, &str) -> usize;

#[derive(Clone, Copy, Debug)]
pub(crate) enum Naming {
    Fixed(&'static str),
    /// The section's `serviceName` if it has `uniquePodNames`, else this name.
    Unique(&'static str),
    /// One child per key of a map. With `needed`, the service is not ready without one.
    ByKey {
        longest: usize,
        needed: bool,
    },
}

/// A value that a template takes from the top of the plane unless it has its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Inherit {
    /// `nodeSelector`, which every child inherits.
    NodeSelector,
    /// `topologyRef`, which a child inherits unless its entry says otherwise.
    Topology,
    /// `secret`.
    Secret,
    /// `databaseInstance`, which is `openstack`.
    Database,
    /// `storageClass`.
    Class,
    /// The storage class, which admission stores, because volumes cannot follow a change.
    PinnedClass,
    /// The storage class, where an empty string is a choice.
    ClassIfAbsent,
    /// The storage class, if the enclosing object is present.
    ClassIfParent,
    /// `messagingBus`.
    Bus,
    /// `notificationsBus`.
    Notifications,
    /// `extraMounts`, appended to the template's own.
    Mounts,
}

impl Inherit {
    fn usual_field(self) -> &'static str {
        match self {
            Self::NodeSelector => "nodeSelector",
            Self::Topology => "topologyRef",
            Self::Secret => "secret",
            Self::Database => "databaseInstance",
            Self::Class | Self::PinnedClass | Self::ClassIfAbsent | Self::ClassIfParent => {
                "storageClass"
            }
            Self::Bus => "messagingBus",
            Self::Notifications => "notificationsBus",
            Self::Mounts => "extraMounts",
        }
    }
}

/// A field of the version's images, and where it goes.
#[derive(Clone, Debug)]
pub(crate) struct ImageUse {
    pub field: &'static str,
    pub to: Path,
    pub optional: bool,
    pub applies: fn(&Draft) -> bool,
}

impl Child {
    /// One object called `name`, from the section's `template`.
    pub fn named(name: &'static str, kind: Kind) -> Self {
        Self::new(kind, Naming::Fixed(name), "template")
    }

    pub(crate) fn new(kind: Kind, naming: Naming, template: &str) -> Self {
        let child = Self {
            kind,
            naming,
            template: template.into(),
            schema: Schema::default(),
            inherits: Vec::new(),
            fills: Vec::new(),
            rules: Vec::new(),
            images: Vec::new(),
            groups: Vec::new(),
            certificates: Vec::new(),
            credentials: Vec::new(),
            trusting: Vec::new(),
            deprecated: Vec::new(),
            key_limits: Vec::new(),
            stage: Stage::ControlPlane,
            adjust: |_| {},
            exists: |_| true,
            check: |_| Vec::new(),
        };
        child.inherits(&[Inherit::NodeSelector, Inherit::Topology])
    }

    /// Inherits each item into the field of its usual name.
    #[must_use]
    pub fn inherits(self, items: &[Inherit]) -> Self {
        items.iter().fold(self, |child, item| {
            child.inherits_at(*item, &[item.usual_field()])
        })
    }

    /// Inherits an item into other fields.
    #[must_use]
    pub fn inherits_at(mut self, item: Inherit, paths: &[&str]) -> Self {
        for path in paths.iter().copied().map(Path::from) {
            if item == Inherit::Mounts {
                self.schema.require_mounts();
            }
            self.inherits.push((item, path));
        }
        self
    }

    /// Copies the version's image `field` to `path`. The child is not written without it.
    #[must_use]
    pub fn image(self, field: &'static str, path: &str) -> Self {
        self.image_if(|_| true, field, path)
    }

    /// As [`Child::image`], but a missing image gives an empty string.
    #[must_use]
    pub fn optional_image(mut self, field: &'static str, path: &str) -> Self {
        self.images.push(ImageUse {
            field,
            to: path.into(),
            optional: true,
            applies: |_| true,
        });
        self
    }

    /// Adds an endpoint group.
    #[must_use]
    pub fn group(mut self, group: Group) -> Self {
        self.groups.push(group);
        self
    }

    /// Adds an application credential.
    #[must_use]
    pub fn credential(mut self, credential: Credential) -> Self {
        self.schema.defaults.extend(credential.schema_defaults());
        self.credentials.push(credential);
        self
    }

    /// A default of the child's schema. Needed for values that the engine reads, such as
    /// `apiTimeout`, and for objects that it writes into.
    #[must_use]
    pub fn default(mut self, path: &str, value: impl Into<Value>) -> Self {
        self.schema.defaults.push((path.into(), value.into()));
        self
    }

    /// Gives the child `value` where the template has none, `""` or `0`. This is for the defaults
    /// of the service's webhook, which does not run.
    #[must_use]
    pub fn fill(mut self, path: &str, value: impl Into<Value>) -> Self {
        self.fills.push((path.into(), Fill::Value(value.into())));
        self
    }

    /// As [`Child::fill`], with the value at `source`.
    #[must_use]
    pub fn fill_from(mut self, path: &str, source: &str) -> Self {
        self.fills.push((path.into(), Fill::Copy(source.into())));
        self
    }

    /// Optional objects that the child always has, because the service's operator relies on the
    /// defaults inside them.
    #[must_use]
    pub fn always_has(self, paths: &[&str]) -> Self {
        paths
            .iter()
            .fold(self, |child, path| child.fill(path, json!({})))
    }

    /// `apiTimeout` has this default in the schema, and `0` stands for it too.
    pub(crate) fn api_timeout(self, seconds: i64) -> Self {
        self.default("apiTimeout", seconds)
            .fill("apiTimeout", seconds)
    }

    /// Deleted rows are purged every night, once they are 30 days old.
    pub(crate) fn purges_nightly(self) -> Self {
        self.fill("dbPurge.age", 30)
            .fill("dbPurge.schedule", "1 0 * * *")
    }

    /// Adds rules for the template.
    #[must_use]
    pub fn rules(mut self, rules: impl IntoIterator<Item = Rule>) -> Self {
        self.rules.extend(rules);
        self
    }

    /// Strings of the object at `parent` that the schema requires and gives no default.
    #[must_use]
    pub fn requires_text(self, parent: &str, fields: &[&str]) -> Self {
        self.requires(parent, fields, &json!(""))
    }

    /// Objects at the root that the schema requires and gives no default.
    #[must_use]
    pub fn requires_objects(self, fields: &[&str]) -> Self {
        self.requires("", fields, &json!({}))
    }

    pub(crate) fn requires(mut self, parent: &str, fields: &[&str], empty: &Value) -> Self {
        for field in fields {
            self.schema
                .require(Path::from(parent).key(field), empty.clone());
        }
        self
    }

    /// The template has `extraMounts`, although it inherits none.
    pub(crate) fn own_mounts(mut self) -> Self {
        self.schema.require_mounts();
        self
    }

    pub(crate) fn without_topology(mut self) -> Self {
        self.inherits.retain(|(item, _)| *item != Inherit::Topology);
        self
    }

    pub(crate) fn image_if(
        mut self,
        applies: fn(&Draft) -> bool,
        field: &'static str,
        path: &str,
    ) -> Self {
        self.images.push(ImageUse {
            field,
            to: path.into(),
            optional: false,
            applies,
        });
        self
    }

    pub(crate) fn certificate(mut self, leaf: Leaf) -> Self {
        self.certificates.push(leaf);
        self
    }

    pub(crate) fn trusts_bundle(mut self, block: &str) -> Self {
        self.trusting.push(block.into());
        self
    }

    /// The deprecated field at `path` names the cluster of the `messagingBus` beside it.
    pub(crate) fn old_bus(mut self, path: &str) -> Self {
        self.deprecated.push((path.into(), "messagingBus"));
        self
    }

    /// The deprecated field at `path` names the cluster of the `notificationsBus` beside it.
    pub(crate) fn old_notifications(mut self, path: &str) -> Self {
        self.deprecated.push((path.into(), "notificationsBus"));
        self
    }

    /// The keys of the map at `path` become parts of object names.
    pub(crate) fn keys(mut self, path: &str, longest: KeyLimit) -> Self {
        self.key_limits.push((path.into(), longest));
        self
    }

    /// A minor update writes this child in `stage`, ahead of the rest of the plane.
    pub(crate) fn updated_in(mut self, stage: Stage) -> Self {
        self.stage = stage;
        self
    }

    /// A hook that changes the draft after inheritance.
    pub(crate) fn adjust(mut self, hook: fn(&mut Draft)) -> Self {
        self.adjust = hook;
        self
    }

    /// A hook that says whether the child exists at all.
    pub(crate) fn only_if(mut self, hook: fn(&Draft) -> bool) -> Self {
        self.exists = hook;
        self
    }

    /// A hook with further validation rules.
    pub(crate) fn check(mut self, hook: fn(&Draft) -> Vec<Violation>) -> Self {
        self.check = hook;
        self
    }
}
