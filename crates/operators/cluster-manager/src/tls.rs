//! The ConfigMap that sets the TLS version and cipher suites of every container.

use k8s_openapi::api::core::v1::ConfigMap;

pub const PROFILE: &str = "ocm-tls-profile";

/// The suites that Go implements, which are those that the hub's programs accept.
const SUITES: &[&str] = &[
    "TLS_AES_128_GCM_SHA256",
    "TLS_AES_256_GCM_SHA384",
    "TLS_CHACHA20_POLY1305_SHA256",
    "TLS_ECDHE_ECDSA_WITH_AES_128_CBC_SHA",
    "TLS_ECDHE_ECDSA_WITH_AES_128_CBC_SHA256",
    "TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256",
    "TLS_ECDHE_ECDSA_WITH_AES_256_CBC_SHA",
    "TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384",
    "TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305_SHA256",
    "TLS_ECDHE_ECDSA_WITH_RC4_128_SHA",
    "TLS_ECDHE_RSA_WITH_3DES_EDE_CBC_SHA",
    "TLS_ECDHE_RSA_WITH_AES_128_CBC_SHA",
    "TLS_ECDHE_RSA_WITH_AES_128_CBC_SHA256",
    "TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256",
    "TLS_ECDHE_RSA_WITH_AES_256_CBC_SHA",
    "TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384",
    "TLS_ECDHE_RSA_WITH_CHACHA20_POLY1305_SHA256",
    "TLS_ECDHE_RSA_WITH_RC4_128_SHA",
    "TLS_RSA_WITH_3DES_EDE_CBC_SHA",
    "TLS_RSA_WITH_AES_128_CBC_SHA",
    "TLS_RSA_WITH_AES_128_CBC_SHA256",
    "TLS_RSA_WITH_AES_128_GCM_SHA256",
    "TLS_RSA_WITH_AES_256_CBC_SHA",
    "TLS_RSA_WITH_AES_256_GCM_SHA384",
    "TLS_RSA_WITH_RC4_128_SHA",
];

#[derive(Debug, thiserror::Error)]
pub enum InvalidProfile {
    #[error(
        "ConfigMap {PROFILE}: minTLSVersion {0:?} is none of VersionTLS10 to VersionTLS13 and TLSv1.0 to TLSv1.3"
    )]
    Version(String),
    #[error("ConfigMap {PROFILE}: cipherSuites {0:?} holds no known IANA name")]
    Suites(String),
}

/// The last arguments of every container.
pub fn arguments(profile: Option<&ConfigMap>) -> Result<Vec<String>, InvalidProfile> {
    let data = profile.and_then(|profile| profile.data.as_ref());
    let field = |key| data.and_then(|data| data.get(key)).map_or("", |v| v.trim());

    let version = match field("minTLSVersion") {
        "VersionTLS10" | "TLSv1.0" => "VersionTLS10",
        "VersionTLS11" | "TLSv1.1" => "VersionTLS11",
        "VersionTLS12" | "TLSv1.2" | "" => "VersionTLS12",
        "VersionTLS13" | "TLSv1.3" => "VersionTLS13",
        other => return Err(InvalidProfile::Version(other.to_owned())),
    };
    let mut arguments = vec![format!("--tls-min-version={version}")];

    let listed = field("cipherSuites");
    let names = listed.split(',').map(str::trim);
    let suites: Vec<_> = names.filter(|name| SUITES.contains(name)).collect();
    if !suites.is_empty() {
        arguments.push(format!("--tls-cipher-suites={}", suites.join(",")));
    } else if !listed.is_empty() {
        return Err(InvalidProfile::Suites(listed.to_owned()));
    }
    Ok(arguments)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn of(version: &str, suites: &str) -> Result<Vec<String>, InvalidProfile> {
        let data = json!({"data": {"minTLSVersion": version, "cipherSuites": suites}});
        arguments(Some(&serde_json::from_value(data).unwrap()))
    }

    #[test]
    fn the_default_is_tls_1_2() {
        assert_eq!(arguments(None).unwrap(), ["--tls-min-version=VersionTLS12"]);
    }

    #[test]
    fn names_are_trimmed_and_unknown_suites_dropped() {
        let suites = " TLS_AES_256_GCM_SHA384,rot13,\r\nTLS_AES_128_GCM_SHA256\n";
        assert_eq!(
            of("TLSv1.3\n", suites).unwrap(),
            [
                "--tls-min-version=VersionTLS13",
                "--tls-cipher-suites=TLS_AES_256_GCM_SHA384,TLS_AES_128_GCM_SHA256"
            ]
        );
    }

    #[test]
    fn an_unusable_profile_is_an_error() {
        assert!(matches!(of("1.3", ""), Err(InvalidProfile::Version(_))));
        assert!(matches!(of("", "rot13"), Err(InvalidProfile::Suites(_))));
    }
}
