//! What the PackageManifest says: deprecations, and channels for later minor versions.

use crate::api::UpgradeApproval;
use crate::finding::{Finding, listed, topic};
use crate::olm::{Deprecation, PackageStatus};
use crate::resolve::Intent;

/// No finding if it comes down to the installed version, and there is none.
pub fn deprecations(
    intent: &Intent,
    package: &PackageStatus,
    installed_csv: Option<&str>,
) -> Option<Finding> {
    let deprecated = |reason, thing: String, deprecation: &Deprecation| {
        let message = format!("the {thing} is deprecated: {}", deprecation.message.trim());
        Some(Finding::new(topic::NO_DEPRECATIONS, false, reason, message))
    };
    if let Some(deprecation) = &package.deprecation {
        return deprecated(
            "PackageDeprecated",
            format!("package {}", package.package_name),
            deprecation,
        );
    }
    let channel = package.channel(intent.field("channel"));
    if let Some(deprecation) = channel.and_then(|channel| channel.deprecation.as_ref()) {
        return deprecated(
            "ChannelDeprecated",
            format!("channel {}", intent.field("channel")),
            deprecation,
        );
    }
    let csv = installed_csv?;
    let bundle = channel.and_then(|channel| channel.entries.iter().find(|entry| entry.name == csv));
    if let Some(deprecation) = bundle.and_then(|bundle| bundle.deprecation.as_ref()) {
        return deprecated("BundleDeprecated", format!("bundle {csv}"), deprecation);
    }
    let message = "neither the package, the channel nor the bundle is deprecated";
    Some(Finding::new(
        topic::NO_DEPRECATIONS,
        true,
        "Recommended",
        message,
    ))
}

pub fn minor_channels(intent: &Intent, package: Option<&PackageStatus>) -> Finding {
    let Some(package) = package.filter(|_| intent.upgrade_approval == UpgradeApproval::Automatic)
    else {
        return minor_channels_skipped();
    };
    let current = series_and_minor(intent.field("channel"));
    let later = package
        .channels
        .iter()
        .map(|channel| &channel.name)
        .filter(|name| {
            let both = current.zip(series_and_minor(name));
            both.is_some_and(|((series, minor), other)| other.0 == series && other.1 > minor)
        });
    let later = listed(later);
    if later.is_empty() {
        return Finding::new(
            topic::MINOR_CHANNEL,
            true,
            "Recommended",
            "there is no channel for a later minor version",
        );
    }
    let compliant = intent.counts.minor_channel_upgrade_available.is_compliant();
    let message = format!("there are channels for later minor versions: [{later}]");
    Finding::new(topic::MINOR_CHANNEL, compliant, "UpgradeAvailable", message)
}

pub fn minor_channels_skipped() -> Finding {
    Finding::new(
        topic::MINOR_CHANNEL,
        true,
        "Skipped",
        "channels for later minor versions were not looked for",
    )
}

/// Splits a channel such as `stable-1.9.x` into its minor version and all the rest.
fn series_and_minor(channel: &str) -> Option<((&str, u64, bool), u64)> {
    let versioned = channel.trim_start_matches(|c: char| c.is_ascii_alphabetic() || c == '-');
    let prefix = channel.strip_suffix(versioned)?;
    let numbers = versioned.strip_suffix(".x");
    let (major, minor) = numbers.unwrap_or(versioned).split_once('.')?;
    let number = |digits: &str| digits.parse().ok().filter(|_| !digits.starts_with('+'));
    Some(((prefix, number(major)?, numbers.is_some()), number(minor)?))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::fixtures::{from, intent, verdict};

    #[test]
    fn the_widest_deprecation_is_reported() {
        let mut package: PackageStatus = from(json!({
            "packageName": "quay",
            "deprecation": {"message": "P"},
            "channels": [
                {"name": "old", "deprecation": {"message": "X"}, "entries": null},
                {"name": "stable", "deprecation": {"message": "C"},
                 "entries": [{"name": "v1", "deprecation": {"message": "B"}}, {"name": "v2"}]},
            ],
        }));
        let judge = |package: &PackageStatus, csv| {
            deprecations(&intent(json!({})), package, csv)
                .map(|f| format!("{}: {}", verdict(&f), f.message))
        };
        assert_eq!(
            judge(&package, None).unwrap(),
            "False PackageDeprecated: the package quay is deprecated: P"
        );
        package.deprecation = None;
        assert_eq!(
            judge(&package, None).unwrap(),
            "False ChannelDeprecated: the channel stable is deprecated: C"
        );
        package.channels[1].deprecation = None;
        assert_eq!(
            judge(&package, Some("v1")).unwrap(),
            "False BundleDeprecated: the bundle v1 is deprecated: B"
        );
        assert!(
            judge(&package, Some("v2"))
                .unwrap()
                .starts_with("True Recommended")
        );
        assert_eq!(judge(&package, None), None);
    }

    #[test]
    fn a_later_channel_differs_in_the_minor_number_alone() {
        let names = [
            "stable-1.8",
            "stable-1.11",
            "stable-1.10",
            "stable-2.10",
            "fast-1.10",
            "stable-1.10.x",
            "1.10",
            "stable",
        ];
        let package = from(json!({"channels": names.map(|name| json!({"name": name}))}));
        let judge = |channel| {
            let spec =
                json!({"upgradeApproval": "Automatic", "subscription": {"channel": channel}});
            minor_channels(&intent(spec), Some(&package))
        };
        assert!(
            judge("stable-1.9")
                .message
                .ends_with("[stable-1.10, stable-1.11]")
        );
        assert!(judge("stable-1.9.x").message.ends_with("[stable-1.10.x]"));
        assert!(judge("1.9").message.ends_with("[1.10]"));
        for channel in ["stable-1.11", "stable", "stable-1.9.3", "stable-1.+9"] {
            assert_eq!(verdict(&judge(channel)), "True Recommended", "{channel}");
        }
        assert_eq!(
            verdict(&minor_channels(&intent(json!({})), Some(&package))),
            "True Skipped"
        );
    }
}
