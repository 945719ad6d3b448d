//! Hosted mode's credentials: the operator's for the hub, and those that it makes for the pods.

use std::collections::BTreeMap;

use base64::{
    Engine,
    prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD},
};
use k8s_openapi::{
    ByteString,
    api::core::v1::{Secret, ServiceAccount},
    jiff::Timestamp,
};
use kube::{
    ResourceExt,
    config::{Cluster, Kubeconfig},
};
use serde::Deserialize;
use serde_json::json;

use crate::hub::Hub;

pub const HUB_KUBECONFIG: &str = "external-hub-kubeconfig";
pub const TOKEN_LIFE: i64 = 360 * 24 * 60 * 60;

/// How the operator reaches the hub.
pub struct Credentials {
    pub kubeconfig: Kubeconfig,
    cluster: Cluster,
}

impl Credentials {
    /// Whoever writes this Secret must not thereby run programs or read files as the operator,
    /// so the kubeconfig has to hold everything itself. No error quotes its content.
    pub fn read(secret: &Secret) -> Result<Self, &'static str> {
        let text =
            text(secret, "kubeconfig").ok_or("it has no UTF-8 text under the key kubeconfig")?;
        let mut kubeconfig =
            Kubeconfig::from_yaml(text).map_err(|_| "its kubeconfig does not parse")?;
        let current = kubeconfig.current_context.as_ref();
        let context = kubeconfig
            .contexts
            .iter()
            .find(|context| Some(&context.name) == current);
        let context = context.and_then(|context| context.context.clone());
        let context = context.ok_or("its kubeconfig has no current context")?;

        let cluster = kubeconfig
            .clusters
            .iter()
            .find(|cluster| cluster.name == context.cluster);
        let cluster = cluster.and_then(|cluster| cluster.cluster.clone());
        let cluster = cluster.ok_or("its kubeconfig lacks the current context's cluster")?;
        if cluster.certificate_authority.is_some() {
            return Err("its kubeconfig names a CA file; use certificate-authority-data");
        }

        kubeconfig
            .auth_infos
            .retain(|user| Some(&user.name) == context.user.as_ref());
        let encoded = |key| Some(BASE64_STANDARD.encode(&secret.data.as_ref()?.get(key)?.0));
        for user in kubeconfig
            .auth_infos
            .iter_mut()
            .filter_map(|user| user.auth_info.as_mut())
        {
            if let Some(data) = user
                .client_certificate_data
                .take()
                .or_else(|| encoded("tls.crt"))
            {
                (user.client_certificate, user.client_certificate_data) = (None, Some(data));
            }
            if let Some(data) = user
                .client_key_data
                .take()
                .or_else(|| encoded("tls.key").map(Into::into))
            {
                (user.client_key, user.client_key_data) = (None, Some(data));
            }
            if user.exec.is_some() || user.auth_provider.is_some() {
                return Err(
                    "its kubeconfig uses a credential plugin; give a token or a certificate",
                );
            }
            if user.token_file.is_some()
                || user.client_certificate.is_some()
                || user.client_key.is_some()
            {
                return Err(
                    "its kubeconfig names a file; embed the token, or add tls.crt and tls.key",
                );
            }
        }
        Ok(Self {
            kubeconfig,
            cluster,
        })
    }

    /// The Secret `name`, with which pods act as `account`.
    pub fn for_pods(
        &self,
        hub: &Hub,
        name: &str,
        account: &ServiceAccount,
        token: &Token,
    ) -> Secret {
        let cluster = Cluster {
            server: self.cluster.server.clone(),
            certificate_authority_data: self.cluster.certificate_authority_data.clone(),
            insecure_skip_tls_verify: self.cluster.insecure_skip_tls_verify,
            tls_server_name: self.cluster.tls_server_name.clone(),
            ..Cluster::default()
        };
        let kubeconfig = json!({
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "cluster", "cluster": cluster}],
            "users": [{"name": "user", "user": {"tokenFile": "/var/run/secrets/hub/token"}}],
            "contexts": [{"name": "context", "context": {"cluster": "cluster", "user": "user"}}],
            "current-context": "context",
        });
        let data = [
            ("kubeconfig", kubeconfig.to_string()),
            ("token", token.value.clone()),
            ("expiration", token.expiration.to_string()),
            ("serviceaccount_namespace", hub.namespace.clone()),
            ("serviceaccount_name", account.name_any()),
            ("serviceaccount_uid", account.uid().unwrap_or_default()),
        ];
        let data = data.map(|(key, value)| (key.to_owned(), ByteString(value.into())));
        Secret {
            metadata: hub.namespaced(name),
            type_: Some("Opaque".into()),
            data: Some(BTreeMap::from(data)),
            ..Secret::default()
        }
    }
}

pub struct Token {
    pub value: String,
    pub expiration: Timestamp,
}

impl Token {
    /// The token in a pods' Secret, if it is `account`'s and has more than a fifth of its life left.
    pub fn still_good(secret: &Secret, account: &ServiceAccount, now: Timestamp) -> Option<Self> {
        let token = Self {
            value: text(secret, "token")?.to_owned(),
            expiration: text(secret, "expiration")?.parse().ok()?,
        };
        let left = token.expiration.as_second() - now.as_second();
        let same_account = text(secret, "serviceaccount_uid") == account.metadata.uid.as_deref();
        (same_account && left > token.life()? / 5).then_some(token)
    }

    /// An API server may grant less than was asked for.
    fn life(&self) -> Option<i64> {
        #[derive(Deserialize)]
        struct Claims {
            iat: i64,
            exp: i64,
        }
        let claims = BASE64_URL_SAFE_NO_PAD
            .decode(self.value.split('.').nth(1)?)
            .ok()?;
        let Claims { iat, exp } = serde_json::from_slice(&claims).ok()?;
        exp.checked_sub(iat)
    }
}

fn text<'a>(secret: &'a Secret, key: &str) -> Option<&'a str> {
    str::from_utf8(&secret.data.as_ref()?.get(key)?.0).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn secret(data: &[(&str, &str)]) -> Secret {
        let data = data
            .iter()
            .map(|&(key, value)| (key.to_owned(), ByteString(value.into())));
        Secret {
            data: Some(data.collect()),
            ..Secret::default()
        }
    }

    fn kubeconfig(user: &str) -> String {
        format!(
            "\u{feff}current-context: c\r\n\
             contexts: [{{name: c, context: {{cluster: k, user: u}}}}]\r\n\
             clusters: [{{name: k, cluster: {{server: 'https://hub.example'}}}}]\r\n\
             users: [{{name: u, user: {user}}}]\r\n"
        )
    }

    #[test]
    fn a_certificate_beside_the_kubeconfig_replaces_the_files_that_it_names() {
        let text = kubeconfig("{client-certificate: tls.crt, client-key: tls.key}");
        let secret = secret(&[("kubeconfig", &text), ("tls.crt", "CA"), ("tls.key", "key")]);
        let user = json!(Credentials::read(&secret).unwrap().kubeconfig.auth_infos[0].auth_info);
        assert_eq!(
            user,
            json!({"client-certificate-data": "Q0E=", "client-key-data": "a2V5"})
        );
    }

    #[test]
    fn a_kubeconfig_cannot_use_the_operators_files_or_programs() {
        for (user, cause) in [
            ("{tokenFile: token}", "names a file"),
            ("{client-key: tls.key}", "names a file"),
            ("{exec: {command: plugin}}", "credential plugin"),
            ("[", "does not parse"),
        ] {
            let error = Credentials::read(&secret(&[("kubeconfig", &kubeconfig(user))])).err();
            assert!(error.unwrap().contains(cause), "{user}");
        }
    }

    #[test]
    fn a_token_is_kept_for_four_fifths_of_the_life_that_it_was_granted() {
        let token = format!(
            "h.{}.s",
            BASE64_URL_SAFE_NO_PAD.encode(r#"{"iat":0,"exp":3600}"#)
        );
        let expiration = ("expiration", "1970-01-01T01:00:00Z");
        let secret = secret(&[("token", &token), expiration, ("serviceaccount_uid", "1")]);
        let kept = |uid: &str, now| {
            let account = serde_json::from_value(json!({"metadata": {"uid": uid}})).unwrap();
            Token::still_good(&secret, &account, Timestamp::from_second(now).unwrap()).is_some()
        };
        assert!(kept("1", 2879));
        assert!(!kept("1", 2880));
        assert!(!kept("2", 0));
    }
}
