//! A section of the plane.

use std::collections::BTreeSet;

use serde_json::Value;

use super::child::Child;
use crate::api::version::Stage;
use crate::path::Path;

/// One catalogue entry.
#[derive(Clone, Debug)]
pub struct Service {
    pub(crate) section: &'static str,
    /// The name in messages and in other services' requirements.
    pub(crate) title: &'static str,
    pub(crate) stem: &'static str,
    pub(crate) condition: String,
    pub(crate) switch: Switch,
    pub(crate) requires: Vec<Requirement>,
    pub(crate) parts: Vec<Part>,
    pub(crate) children: Vec<Child>,
    pub(crate) infrastructure: bool,
    pub(crate) survives_disabling: bool,
    pub(crate) data_plane: Option<Value>,
    pub(super) operator: &'static str,
    pub(super) operator_switch: Option<&'static str>,
}

/// What turns a service on.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Switch {
    /// The `enabled` of its section, if the section is present.
    Own { default: bool },
    /// The service with this title.
    With(&'static str),
}

#[derive(Clone, Debug)]
pub(crate) struct Requirement {
    pub title: &'static str,
    /// A flag in the template that waives the requirement.
    pub unless: Option<Path>,
}

/// A piece of a service with a switch and requirements of its own.
#[derive(Clone, Debug)]
pub(crate) struct Part {
    pub title: &'static str,
    pub switch: Path,
    pub requires: &'static [&'static str],
}

impl Service {
    /// The service of `spec.<section>`, which is on when that is present, with the condition
    /// `OpenStackControlPlane<title>Ready`.
    pub fn new(section: &'static str, title: &'static str) -> Self {
        Self {
            section,
            title,
            stem: title,
            condition: format!("OpenStackControlPlane{title}Ready"),
            switch: Switch::Own { default: true },
            requires: Vec::new(),
            parts: Vec::new(),
            children: Vec::new(),
            infrastructure: false,
            survives_disabling: false,
            data_plane: None,
            operator: section,
            operator_switch: None,
        }
    }

    /// The section must say `enabled: true`.
    #[must_use]
    pub fn off_by_default(mut self) -> Self {
        self.switch = Switch::Own { default: false };
        self
    }

    /// The services with these titles must be enabled.
    #[must_use]
    pub fn requires(mut self, titles: &[&'static str]) -> Self {
        self.requires.extend(titles.iter().map(|title| Requirement {
            title,
            unless: None,
        }));
        self
    }

    /// Adds a kind of child.
    #[must_use]
    pub fn child(mut self, child: Child) -> Self {
        self.children.push(child);
        self
    }

    /// The spec of an OpenStackDataPlaneService, named after the section, that comes with it.
    #[must_use]
    pub fn data_plane_service(mut self, spec: Value) -> Self {
        self.data_plane = Some(spec);
        self
    }

    /// The conditions use `stem` in place of the title.
    pub(crate) fn stem(mut self, stem: &'static str) -> Self {
        self.stem = stem;
        self.condition(&format!("OpenStackControlPlane{stem}Ready"))
    }

    pub(crate) fn condition(mut self, type_: &str) -> Self {
        self.condition = type_.into();
        self
    }

    pub(crate) fn enabled_with(mut self, title: &'static str) -> Self {
        self.switch = Switch::With(title);
        self
    }

    pub(crate) fn requires_unless(mut self, title: &'static str, flag: &str) -> Self {
        self.requires.push(Requirement {
            title,
            unless: Some(flag.into()),
        });
        self
    }

    pub(crate) fn part(
        mut self,
        title: &'static str,
        switch: &str,
        requires: &'static [&'static str],
    ) -> Self {
        self.parts.push(Part {
            title,
            switch: switch.into(),
            requires,
        });
        self
    }

    /// It is deployed in the infrastructure-only stage.
    pub(crate) fn infrastructure(mut self) -> Self {
        self.infrastructure = true;
        self
    }

    /// Disabling it deletes nothing.
    pub(crate) fn survives_disabling(mut self) -> Self {
        self.survives_disabling = true;
        self
    }

    /// The place in the plane of a path in this section.
    pub(crate) fn field(&self, path: impl Into<Path>) -> Path {
        Path::from("spec").key(self.section).join(path)
    }

    pub(crate) fn exposure_condition(&self) -> String {
        format!("OpenStackControlPlaneExpose{}Ready", self.stem)
    }

    /// The image fields that count once an update has reached `stage`. While some kinds of child
    /// still wait, those are the mandatory images of the others.
    pub(crate) fn image_fields(&self, stage: Stage) -> BTreeSet<&'static str> {
        let whole = self.children.iter().all(|child| child.stage <= stage);
        let reached = self.children.iter().filter(|child| child.stage <= stage);
        let images = reached.flat_map(|child| &child.images);
        images
            .filter(|image| whole || !image.optional)
            .map(|image| image.field)
            .collect()
    }

    /// Its controller is in `<operator>-operator`, and not in the one named after its section.
    #[must_use]
    pub fn run_by(mut self, operator: &'static str) -> Self {
        self.operator = operator;
        self
    }

    /// Its operator starts its controller only if this environment variable is `true`.
    #[must_use]
    pub fn behind(mut self, variable: &'static str) -> Self {
        self.operator_switch = Some(variable);
        self
    }
}
