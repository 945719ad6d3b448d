//! How each of an operator's controllers fared.

use std::fmt;

use serde::Deserialize;

const MAX_STACK_LENGTH: usize = 300;

/// The content of `controller-results.yaml`.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Results {
    controller_results: Option<Vec<Controller>>,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Controller {
    #[serde(rename = "controllerName")]
    name: String,
    status: String,
    errors: Option<Vec<Detail>>,
    panic_stack: Option<String>,
}

#[derive(Debug, Deserialize)]
struct Detail {
    message: Option<String>,
}

impl Results {
    /// One line for each controller that neither succeeded nor was skipped.
    pub fn failures(&self) -> impl Iterator<Item = String> {
        self.controller_results
            .iter()
            .flatten()
            .filter(|controller| !matches!(&*controller.status, "Succeeded" | "Skipped"))
            .map(|controller| {
                let errors = controller.errors.iter().flatten();
                let stack = controller
                    .panic_stack
                    .as_deref()
                    .map(|stack| &stack[..stack.floor_char_boundary(MAX_STACK_LENGTH)]);
                let details = errors.filter_map(|it| it.message.as_deref()).chain(stack);
                let head = controller.to_string();
                let parts = [&*head]
                    .into_iter()
                    .chain(details)
                    .filter(|it| !it.is_empty());
                parts.collect::<Vec<_>>().join(": ")
            })
    }

    /// Every controller with its status.
    pub fn summary(&self) -> String {
        let controllers = self.controller_results.iter().flatten();
        controllers
            .map(ToString::to_string)
            .collect::<Vec<_>>()
            .join(", ")
    }
}

impl fmt::Display for Controller {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.name, self.status)
    }
}
