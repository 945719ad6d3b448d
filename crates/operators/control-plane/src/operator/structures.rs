//! The children's schemas. A CRD is large, so it is fetched only when it has changed.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use knockon_sdk::{Error, Run};

use crate::builtin::CRD;
use crate::kinds::Kind;
use crate::sdk_kinds::sdk_kind;
use crate::structure::StructuralSchema;

/// A CRD's UID and generation.
type Edition = (Option<String>, Option<i64>);
type Known = BTreeMap<Kind, (Edition, Arc<StructuralSchema>)>;

#[derive(Default)]
pub(super) struct SchemaCache(Mutex<Known>);

fn edition(metadata: &ObjectMeta) -> Edition {
    (metadata.uid.clone(), metadata.generation)
}

impl SchemaCache {
    pub async fn get(&self, run: &Run, kind: Kind) -> Result<Arc<StructuralSchema>, Error> {
        let crds = run.objects(&sdk_kind(CRD));
        let name = kind.crd_name();
        let Some(metadata) = crds.get_metadata(&name).await? else {
            return Ok(Arc::default());
        };
        let known = self.lock().get(&kind).cloned();
        if let Some((_, structure)) = known.filter(|(of, _)| *of == edition(&metadata)) {
            return Ok(structure);
        }
        let Some(crd) = crds.get(&name).await? else {
            return Ok(Arc::default());
        };
        let structure = Arc::new(StructuralSchema::of_spec(kind, &crd));
        self.lock()
            .insert(kind, (edition(&crd.metadata), structure.clone()));
        Ok(structure)
    }

    fn lock(&self) -> MutexGuard<'_, Known> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
