//! Each service's credentials, with the same rights as in an installation from the chart.
//!
//! ```text
//! credentials/
//!   tls/                  the certificate of NATS and the indexers, which is its own authority
//!   nats.conf, nats/      the accounts, and each user's password
//!   front-proxy/          with `--kubeconfig`, the commands' way to the indexers
//!   <namespace>_<name>/   a ServiceAccount's kubeconfig and tokens
//! ```

mod nats;

use std::{
    collections::BTreeSet,
    fs::DirBuilder,
    io::Write,
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, anyhow};
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use knockon_bus::{Permissions, user_of};
use knockon_core::spec::ServiceAccountName;
use knockon_kube::{
    Api,
    access::{self, AUDIENCE},
    rbac,
};
use knockon_runtime::read_credential;
use kube::config::Kubeconfig;
use parking_lot::Mutex;
use ring::rand::{SystemRandom, generate};
use serde_json::{Value, json};

use self::nats::{HANDSHAKE_SECONDS, INDEXER, INDEXER_WORK, MAX_FILE_STORE, WATCHER};
use crate::loopback::write_loopback_certificate;

const TOKEN_SECONDS: u64 = 24 * 3600;

/// Variables that stand for flags of `knockon`.
pub type Environment = Vec<(&'static str, String)>;

/// The credentials in one directory. It belongs to no async runtime.
pub struct Identities {
    dir: PathBuf,
    installation: String,
    /// The reconcilers' NATS users.
    admitted: Mutex<BTreeSet<String>>,
}

impl Identities {
    /// Uses `dir/credentials`, making what is missing there.
    pub fn open(dir: &Path, installation: &str) -> Result<Self> {
        let identities = Self {
            dir: std::path::absolute(dir)?.join("credentials"),
            installation: installation.to_owned(),
            admitted: Mutex::default(),
        };
        if !identities.ca_file().exists() {
            write_loopback_certificate(&identities.tls_dir())?;
        }
        identities.configure_nats(&BTreeSet::new())?;
        Ok(identities)
    }

    /// Holds the indexers' `tls.crt` and `tls.key`.
    pub fn tls_dir(&self) -> PathBuf {
        self.dir.join("tls")
    }

    /// Vouches for NATS and the indexers.
    pub fn ca_file(&self) -> PathBuf {
        self.tls_dir().join("tls.crt")
    }

    /// Gives a ServiceAccount's reconcilers a NATS user. True if a running NATS must now reload.
    pub fn admit(&self, account: &ServiceAccountName) -> Result<bool> {
        let mut admitted = self.admitted.lock();
        let is_new = !is_platform(account) && admitted.insert(user_of(account));
        if is_new {
            self.configure_nats(&admitted)?;
        }
        Ok(is_new)
    }

    /// Gets tokens, good for a day, of a ServiceAccount in the cluster of the kubeconfig `admin`.
    /// Returns all that its service needs but addresses. A running service picks up later tokens.
    pub async fn issue(&self, admin: &Path, account: &ServiceAccountName) -> Result<Environment> {
        let home = self.dir.join(user_of(account));
        let write = write_kubeconfig_and_tokens(admin, account, &home).await;
        write.with_context(|| format!("cannot get credentials for {account}"))?;
        let (user, mut own) = match account.name.as_str() {
            rbac::WATCHER => (nats::WATCHER.into(), vec![]),
            rbac::INDEXER => (nats::INDEXER.into(), self.for_indexer()),
            _ => {
                let mut own = self.work_login(&user_of(account));
                own.push(("KNOCKON_TOKEN_FILE", text(&home.join("token"))));
                (user_of(account), own)
            }
        };
        own.push(("KNOCKON_KUBECONFIG", text(&home.join("kubeconfig"))));
        Ok([self.login(&user), own].concat())
    }

    /// Lets someone with an administrator's kubeconfig run any service by hand.
    pub fn for_developer(&self) -> Environment {
        [self.login(nats::INDEXER), self.for_indexer()].concat()
    }

    fn for_indexer(&self) -> Environment {
        let mut own = self.work_login(nats::INDEXER_WORK);
        own.push(("KNOCKON_TLS_DIR", text(&self.tls_dir())));
        own
    }

    fn work_login(&self, user: &str) -> Environment {
        let password = text(&self.password_file(user));
        vec![
            ("KNOCKON_NATS_WORK_USER", user.into()),
            ("KNOCKON_NATS_WORK_PASSWORD_FILE", password),
        ]
    }

    fn login(&self, user: &str) -> Environment {
        vec![
            ("KNOCKON_INDEXER_CA_FILE", text(&self.ca_file())),
            ("KNOCKON_NATS_CA_FILE", text(&self.ca_file())),
            ("KNOCKON_NATS_USER", user.into()),
            (
                "KNOCKON_NATS_PASSWORD_FILE",
                text(&self.password_file(user)),
            ),
        ]
    }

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
                "WORK": {"users": work},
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

fn is_platform(account: &ServiceAccountName) -> bool {
    [rbac::WATCHER, rbac::INDEXER].contains(&account.name.as_str())
}

async fn write_kubeconfig_and_tokens(
    admin: &Path,
    account: &ServiceAccountName,
    home: &Path,
) -> Result<()> {
    let api = Api::new(crate::admin::settings(admin).await?)?;
    let admin = Kubeconfig::read_from(admin)?;
    let cluster = current_cluster(&admin).context("the kubeconfig has no current cluster")?;
    let api_token = home.join("api-token");
    let kubeconfig = json!({
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": "knockon", "cluster": cluster}],
        "users": [{"name": "knockon", "user": {"tokenFile": api_token}}],
        "contexts": [{"name": "knockon", "context": {"cluster": "knockon", "user": "knockon"}}],
        "current-context": "knockon",
    });
    write_private(&home.join("kubeconfig"), &format!("{kubeconfig:#}\n"))?;

    for (file, audiences) in [(api_token, &[][..]), (home.join("token"), &[AUDIENCE])] {
        let token = access::request_token(&api, account, audiences, TOKEN_SECONDS).await?;
        write_private(&file, &token)?;
    }
    Ok(())
}

fn current_cluster(kubeconfig: &Kubeconfig) -> Option<&kube::config::Cluster> {
    let current = kubeconfig.current_context.as_ref()?;
    let context = kubeconfig.contexts.iter().find(|it| it.name == *current)?;
    let name = &context.context.as_ref()?.cluster;
    let named = kubeconfig.clusters.iter().find(|it| it.name == *name)?;
    named.cluster.as_ref()
}

fn text(path: &Path) -> String {
    path.to_string_lossy().into_owned()
}

/// Replaces a file in one step with one that only its owner can read.
pub(crate) fn write_private(path: &Path, content: &str) -> Result<()> {
    let write = || {
        let dir = path.parent().context("it has no directory")?;
        DirBuilder::new().recursive(true).mode(0o700).create(dir)?;
        let mut draft = tempfile::NamedTempFile::new_in(dir)?;
        draft.write_all(content.as_bytes())?;
        draft.persist(path)?;
        anyhow::Ok(())
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}
