//! A service's application credential.

use serde_json::Value;

use crate::path::Path;

/// Where a KeystoneApplicationCredential's facts come from, and where its Secret's name goes.
#[derive(Clone, Debug)]
pub struct Credential {
    /// What follows `ac-` in its name, if not the child's name.
    pub(crate) name: Option<&'static str>,
    /// The key of its settings in the section.
    pub(crate) settings: &'static str,
    pub(crate) user: Path,
    pub(crate) selector: Path,
    pub(crate) secret: Path,
    pub(crate) to: Path,
    /// The switch of the part that it belongs to.
    pub(crate) switch: Option<Path>,
    pub(crate) data_plane: bool,
    default_user: &'static str,
    default_selector: &'static str,
}

const SECRET_NAME: &str = "auth.applicationCredentialSecret";

impl Credential {
    /// The credential `ac-<child>`, at the root of a template whose `serviceUser` and
    /// `passwordSelectors.service` have these defaults.
    pub fn new(default_user: &'static str, default_selector: &'static str) -> Self {
        Self::within("", default_user, default_selector)
    }

    /// As [`Credential::new`], in the object at `base`.
    pub(crate) fn within(
        base: &str,
        default_user: &'static str,
        default_selector: &'static str,
    ) -> Self {
        let base = Path::from(base);
        Self {
            name: None,
            settings: "applicationCredential",
            user: base.join("serviceUser"),
            selector: base.join("passwordSelectors.service"),
            secret: base.join("secret"),
            to: base.join(SECRET_NAME),
            switch: None,
            data_plane: false,
            default_user,
            default_selector,
        }
    }

    /// Its Secret's name goes into the object at `base`.
    #[must_use]
    pub fn to(self, base: &str) -> Self {
        Self {
            to: Path::from(base).join(SECRET_NAME),
            ..self
        }
    }

    /// Data plane nodes use it too.
    #[must_use]
    pub fn data_plane(self) -> Self {
        Self {
            data_plane: true,
            ..self
        }
    }

    pub(crate) fn named(self, name: &'static str) -> Self {
        Self {
            name: Some(name),
            ..self
        }
    }

    pub(crate) fn secret(self, path: &str) -> Self {
        Self {
            secret: path.into(),
            ..self
        }
    }

    pub(crate) fn selector(self, path: &str) -> Self {
        Self {
            selector: path.into(),
            ..self
        }
    }

    /// It belongs to the part with the flag `switch`, and has settings of its own.
    pub(crate) fn of_part(self, switch: &str, settings: &'static str) -> Self {
        Self {
            switch: Some(switch.into()),
            settings,
            ..self
        }
    }

    pub(super) fn schema_defaults(&self) -> [(Path, Value); 2] {
        [
            (self.user.clone(), self.default_user.into()),
            (self.selector.clone(), self.default_selector.into()),
        ]
    }
}
