//! Pauses, as the status of an `OperatorInputs` keeps them.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Object, ObjectName};

/// Keeps runs from starting: those of one primary or, without a name, all of an operator's.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Pause {
    /// The primary's namespace.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub namespace: String,
    /// The primary's name.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub name: String,
    /// The primary's UID. A later object of the same name is not paused.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub uid: String,
    /// The user who paused it.
    pub by: String,
    /// Why, in their words.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub reason: String,
    /// When, in the form of RFC 3339.
    pub since: String,
}

impl Pause {
    /// Those in the status of a published `OperatorInputs`.
    pub fn all_of(object: &Object) -> Vec<Self> {
        #[derive(Default, Deserialize)]
        struct Status {
            pauses: Vec<Pause>,
        }

        object.status::<Status>().pauses
    }

    /// The primary's place; the default for the whole operator.
    pub fn primary(&self) -> ObjectName {
        ObjectName::new(&self.namespace, &self.name)
    }

    /// Whether it is of the whole operator.
    pub fn is_of_operator(&self) -> bool {
        self.namespace.is_empty() && self.name.is_empty()
    }
}
