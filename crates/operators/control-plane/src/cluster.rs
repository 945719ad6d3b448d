//! The edge between decisions and the cluster.
//!
//! A decision is a pure function of [`Observed`]. What it needs to see often depends on what it
//! has seen, as with a Secret named by an Issuer, so [`decide`] repeats it until every question
//! that it asks has an answer. A run thus reads exactly what its decisions depend on.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use futures::future::try_join_all;
use k8s_openapi::ByteString;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use kube::ResourceExt;
use kube::api::DynamicObject;
use serde_json::Value;

use crate::api::plane::is_owned_by;
use crate::api::{Strings, parse};
use crate::kinds::{Kind, SECRET};
use crate::problem::Problem;
use crate::structure::StructuralSchema;

/// Which objects of a kind to read. They are in the primary's namespace unless it says otherwise.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Query {
    Named(String),
    NamedIn {
        namespace: &'static str,
        name: String,
    },
    /// At least those that name the primary as an owner.
    Owned,
    /// Those with all these labels.
    Labelled(Strings),
    /// Those with this label, whatever its value.
    HavingLabel(String),
}

#[derive(Clone, Debug)]
pub(crate) struct Write {
    pub kind: Kind,
    pub verb: Verb,
    /// The wanted object, or for a patch or a deletion the one that was read.
    pub object: DynamicObject,
}

#[derive(Clone, Debug)]
pub(crate) enum Verb {
    Apply,
    /// An apply that may also remove what earlier managers set.
    Succeed(Box<FieldTransfer>),
    Create,
    Patch(Value),
    Delete,
}

/// The fields of a live object that pass from other field managers to the operator.
#[derive(Clone, Debug)]
pub(crate) struct FieldTransfer {
    pub live: DynamicObject,
    pub managers: Vec<String>,
    pub paths: Vec<Vec<String>>,
}

impl Write {
    pub fn apply(kind: Kind, object: DynamicObject) -> Self {
        Self {
            kind,
            verb: Verb::Apply,
            object,
        }
    }

    pub fn create(kind: Kind, object: DynamicObject) -> Self {
        Self {
            kind,
            verb: Verb::Create,
            object,
        }
    }

    pub fn patch(kind: Kind, object: &DynamicObject, merge_patch: Value) -> Self {
        Self {
            kind,
            verb: Verb::Patch(merge_patch),
            object: object.clone(),
        }
    }

    pub fn delete(kind: Kind, object: &DynamicObject) -> Self {
        Self {
            kind,
            verb: Verb::Delete,
            object: object.clone(),
        }
    }
}

pub(crate) trait Reader: Sync {
    /// A kind that is not installed has no objects.
    fn read(
        &self,
        kind: Kind,
        query: &Query,
    ) -> impl Future<Output = Result<Vec<DynamicObject>, Problem>> + Send;
}

pub(crate) trait Writer: Reader {
    /// Returns the object as it is afterwards. Applying what is already there sends nothing.
    fn write(&self, write: &Write) -> impl Future<Output = Result<DynamicObject, Problem>> + Send;

    /// What the kind's CRD lets a spec hold. A kind that is not installed takes anything.
    fn structure(
        &self,
        kind: Kind,
    ) -> impl Future<Output = Result<Arc<StructuralSchema>, Problem>> + Send;

    /// Asks for another pass, because a run's own writes do not wake it.
    fn again(&self);
}

/// Runs `decision` on as much of the cluster as it asks for.
pub(crate) async fn decide<T: Send>(
    cluster: &impl Reader,
    decision: impl Fn(&Observed) -> Result<T, Problem> + Send,
) -> Result<T, Problem> {
    let mut observed = Observed::default();
    loop {
        let decided = decision(&observed);
        let questions = observed.unanswered.take();
        if questions.is_empty() {
            return decided;
        }
        let answers = try_join_all(
            questions
                .iter()
                .map(|(kind, query)| cluster.read(*kind, query)),
        )
        .await?;
        observed.answers.extend(questions.into_iter().zip(answers));
    }
}

/// Sends every write, even after one has failed, and returns the first failure.
pub(crate) async fn write_all(
    cluster: &impl Writer,
    writes: &[Write],
) -> Result<Vec<DynamicObject>, Problem> {
    let mut results = Vec::new();
    for write in writes {
        results.push(cluster.write(write).await);
    }
    results.into_iter().collect()
}

/// Decides on some writes, and sends them.
pub(crate) async fn carry_out<T: Send>(
    cluster: &impl Writer,
    decision: impl Fn(&Observed) -> Result<(Vec<Write>, T), Problem> + Send,
) -> Result<T, Problem> {
    let (writes, result) = decide(cluster, decision).await?;
    write_all(cluster, &writes).await?;
    Ok(result)
}

/// The part of the cluster that a decision has asked for. What is not read yet looks empty.
#[derive(Default)]
pub(crate) struct Observed {
    answers: BTreeMap<(Kind, Query), Vec<DynamicObject>>,
    unanswered: RefCell<BTreeSet<(Kind, Query)>>,
}

impl Observed {
    pub fn ask(&self, kind: Kind, query: Query) -> &[DynamicObject] {
        let question = (kind, query);
        if let Some(answer) = self.answers.get(&question) {
            return answer;
        }
        self.unanswered.borrow_mut().insert(question);
        &[]
    }

    pub fn all(&self, kind: Kind) -> &[DynamicObject] {
        self.ask(kind, Query::Labelled(Strings::new()))
    }

    /// The objects whose controller has the metadata `owner`.
    pub fn owned(&self, kind: Kind, owner: &ObjectMeta) -> Vec<&DynamicObject> {
        self.ask(kind, Query::Owned)
            .iter()
            .filter(|object| is_owned_by(object, owner))
            .collect()
    }

    /// An object by name. It is asked for only if no list of its kind has it.
    pub fn get(&self, kind: Kind, name: &str) -> Option<&DynamicObject> {
        let is_list = |(of, query): &(Kind, Query)| {
            *of == kind && !matches!(query, Query::Named(_) | Query::NamedIn { .. })
        };
        let lists = self
            .answers
            .iter()
            .filter(|(question, _)| is_list(question));
        let listed = lists
            .flat_map(|(_, objects)| objects)
            .find(|object| object.metadata.name.as_deref() == Some(name));
        if listed.is_some() || self.unanswered.borrow().iter().any(is_list) {
            return listed;
        }
        self.ask(kind, Query::Named(name.into())).first()
    }

    pub fn secret(&self, name: &str) -> Option<Secret> {
        let object = self.get(SECRET, name)?;
        // A parser's error could quote a value, and the API server only stores well-formed data.
        let data: BTreeMap<String, ByteString> = parse(&object.data, "data").unwrap_or_default();
        let text = |(key, bytes): (String, ByteString)| {
            (key, String::from_utf8_lossy(&bytes.0).into_owned())
        };
        Some(Secret {
            data: data.into_iter().map(text).collect(),
            annotations: object.annotations().clone(),
        })
    }
}

/// A Secret that holds text, such as PEM.
pub(crate) struct Secret {
    pub data: Strings,
    pub annotations: Strings,
}

impl Secret {
    pub fn value(&self, key: &str) -> Option<&str> {
        self.data
            .get(key)
            .map(String::as_str)
            .filter(|value| !value.is_empty())
    }

    pub fn has_key_pair(&self) -> bool {
        self.value("tls.crt").is_some() && self.value("tls.key").is_some()
    }
}
