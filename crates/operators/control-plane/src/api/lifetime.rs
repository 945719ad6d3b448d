//! How long certificates last.

use std::time::Duration;

use serde_json::{Value, json};

use super::ca::Ca;
use super::plane::{CA_DURATION, CertificateSettings, LEAF_DURATION, Plane};
use crate::path::Path;
use crate::problem::Problem;

/// A certificate's `duration` and `renewBefore`, written like `43800h0m0s`.
pub(crate) struct Lifetime {
    pub duration: String,
    pub renew_before: Option<String>,
}

impl Lifetime {
    /// The lifetimes of a CA's own certificate and of its leaves.
    pub fn of(plane: &Plane, ca: Ca) -> [Result<Self, Problem>; 2] {
        let settings = plane.spec.tls.settings(ca);
        [
            Self::parse(&settings.ca, CA_DURATION, &ca.settings().key("ca")),
            Self::parse(&settings.cert, LEAF_DURATION, &ca.settings().key("cert")),
        ]
    }

    pub fn one_year() -> Self {
        Self {
            duration: "8760h0m0s".into(),
            renew_before: None,
        }
    }

    fn parse(settings: &CertificateSettings, default: &str, place: &Path) -> Result<Self, Problem> {
        let parse = |field: &str, text: &str| {
            let malformed = |cause| Problem::Malformed {
                place: place.key(field).to_string(),
                cause: format!("{text:?} is not a duration such as 43800h: {cause}"),
            };
            humantime::parse_duration(text)
                .map(hours_minutes_seconds)
                .map_err(malformed)
        };
        let CertificateSettings {
            duration,
            renew_before,
            ..
        } = settings;
        Ok(Self {
            duration: parse(
                "duration",
                if duration.is_empty() {
                    default
                } else {
                    duration
                },
            )?,
            renew_before: (!renew_before.is_empty())
                .then(|| parse("renewBefore", renew_before))
                .transpose()?,
        })
    }

    pub fn add_to(&self, certificate_spec: &mut Value) {
        certificate_spec["duration"] = json!(self.duration);
        if let Some(renew_before) = &self.renew_before {
            certificate_spec["renewBefore"] = json!(renew_before);
        }
    }
}

fn hours_minutes_seconds(duration: Duration) -> String {
    let total = duration.as_secs();
    match (total / 3600, total / 60 % 60, total % 60) {
        (0, 0, seconds) => format!("{seconds}s"),
        (0, minutes, seconds) => format!("{minutes}m{seconds}s"),
        (hours, minutes, seconds) => format!("{hours}h{minutes}m{seconds}s"),
    }
}
