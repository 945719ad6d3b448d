//! How far each declaration has got.

use std::sync::Arc;

use knockon_model::{
    Declaration, Object, ObjectName, SyncState, TypeKey,
    resource::{InputState, InputStatus},
};

use crate::{Index, operator::Declared, store::Store};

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
    Waiting(Vec<TypeKey>),
    /// The declaration has this fault.
    Invalid(String),
}

impl Index {
    /// Every declaration's state; none until the index is current.
    pub fn reports(&self) -> impl Iterator<Item = Report> {
        self.operators.keys().filter_map(|name| self.report(name))
    }

    /// One declaration's state, if it exists and the index is current.
    pub fn report(&self, operator: &str) -> Option<Report> {
        let declared = self.operators.get(operator)?.declared.as_ref()?;
        let declarations = self.stores.of(&TypeKey::declarations());
        let object = declarations.get(&ObjectName::new("", operator))?.clone();
        let (readiness, inputs) = self.assess(declared);
        self.is_current().then_some(Report {
            object,
            readiness,
            inputs,
        })
    }

    /// An operator's declaration, if it has a valid one.
    pub fn declaration(&self, operator: &str) -> Option<&Declaration> {
        self.operators.get(operator)?.declaration()
    }

    fn assess(&self, declared: &Declared) -> (Readiness, Vec<InputStatus>) {
        let declaration = match &declared.declaration {
            Ok(declaration) => declaration,
            Err(invalid) => return (Readiness::Invalid(invalid.to_string()), Vec::new()),
        };
        let types = || declaration.views.keys();
        let waiting: Vec<_> = types()
            .filter(|type_key| !self.stores.of(type_key).serves(&declared.coverage))
            .cloned()
            .collect();
        let unserved_primary = (declaration.primary.as_ref())
            .map(|primary| primary.type_key.clone())
            .filter(|type_key| self.stores.of(type_key).checkpoint().state == SyncState::NotServed);
        let readiness = if waiting.is_empty() {
            unserved_primary.map_or(Readiness::Ready, Readiness::PrimaryNotServed)
        } else {
            Readiness::Waiting(waiting)
        };
        let inputs = types().map(|key| input_status(key, self.stores.of(key), declared));
        (readiness, inputs.collect())
    }
}

fn input_status(type_key: &TypeKey, store: &Store, declared: &Declared) -> InputStatus {
    let checkpoint = store.checkpoint();
    let served = store.serves(&declared.coverage);
    let denial = (checkpoint.denials.iter()).find(|it| it.declaration == declared.coverage);
    InputStatus {
        cluster: type_key.cluster.to_string(),
        group: type_key.group.to_string(),
        version: type_key.version.to_string(),
        resource: type_key.resource.to_string(),
        state: match checkpoint.state {
            _ if denial.is_some() => InputState::Forbidden,
            SyncState::Synced if served => InputState::Synced,
            SyncState::NotServed if served => InputState::NotServed,
            SyncState::Forbidden => InputState::Forbidden,
            SyncState::Failing => InputState::Failing,
            _ => InputState::Pending,
        },
        message: denial.map_or(&checkpoint.message, |it| &it.reason).clone(),
    }
}
