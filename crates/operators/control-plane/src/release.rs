//! The release that this process can deploy, as its environment describes it.

use crate::api::version::{Image, Images, without_empty};
use crate::api::{Strings, strings};
use crate::catalogue::{APACHE_ALIASES, Catalogue, ImageField};

#[derive(Clone, Debug, Hash)]
pub(crate) struct Release {
    pub version: String,
    /// The default images, with one image in place of each map.
    pub images: Images,
}

impl Release {
    pub fn new(catalogue: &Catalogue, variables: &Strings) -> Self {
        let normalized: Strings = variables
            .iter()
            .filter(|(_, url)| !url.trim().is_empty())
            .filter_map(|(name, url)| Some((normalize(name)?, url.trim().into())))
            .collect();
        let default = |field: ImageField| {
            let url = normalized.get(&normalize(&variable(field))?)?;
            Some((field.default_name().to_owned(), Image::One(url.clone())))
        };
        let images = catalogue
            .image_fields()
            .into_iter()
            .filter(|field| field.is_settable())
            .filter_map(default)
            .collect();
        Self {
            version: available_version(variables),
            images,
        }
    }

    /// Switches that children take from the release which they run.
    pub fn service_defaults() -> Strings {
        strings([
            ("glanceWsgi", "true"),
            ("glanceLocationAPI", "false"),
            ("manilaSharev1", "true"),
            ("rabbitmqVersion", "4.2"),
        ])
    }
}

fn available_version(variables: &Strings) -> String {
    let variable = |name: &str| {
        variables
            .get(name)
            .map(|value| value.trim())
            .filter(|value| !value.is_empty())
    };
    let appends_epoch = variable("OPENSTACK_RELEASE_VERSION_SCHEME") == Some("csvEpochAppend");
    let epoch = variable("OPERATOR_CONDITION_NAME")
        .filter(|_| appends_epoch)
        .and_then(epoch_suffix);
    format!(
        "{}{}",
        variable("OPENSTACK_RELEASE_VERSION").unwrap_or("0.0.1"),
        epoch.unwrap_or_default()
    )
}

const SUFFIX: &str = "_IMAGE_URL_DEFAULT";

/// The environment variable with a field's default.
pub(crate) fn variable(field: ImageField) -> String {
    let (prefix, name) = match field.default_name() {
        "infraDnsmasqImage" => ("RELATED_IMAGE_", "neutronAPIImage"),
        name @ ("testTobikoImage" | "testAnsibletestImage" | "testHorizontestImage") => ("", name),
        name => ("RELATED_IMAGE_", name),
    };
    let mut words = String::new();
    let mut follows_lower_case = false;
    for letter in name.trim_end_matches("Image").chars() {
        if letter.is_ascii_uppercase() && follows_lower_case {
            words.push('_');
        }
        follows_lower_case = !letter.is_ascii_uppercase();
        words.push(letter.to_ascii_uppercase());
    }
    format!("{prefix}{words}{SUFFIX}")
}

/// An image variable's name without regard to case and underscores.
fn normalize(variable: &str) -> Option<String> {
    Some(
        variable
            .strip_suffix(SUFFIX)?
            .replace('_', "")
            .to_ascii_lowercase(),
    )
}

/// The part of an OLM operator's name that tells one build from the next, such as `.1700000000.p`.
fn epoch_suffix(operator_name: &str) -> Option<&str> {
    operator_name.match_indices('.').find_map(|(start, _)| {
        let rest = &operator_name[start + 1..];
        let digits = rest.bytes().take_while(u8::is_ascii_digit).count();
        (digits >= 10 && rest[digits..].starts_with(".p"))
            .then(|| &operator_name[start..start + digits + 3])
    })
}

/// For each field the custom image, else the default.
pub(crate) fn resolve(catalogue: &Catalogue, custom: &Images, defaults: &Images) -> Images {
    let (custom, defaults) = (without_empty(custom), without_empty(defaults));
    let resolve = |field: ImageField| -> Option<Image> {
        let name = if APACHE_ALIASES.contains(&field.0) {
            "apacheImage"
        } else {
            field.0
        };
        let stand_in = (name == "openstackNetworkExporterImage")
            .then(|| custom.get("edpmOpenstackNetworkExporterImage"));
        let own = custom.get(name).or(stand_in.flatten());
        let default = defaults.get(ImageField(name).default_name());
        if !field.is_map() {
            return own.or(default).cloned();
        }
        let mut urls = Strings::from_iter(
            default
                .and_then(|image| image.url(None))
                .map(|url| ("default".into(), url.into())),
        );
        if let Some(Image::ByKey(own)) = own {
            urls.extend(own.clone());
        }
        (!urls.is_empty()).then_some(Image::ByKey(urls))
    };
    catalogue
        .image_fields()
        .into_iter()
        .filter_map(|field| Some((field.0.to_owned(), resolve(field)?)))
        .collect()
}
