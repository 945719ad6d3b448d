//! The kubeconfig in which OIDC tokens are shared with kubectl and with other processes.

use std::{
    fs::{self, File, TryLockError},
    io::Write,
    os::unix::fs::{MetadataExt, OpenOptionsExt, fchown},
    path::{Path, PathBuf},
    time::Duration,
};

use kube::config::{AuthInfo, Kubeconfig};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};
use tower::BoxError;

use super::Provider;

const LOCK_TIMEOUT: Duration = Duration::from_secs(10);
const LOCK_INTERVAL: Duration = Duration::from_millis(20);

/// One user's entry in one file.
#[derive(Clone)]
pub(crate) struct Origin {
    file: PathBuf,
    user: String,
    /// What the entry held when it was last read or written.
    seen: Provider,
}

impl Origin {
    /// The entry of `kubeconfig` that has the same provider as `user`.
    pub fn find(path: &Path, kubeconfig: &Kubeconfig, user: &AuthInfo) -> Option<Self> {
        let seen = Provider::of(user)?;
        let mut users = kubeconfig.auth_infos.iter();
        let entry = users
            .find(|it| it.auth_info.as_ref().and_then(Provider::of).as_ref() == Some(&seen))?;
        Some(Self {
            file: path.canonicalize().ok().filter(|it| it.is_file())?,
            user: entry.name.clone(),
            seen,
        })
    }

    /// Keeps two commands from spending one refresh token. It locks the directory, because the file
    /// is replaced, and goes on without the lock if it cannot get it.
    pub(super) async fn lock(&self) -> Option<File> {
        let directory = File::open(self.file.parent()?).ok()?;
        let deadline = Instant::now() + LOCK_TIMEOUT;
        while matches!(directory.try_lock(), Err(TryLockError::WouldBlock))
            && Instant::now() < deadline
        {
            sleep(LOCK_INTERVAL).await;
        }
        Some(directory)
    }

    /// The entry, if someone else has changed it.
    pub(super) fn newer(&mut self) -> Option<Provider> {
        let users = Kubeconfig::read_from(&self.file).ok()?.auth_infos;
        let entry = users.into_iter().find(|it| it.name == self.user)?;
        self.seen = Provider::of(&entry.auth_info?).filter(|it| *it != self.seen)?;
        Some(self.seen.clone())
    }

    /// If the file cannot be written, the tokens last as long as this process.
    pub(super) fn store(&mut self, provider: &Provider) {
        match self.write(provider) {
            Ok(()) => self.seen = provider.clone(),
            Err(error) => {
                let file = self.file.display();
                tracing::warn!(%file, %error, "cannot store the refreshed OIDC tokens");
            }
        }
    }

    fn write(&self, provider: &Provider) -> Result<(), BoxError> {
        let text = fs::read_to_string(&self.file)?;
        let mut kubeconfig: Value =
            serde_saphyr::from_str(&text).map_err(|_| "it is not one YAML document")?;
        let users = kubeconfig.get_mut("users").and_then(Value::as_array_mut);
        let entry = users
            .into_iter()
            .flatten()
            .find(|it| it["name"] == self.user);
        let config = entry.and_then(|it| it.pointer_mut("/user/auth-provider/config"));
        *config.ok_or("it no longer has the user")? = json!(provider.0);
        let text = if text.starts_with('{') {
            format!("{kubeconfig:#}\n")
        } else {
            serde_saphyr::to_string(&kubeconfig)?
        };
        Ok(replace(&self.file, &text)?)
    }
}

/// Replaces a file in one step, and keeps its owner and mode.
fn replace(path: &Path, text: &str) -> std::io::Result<()> {
    let old = File::options().append(true).open(path)?.metadata()?;
    let draft = path.with_added_extension(format!("{:016x}", fastrand::u64(..)));
    let mut options = File::options();
    let mut file = options
        .write(true)
        .create_new(true)
        .mode(0o600)
        .open(&draft)?;
    let written = fchown(&file, Some(old.uid()), Some(old.gid()))
        .and_then(|()| file.set_permissions(old.permissions()))
        .and_then(|()| file.write_all(text.as_bytes()))
        .and_then(|()| file.sync_all())
        .and_then(|()| fs::rename(&draft, path));
    if written.is_err() {
        let _ = fs::remove_file(&draft);
    }
    written
}
