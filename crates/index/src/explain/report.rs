//! How far each declaration has got.

use std::sync::Arc;

use knockon_core::{
    Object, ObjectName, SyncState, TypeKey,
    spec::{InputState, InputStatus},
};

use super::{Explainer, Trouble};
use crate::{due::operator::Declared, store::Store};

const SILENT: &str = "no watcher has reported through NATS for over 10s";

/// The state of one declaration.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Report {
    /// The `OperatorInputs`.
    pub object: Arc<Object>,
    /// Whether runs can start.
    pub readiness: Readiness,
    /// Each declared type.
    pub inputs: Vec<InputStatus>,
}

/// Whether an operator's runs can start.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Readiness {
    /// They can.
    Ready,
    /// They could, but there can be no primaries: this type is not served.
    PrimaryNotServed(TypeKey),
    /// These types are not synced.
    Waiting {
        /// The types.
        types: Vec<TypeKey>,
        /// The gravest of their troubles.
        trouble: Trouble,
        /// What lies behind it; empty while they are only being listed.
        cause: String,
    },
    /// The declaration has this fault.
    Invalid(String),
}

impl Report {
    /// What keeps runs from starting.
    pub fn trouble(&self) -> Option<Trouble> {
        match self.readiness {
            Readiness::Ready | Readiness::PrimaryNotServed(_) => None,
            Readiness::Waiting { trouble, .. } => Some(trouble),
            Readiness::Invalid(_) => Some(Trouble::Invalid),
        }
    }

    /// The readiness in one word.
    pub fn reason(&self) -> String {
        match (&self.readiness, self.trouble()) {
            (_, Some(trouble)) => trouble.reason(),
            (Readiness::PrimaryNotServed(_), _) => "PrimaryNotServed".into(),
            _ => "Synced".into(),
        }
    }

    /// The readiness in a sentence.
    pub fn message(&self) -> String {
        match &self.readiness {
            Readiness::Ready => {
                let unserved = self
                    .inputs
                    .iter()
                    .filter(|it| it.state == InputState::NotServed);
                match unserved
                    .map(|it| &*it.resource)
                    .collect::<Vec<_>>()
                    .join(", ")
                {
                    none if none.is_empty() => "Runs can start".into(),
                    some => format!("Runs can start. Not served, and so empty: {some}"),
                }
            }
            Readiness::Invalid(fault) => fault.clone(),
            Readiness::PrimaryNotServed(type_key) => {
                format!("The API server does not serve {type_key}")
            }
            Readiness::Waiting { types, cause, .. } => {
                let types: Vec<_> = types.iter().map(ToString::to_string).collect();
                let colon = if cause.is_empty() { "" } else { ": " };
                format!("Waiting for {}{colon}{cause}", types.join(", "))
            }
        }
    }
}

pub(super) fn outage(explainer: Explainer<'_>) -> Option<String> {
    let store = explainer.state.stores.of(&TypeKey::declarations());
    match store.checkpoint().state {
        _ if store.is_stale() => Some(SILENT.into()),
        SyncState::Forbidden | SyncState::Failing => {
            Some(format!("the watcher {}", store.checkpoint().message))
        }
        _ => None,
    }
}

pub(super) fn report(explainer: Explainer<'_>, operator: &str) -> Option<Report> {
    let declared = explainer.state.operators.get(operator)?.declared.as_ref()?;
    let declarations = explainer.state.stores.of(&TypeKey::declarations());
    let object = declarations.get(&ObjectName::new("", operator))?.clone();
    let (readiness, inputs) = assess(explainer, declared);
    explainer.state.knows_operators().then_some(Report {
        object,
        readiness,
        inputs,
    })
}

fn assess(explainer: Explainer<'_>, declared: &Declared) -> (Readiness, Vec<InputStatus>) {
    let declaration = match &declared.declaration {
        Ok(declaration) => declaration,
        Err(invalid) => return (Readiness::Invalid(invalid.to_string()), Vec::new()),
    };
    let types = || declaration.views.keys();
    let inputs = types().map(|key| input_status(key, explainer.state.stores.of(key), declared));
    let inputs: Vec<_> = inputs.collect();
    let mut waiting: Vec<_> = types()
        .filter(|type_key| {
            !explainer
                .state
                .stores
                .of(type_key)
                .serves(&declared.coverage)
        })
        .cloned()
        .collect();
    let unserved_primary = declaration
        .primary
        .as_ref()
        .map(|primary| primary.type_key.clone())
        .filter(|type_key| {
            explainer.state.stores.of(type_key).checkpoint().state == SyncState::NotServed
        });
    let outage = explainer.outage().map(|cause| (Trouble::Stale, cause));
    if outage.is_some() && waiting.is_empty() {
        waiting.push(TypeKey::declarations());
    }
    let gravest = || {
        inputs
            .iter()
            .filter_map(input_trouble)
            .min_by_key(|it| it.0)
    };
    let readiness = match outage.or_else(gravest) {
        Some((trouble, cause)) => Readiness::Waiting {
            types: waiting,
            trouble,
            cause,
        },
        None => unserved_primary.map_or(Readiness::Ready, Readiness::PrimaryNotServed),
    };
    (readiness, inputs)
}

fn input_trouble(input: &InputStatus) -> Option<(Trouble, String)> {
    let trouble = match input.state {
        InputState::Synced | InputState::NotServed => return None,
        InputState::Pending => Trouble::Syncing,
        InputState::Forbidden => Trouble::Forbidden,
        InputState::Failing => Trouble::Failing,
        InputState::Stale => Trouble::Stale,
    };
    Some((trouble, input.message.clone()))
}

fn input_status(type_key: &TypeKey, store: &Store, declared: &Declared) -> InputStatus {
    let checkpoint = store.checkpoint();
    let served = store.serves(&declared.coverage);
    let denial = checkpoint
        .denials
        .iter()
        .find(|it| it.declaration == declared.coverage);
    // The message of a synced type is for the declarations that it does not cover yet.
    let is_synced = checkpoint.state == SyncState::Synced;
    let message = Some(&checkpoint.message)
        .filter(|_| !is_synced || !checkpoint.covers.contains(&declared.coverage));
    let is_held_up = message.is_some_and(|it| !it.is_empty());
    InputStatus {
        cluster: type_key.cluster.to_string(),
        group: type_key.group.to_string(),
        version: type_key.version.to_string(),
        resource: type_key.resource.to_string(),
        state: match checkpoint.state {
            _ if store.is_stale() => InputState::Stale,
            _ if denial.is_some() => InputState::Forbidden,
            SyncState::Synced if served => InputState::Synced,
            SyncState::Synced if is_held_up => InputState::Failing,
            SyncState::NotServed if served => InputState::NotServed,
            SyncState::Forbidden => InputState::Forbidden,
            SyncState::Failing => InputState::Failing,
            _ => InputState::Pending,
        },
        message: match denial {
            _ if store.is_stale() => SILENT.into(),
            Some(denial) => denial.reason.clone(),
            None => message.cloned().unwrap_or_default(),
        },
    }
}
