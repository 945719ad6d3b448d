//! The user's own edits, as dry runs with the user's own credentials.

use anyhow::{Context, Result, anyhow, bail, ensure};
use http::Method;
use knockon_api::{
    explain::ObjectRef,
    plan::{Action, Change, Edit, LAST_APPLIED, Terms, mask::Secret},
};
use knockon_core::{ObjectKey, TypeKey};
use knockon_kube::{
    Api, ApiError, Call, discovery, merge_patch,
    overlay::{self, ClientSideApply, KUBECTL, Overlay},
};
use serde_json::{Value, json};

/// Makes one dry run after another, each on the results of those before.
pub(super) struct Editor<'a> {
    api: Api,
    overlay: Overlay,
    manager: &'a str,
    terms: Terms,
}

impl<'a> Editor<'a> {
    pub fn new(api: Api, manager: &'a str, terms: Terms) -> Self {
        Self {
            api,
            overlay: Overlay::default(),
            manager,
            terms,
        }
    }

    pub async fn apply(&self, object: &ObjectRef, mut manifest: Value) -> Result<()> {
        let (key, call) = address(object, &manifest)?;
        let is_secret = (&*object.type_.group, &*object.type_.resource) == ("", "secrets");
        if is_secret {
            check_values(&manifest)?;
        }
        let stored = overlay::stored(&self.api, &key).await;
        let stored = stored
            .map_err(|it| self.refusal(&key, it))?
            .unwrap_or_default();
        let mut metadata = json!({
            "namespace": Some(&object.namespace).filter(|it| !it.is_empty()),
            "managedFields": null,
        });
        // A real apply would rewrite its copy of the manifest, and not remove it.
        let copy = stored["metadata"]["annotations"][LAST_APPLIED].as_str();
        if let Some(copy) = copy {
            metadata["annotations"] = json!({LAST_APPLIED: copy});
        }
        let client_side = (self.manager == KUBECTL).then(|| {
            let last = copy.and_then(|it| serde_json::from_str(it).ok());
            ClientSideApply::new(last.unwrap_or_default(), manifest.clone())
        });
        manifest["metadata"] = merge_patch::apply(manifest["metadata"].take(), metadata);
        let mut manifest = merge_patch::without_nulls(manifest);
        if is_secret && let Some(fields) = manifest.as_object_mut() {
            knockon_kube::fold_string_data(fields);
        }
        let call = call
            .parameter("fieldManager", self.manager)
            .parameter("fieldValidation", "Strict")
            .parameter("force", "true")
            .with_body(Method::PATCH, "application/apply-patch+yaml", &manifest);
        self.send(&key, call, client_side).await
    }

    pub async fn delete(&self, object: &ObjectRef, manifest: &Value) -> Result<()> {
        let (key, call) = address(object, manifest)?;
        let options = json!({"propagationPolicy": "Background"});
        let call = call.with_body(Method::DELETE, "application/json", &options);
        self.send(&key, call, None).await
    }

    async fn send(
        &self,
        key: &ObjectKey,
        call: Call,
        client_side: Option<ClientSideApply>,
    ) -> Result<()> {
        let Err(error) = self
            .overlay
            .send_as(&self.api, key, call, client_side)
            .await
        else {
            return Ok(());
        };
        if error.code() == Some(404) && !error.is_object_not_found() {
            match discovery::is_served(&self.api, &key.type_key).await {
                Ok(false) => bail!("{} is not served", key.type_key.resource),
                Err(mistake @ ApiError::OtherVersions { .. }) => bail!(mistake),
                _ => {}
            }
        }
        Err(self.refusal(key, error))
    }

    fn is_sensitive(&self, type_key: &TypeKey) -> bool {
        type_key.is_always_sensitive() || self.terms.sensitive.contains(&type_key.into())
    }

    /// The output may well go into a pull request, and a refusal can quote what was sent.
    fn refusal(&self, key: &ObjectKey, mut error: ApiError) -> anyhow::Error {
        let quotes_nothing = matches!(&error, ApiError::Status(it)
            if it.code == 404 || (it.code == 403 && it.message.contains("is forbidden: User ")));
        if self.is_sensitive(&key.type_key) && !quotes_nothing {
            error.redact();
        }
        anyhow!(error)
    }

    /// What has changed in all: each object as it is shown, and as it is sent to the indexer.
    pub async fn finish(self) -> Vec<(Change, Edit)> {
        let mut changes: Vec<overlay::Change> = Vec::new();
        for change in self.overlay.take_changes().await {
            let key = change.key.unversioned();
            changes.retain(|it| it.key.unversioned() != key);
            changes.push(change);
        }
        changes.iter().filter_map(|it| self.describe(it)).collect()
    }

    fn describe(&self, change: &overlay::Change) -> Option<(Change, Edit)> {
        let (stored, after) = (change.stored.as_deref(), change.after.as_deref());
        let masked = self.is_sensitive(&change.key.type_key);
        let secret = if masked {
            Secret::Everything
        } else {
            Secret::Texts(&|_| false)
        };
        let [before, after] = secret.mask_change([stored, after]);
        let unchecked = change.unchecked.map(Into::into);
        let shown = [before.clone(), after.clone()];
        let shown = Change::between((&change.key).into(), shown, unchecked)?;
        let edit = Edit {
            object: shown.object.clone(),
            version: change.key.type_key.version.to_string(),
            action: shown.action,
            result: match shown.action {
                Action::Create | Action::Update => after?,
                Action::Mark | Action::Delete => json!({"metadata": before?["metadata"]}),
            },
            masked,
        };
        Some((shown, edit))
    }
}

/// Names the key of a Secret's malformed value. The API server's refusal may quote the value, and so
/// cannot be shown.
fn check_values(secret: &Value) -> Result<()> {
    for field in ["data", "stringData"] {
        let values = &secret[field];
        ensure!(
            values.is_null() || values.is_object(),
            "{field} is not a map"
        );
        for (key, value) in values.as_object().into_iter().flatten() {
            match value {
                Value::Null => {}
                Value::String(text) => ensure!(
                    field != "data" || is_base64(text),
                    "the value of {key:?} in data is not base64; encode it, or use stringData"
                ),
                _ => bail!("the value of {key:?} in {field} is not a string; put it in quotes"),
            }
        }
    }
    Ok(())
}

/// As Go reads it, which allows line breaks and stray bits at the end.
fn is_base64(text: &str) -> bool {
    let text = text.replace(['\r', '\n'], "");
    let digits = text.trim_end_matches('=');
    text.len().is_multiple_of(4)
        && text.len() - digits.len() <= 2
        && digits
            .chars()
            .all(|it| it.is_ascii_alphanumeric() || matches!(it, '+' | '/'))
}

fn address(object: &ObjectRef, manifest: &Value) -> Result<(ObjectKey, Call)> {
    let api_version = manifest["apiVersion"].as_str().unwrap_or_default();
    let version = api_version.rsplit('/').next().unwrap_or_default();
    let key = ObjectKey {
        type_key: TypeKey::local(&object.type_.group, version, &object.type_.resource),
        name: object.place(),
    };
    let call = Call::object(&key.type_key, &key.name).context("that is not a valid name")?;
    Ok((key, call))
}
