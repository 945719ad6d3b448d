//! The accounts and users of NATS.

use std::{collections::BTreeSet, path::PathBuf};

use anyhow::{Result, anyhow};
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use knockon_bus::Permissions;
use knockon_runtime::read_credential;
use ring::rand::{SystemRandom, generate};
use serde_json::{Value, json};

use super::{Identities, write_private};

pub(super) const WATCHER: &str = "watcher";
pub(super) const INDEXER: &str = "indexer";
pub(super) const INDEXER_WORK: &str = "indexer-work";

/// The default of 2 s is too short for a busy machine.
const HANDSHAKE_SECONDS: u32 = 30;
/// By default NATS allows itself 75% of what is free at its start, however much is freed later.
const MAX_FILE_STORE: u64 = 64 << 30;

impl Identities {
    /// The configuration file for NATS.
    pub fn nats_config(&self) -> PathBuf {
        self.dir.join("nats.conf")
    }

    /// Holds the password of a NATS user.
    pub fn password_file(&self, user: &str) -> PathBuf {
        self.dir.join("nats").join(user)
    }

    pub(super) fn configure_nats(&self, reconcilers: &BTreeSet<String>) -> Result<()> {
        let mut work = vec![self.user(INDEXER_WORK)?];
        for name in reconcilers {
            let allowed = Permissions::new(&self.installation, name)
                .map_err(|reason| anyhow!("KNOCKON_INSTALLATION is invalid: {reason}"))?;
            let mut user = self.user(name)?;
            user["permissions"] =
                json!({"publish": allowed.publish, "subscribe": allowed.subscribe});
            work.push(user);
        }
        let tls = self.tls_dir();
        let config = json!({
            "tls": {"cert_file": tls.join("tls.crt"), "key_file": tls.join("tls.key"), "timeout": HANDSHAKE_SECONDS},
            "authorization": {"timeout": HANDSHAKE_SECONDS},
            "jetstream": {"max_file_store": MAX_FILE_STORE},
            "accounts": {
                "STATE": {"jetstream": "enabled", "users": [self.user(WATCHER)?, self.user(INDEXER)?]},
                "WORK": {"jetstream": "enabled", "users": work},
            },
        });
        write_private(&self.nats_config(), &format!("{config:#}\n"))
    }

    fn user(&self, name: &str) -> Result<Value> {
        let file = self.password_file(name);
        if !file.exists() {
            let random = generate::<[u8; 24]>(&SystemRandom::new());
            let random = random.map_err(|_| anyhow!("the system gives no random numbers"))?;
            write_private(&file, &BASE64_URL_SAFE_NO_PAD.encode(random.expose()))?;
        }
        Ok(json!({"user": name, "password": read_credential(&file)?}))
    }
}
