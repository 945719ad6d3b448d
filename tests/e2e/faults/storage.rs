//! Storage limits for NATS, and a type that outgrows them.
//!
//! The first start of an operator that is not built in writes NATS's configuration anew, and so
//! drops these limits.

use base64::{Engine, prelude::BASE64_STANDARD};
use knockon_local::Identities;
use serde_json::{Value, json};

use crate::support::{Objects, Stack, account_of};

/// Sets `max_file_store` and `max_memory_store`. NATS takes a higher one by a reload, and any other only by a restart.
pub fn limit_server(stack: &Stack, bytes: u64) {
    configure(stack.identities(), |it| {
        it["jetstream"] = json!({"max_file_store": bytes, "max_memory_store": bytes});
    });
}

/// Sets `max_file` and `max_mem` for the account that holds STATE. NATS takes it by a reload.
pub fn limit_account(stack: &Stack, bytes: u64) {
    configure(stack.identities(), |config| {
        config["accounts"]["STATE"]["jetstream"] = json!({"max_file": bytes, "max_mem": bytes});
    });
}

pub fn configure(identities: &Identities, edit: impl FnOnce(&mut Value)) {
    let file = identities.nats_config();
    let mut config = serde_json::from_slice(&std::fs::read(&file).unwrap()).unwrap();
    edit(&mut config);
    std::fs::write(file, format!("{config:#}\n")).unwrap();
}

/// An `OperatorInputs` named `hog`, with no replica, which wants the ConfigMaps labelled `hog`.
pub struct Hog {
    maps: Objects,
    declarations: Objects,
}

impl Hog {
    /// About what each of its ConfigMaps takes in STATE.
    pub const PORTION: u64 = 256 << 10;

    pub async fn declare(stack: &Stack) -> Self {
        for service in ["watcher", "hog"] {
            let role = format!("hog-{service}");
            stack.allow_reading(service, &role, "", "configmaps").await;
        }
        let input = json!({"version": "v1", "resource": "configmaps", "labelSelector": {"matchLabels": {"hog": "yes"}}});
        let spec = json!({"serviceAccount": account_of("hog"), "inputs": [input]});
        let declarations = stack.objects("knockon.dev/v1alpha1", "OperatorInputs");
        let declaration = json!({"metadata": {"name": "hog"}, "spec": spec});
        declarations.apply(declaration).await;
        let maps = stack.objects("v1", "ConfigMap");
        Self { maps, declarations }
    }

    pub async fn grow(&self, portions: std::ops::Range<u32>) {
        for n in portions {
            let noise: Vec<_> = (0..Self::PORTION).map(|_| fastrand::u8(..)).collect();
            let metadata = json!({"name": format!("hog-{n}"), "labels": {"hog": "yes"}});
            let data = json!({"noise": BASE64_STANDARD.encode(noise)});
            let map = json!({"metadata": metadata, "binaryData": data});
            self.maps.create(map).await;
        }
    }

    pub async fn shrink(&self, portions: std::ops::Range<u32>) {
        for n in portions {
            self.maps.delete(&format!("hog-{n}")).await;
        }
    }

    /// Waits until its input has this state, and returns the message.
    pub async fn wait_until(&self, state: &str) -> String {
        let pointer = "/status/inputs/0/state";
        let stored = self.declarations.wait_for("hog", pointer, json!(state));
        let message = stored.await["status"]["inputs"][0]["message"].take();
        message.as_str().unwrap_or_default().to_owned()
    }
}
