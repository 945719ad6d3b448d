//! A custom resource whose definition the tests edit, and what Knockon says of its inputs.

use knockon_sdk::{Input, Kind};
use kube::core::DynamicObject;
use serde_json::{Value, json};

use crate::{
    pipeline::{scripted::Script, targets::Example},
    support::{Objects, Stack, eventually},
};

/// The system that these tests share when they stop nothing.
pub async fn shared_stack() -> Stack {
    Stack::shared("api-server", async |_| ()).await
}

/// Starts the platform and the example operator on a bare system.
pub async fn start_example<'a>(stack: &'a Stack, watcher_flags: &[&str]) -> Example<'a> {
    stack.install_operator("platform", &[]).await;
    stack.start_watcher(watcher_flags).await;
    stack.start_indexer(&[]).await.ready().await;
    stack.run_operator("example", &[]).await;
    Example::given(stack, &["a"], &[("s", &["a"])]).await
}

/// Gadgets, in a group of the test's own. They are stored as `v2`, and read as `v1`.
pub struct Gadgets {
    pub group: String,
    pub objects: Objects,
    crds: Objects,
}

impl Gadgets {
    /// Installs the CRD, and creates the gadget `g`.
    pub async fn install(stack: &Stack) -> Self {
        stack.expect_faults();
        let group = format!("{}.knockon.dev", stack.namespace());
        let spec = json!({"type": "object", "properties": {"size": {"type": "integer"}}});
        let status = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
        let version = |name: &str| {
            let schema = json!({"type": "object", "properties": {"spec": spec, "status": status}});
            json!({
                "name": name, "served": true, "storage": name == "v2", "deprecated": name == "v1",
                "schema": {"openAPIV3Schema": schema}, "subresources": {"status": {}},
            })
        };
        let crd = json!({
            "metadata": {"name": format!("gadgets.{group}")},
            "spec": {
                "group": group, "scope": "Namespaced",
                "names": {"kind": "Gadget", "plural": "gadgets"},
                "versions": [version("v1"), version("v2")],
            },
        });
        stack.install_crds([crd]).await;
        let objects = stack.objects(&format!("{group}/v2"), "Gadget");
        let gadget = json!({"metadata": {"name": "g"}, "spec": {"size": 1}});
        objects.create(gadget).await;
        Self {
            group,
            objects,
            crds: stack.objects("apiextensions.k8s.io/v1", "CustomResourceDefinition"),
        }
    }

    pub fn kind(&self) -> Kind {
        Kind::namespaced(&format!("{}/v1", self.group), "Gadget", "gadgets")
    }

    /// Starts an operator that notes the spec of `g` for the Widget `a`.
    pub async fn read_by<'a>(&self, stack: &'a Stack, input: Input<DynamicObject>) -> Script<'a> {
        let (script, kind) = (Script::new(stack).await, self.kind());
        let describe = move |_, run: knockon_sdk::Run| {
            let gadgets = run.objects(&kind);
            async move {
                let gadget = gadgets.get("g").await?;
                Ok(json!(gadget.map(|mut it| it.data["spec"].take())).to_string())
            }
        };
        let declaration = script.declaration().reads(input);
        script.start_as(declaration, &[], describe).await;
        script.widget("a", json!({})).await;
        script.expect(&[r#"a {"size":1}"#]).await;
        script
    }

    /// Edits the CRD's spec.
    pub async fn redefine(&self, edit: impl FnOnce(&mut Value)) {
        let name = format!("gadgets.{}", self.group);
        let mut spec = self.crds.get(&name).await["spec"].take();
        edit(&mut spec);
        self.crds.patch(&name, json!({"spec": spec})).await;
    }
}

/// Waits until a declaration gives its input of `resource` this state, and a message with `text`.
pub async fn input_becomes(stack: &Stack, operator: &str, resource: &str, state: &str, text: &str) {
    let declarations = stack.objects("knockon.dev/v1alpha1", "OperatorInputs");
    eventually(&format!("{resource} to be {state}: {text}"), async || {
        let status = declarations.get(operator).await["status"].take();
        let mut inputs = status["inputs"].as_array().into_iter().flatten();
        let found = inputs.any(|it| {
            let message = it["message"].as_str().unwrap_or_default();
            it["resource"] == resource && it["state"] == state && message.contains(text)
        });
        found.then_some(()).ok_or(status)
    })
    .await;
}

/// How many lists the first watcher has completed.
pub fn lists(stack: &Stack) -> usize {
    let logs = stack.replica("watcher-0").logs();
    logs.iter().filter(|it| it["message"] == "listed").count()
}
