//! The files of a ConfigMap, Secret or projected volume.

use std::{
    collections::BTreeMap,
    fs,
    os::unix::fs::{PermissionsExt, symlink},
    path::Path,
};

use k8s_openapi::api::core::v1::{
    ConfigMap, KeyToPath, Pod, Secret, ServiceAccount, ServiceAccountTokenProjection, Volume,
};
use kube::{Api, Client, ResourceExt, api::PostParams};
use serde_json::{Value, json};

type Texts = BTreeMap<String, String>;

pub struct Files {
    texts: Texts,
    mode: i32,
}

impl Files {
    pub async fn of(volume: &Volume, pod: &Pod, client: &Client) -> Self {
        let (texts, mode) = if let Some(source) = &volume.config_map {
            let maps = Api::<ConfigMap>::namespaced(client.clone(), &pod.namespace().unwrap());
            let data = maps.get(&source.name).await.unwrap().data.unwrap();
            (select(data, source.items.as_deref()), source.default_mode)
        } else if let Some(source) = &volume.secret {
            let data = secret(source.secret_name.as_ref().unwrap(), pod, client).await;
            (select(data, source.items.as_deref()), source.default_mode)
        } else {
            let (projected, mut texts) = (volume.projected.as_ref().unwrap(), Texts::new());
            for source in projected.sources.iter().flatten() {
                if let Some(source) = &source.secret {
                    let data = secret(&source.name, pod, client).await;
                    texts.extend(select(data, source.items.as_deref()));
                } else {
                    let source = source.service_account_token.as_ref().unwrap();
                    texts.insert(source.path.clone(), token(source, pod, client).await);
                }
            }
            (texts, projected.default_mode)
        };
        let mode = mode.unwrap();
        Self { texts, mode }
    }

    pub fn edit(&mut self, edit: impl Fn(&str) -> String) {
        self.texts.values_mut().for_each(|text| *text = edit(text));
    }

    /// Lays them out as the kubelet does: each is a link through `..data`, which changes in one step.
    pub fn write(&self, dir: &Path) {
        let version = format!("..{}", fastrand::u64(..));
        fs::create_dir(dir.join(&version)).unwrap();
        for (name, text) in &self.texts {
            let file = dir.join(&version).join(name);
            fs::write(&file, text).unwrap();
            let mode = fs::Permissions::from_mode(self.mode.cast_unsigned());
            fs::set_permissions(&file, mode).unwrap();
        }
        symlink(&version, dir.join("..next")).unwrap();
        fs::rename(dir.join("..next"), dir.join("..data")).unwrap();
        for name in self.texts.keys().filter(|name| !dir.join(name).exists()) {
            symlink(Path::new("..data").join(name), dir.join(name)).unwrap();
        }
        for entry in dir.read_dir().unwrap() {
            let link = entry.unwrap().path();
            if !link.exists() {
                fs::remove_file(link).unwrap();
            }
        }
    }
}

/// The content of a Secret in the pod's namespace.
pub async fn secret(name: &str, pod: &Pod, client: &Client) -> Texts {
    let secrets = Api::<Secret>::namespaced(client.clone(), &pod.namespace().unwrap());
    let data = secrets.get(name).await.unwrap().data.unwrap();
    data.into_iter()
        .map(|(key, bytes)| (key, String::from_utf8(bytes.0).unwrap()))
        .collect()
}

fn select(all: Texts, items: Option<&[KeyToPath]>) -> Texts {
    let Some(items) = items else {
        return all;
    };
    items
        .iter()
        .map(|item| (item.path.clone(), all[&item.key].clone()))
        .collect()
}

async fn token(source: &ServiceAccountTokenProjection, pod: &Pod, client: &Client) -> String {
    let request = json!({"spec": {
        "audiences": [source.audience],
        "expirationSeconds": source.expiration_seconds,
        "boundObjectRef": {"apiVersion": "v1", "kind": "Pod", "name": pod.name_any(), "uid": pod.uid()},
    }});
    let account = pod.spec.as_ref().unwrap().service_account_name.as_ref();
    let accounts = Api::<ServiceAccount>::namespaced(client.clone(), &pod.namespace().unwrap());
    let granted: Value = accounts
        .create_subresource("token", account.unwrap(), &PostParams::default(), &request)
        .await
        .unwrap();
    granted["status"]["token"].as_str().unwrap().to_owned()
}
