//! Operators that a test writes with the SDK and runs in its own process.
//!
//! Their primaries are the Widgets of the test's namespace, and they manage its ConfigMaps.

use std::sync::Arc;

use clap::Parser;
use k8s_openapi::api::core::v1::ConfigMap;
use knockon_local::Manifests;
use knockon_sandbox::crd::{Scope, StandIn};
use knockon_sdk::{Builder, Input, Kind, ManifestOptions, Operator, Options, Result, Run};
use kube::{
    Api,
    api::{DynamicObject, Patch, PatchParams},
};
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::support::{Objects, Stack, eventually};

const FENCE: &str = "fence";

#[derive(Parser)]
struct Flags<Options: clap::Args> {
    #[command(flatten)]
    options: Options,
}

/// Installs an operator and starts a replica under its generated rights, until the test ends.
pub async fn launch(stack: &Stack, name: &str, operator: Operator, flags: &[&str]) {
    let operators = vec![operator];
    let printing = Flags::<ManifestOptions>::parse_from([name, "--namespace", "knockon"]);
    let yaml = knockon_sdk::manifests(&operators, &printing.options).unwrap();
    let manifests = Manifests::new(serde_saphyr::from_str_multiple(&yaml).unwrap()).unwrap();
    stack.install(&manifests).await;

    let mut arguments = vec![name.to_owned()];
    for (variable, value) in stack.environment_of(name).await {
        let flag = variable.replace("KNOCKON_", "--").replace('_', "-");
        arguments.push(format!("{}={value}", flag.to_lowercase()));
    }
    arguments.extend(flags.iter().map(ToString::to_string));
    let running = Flags::<Options>::parse_from(arguments).options;
    stack.wait_until_settled(&manifests).await;
    tokio::spawn(async move {
        let serving = knockon_sdk::serve_until(operators, &running, std::future::pending());
        serving.await.unwrap();
    });
}

pub fn widget_kind() -> Kind {
    Kind::namespaced("test.knockon.dev/v1", "Widget", "widgets")
}

pub fn config_map(name: &str, value: &str) -> ConfigMap {
    serde_json::from_value(json!({"metadata": {"name": name}, "data": {"value": value}})).unwrap()
}

/// The value in a ConfigMap, or "absent".
pub async fn read_value(run: &Run, name: &str) -> Result<String> {
    let data = run
        .get::<ConfigMap>(name)
        .await?
        .and_then(|found| found.data);
    Ok(data
        .and_then(|mut data| data.remove("value"))
        .unwrap_or("absent".into()))
}

/// Writes `data` to a ConfigMap as someone other than the operator.
pub async fn intrude(maps: &Api<DynamicObject>, name: &str, data: Value) -> Result {
    let map =
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": data});
    maps.patch(
        name,
        &PatchParams::apply("intruder").force(),
        &Patch::Apply(map),
    )
    .await?;
    Ok(())
}

/// What the runs of a test's operator have said, in order.
#[derive(Clone, Default)]
pub struct Notes(Arc<Mutex<Vec<String>>>);

impl Notes {
    pub fn add(&self, note: impl Into<String>) {
        self.0.lock().push(note.into());
    }

    pub fn count(&self, note: &str) -> usize {
        self.0.lock().iter().filter(|it| *it == note).count()
    }

    pub async fn wait_for(&self, note: &str) {
        let has_come = async || match self.0.lock() {
            notes if notes.iter().any(|it| it == note) => Ok(()),
            notes => Err(format!("{notes:?}")),
        };
        eventually(&format!("the note {note:?}"), has_come).await;
    }

    pub fn take(&self) -> Vec<String> {
        std::mem::take(&mut self.0.lock())
    }
}

/// One test's operator and its objects.
pub struct Script<'a> {
    pub stack: &'a Stack,
    pub widgets: Objects,
    pub maps: Objects,
    pub notes: Notes,
    fences: Notes,
}

impl<'a> Script<'a> {
    pub async fn new(stack: &'a Stack) -> Self {
        let widget = StandIn::new(
            "test.knockon.dev",
            "v1",
            "Widget",
            "widgets",
            Scope::Namespaced,
        );
        stack.install_crds([widget.crd()]).await;
        Self {
            stack,
            widgets: stack.objects("test.knockon.dev/v1", "Widget"),
            maps: stack.objects("v1", "ConfigMap"),
            notes: Notes::default(),
            fences: Notes::default(),
        }
    }

    /// The operator's name.
    pub fn name(&self) -> &str {
        self.stack.namespace()
    }

    pub fn declaration(&self) -> Builder<DynamicObject> {
        let here = [self.stack.namespace()];
        Operator::named(self.name(), "1", Input::of(widget_kind()).namespaces(here))
            .manages(Input::<ConfigMap>::all().namespaces(here))
    }

    /// Starts a replica that calls `script` for each Widget, and notes what that returns.
    pub async fn start<Done: Future<Output = Result<String>> + Send + 'static>(
        &self,
        script: impl Fn(DynamicObject, Run) -> Done + Send + Sync + 'static,
    ) {
        self.start_as(self.declaration(), &[], script).await;
    }

    pub async fn start_as<Done: Future<Output = Result<String>> + Send + 'static>(
        &self,
        declaration: Builder<DynamicObject>,
        flags: &[&str],
        script: impl Fn(DynamicObject, Run) -> Done + Send + Sync + 'static,
    ) {
        let (notes, fences) = (self.notes.clone(), self.fences.clone());
        let operator = declaration.reconcile(move |widget, run| {
            let (notes, fences) = (notes.clone(), fences.clone());
            let token = widget.data["spec"]["token"].clone();
            let scripted = (run.name() != FENCE).then(|| script(widget, run.clone()));
            async move {
                match scripted {
                    Some(scripted) => notes.add(format!("{} {}", run.name(), scripted.await?)),
                    None => fences.add(format!("{token} {:?}", read_value(&run, FENCE).await?)),
                }
                Ok(())
            }
        });
        launch(self.stack, self.name(), operator, flags).await;
    }

    pub async fn widget(&self, name: &str, spec: Value) -> Value {
        let mut widget = json!({"metadata": {"name": name}});
        widget["spec"] = spec;
        self.widgets.apply(widget).await
    }

    pub async fn map(&self, name: &str, value: &str) {
        self.maps.apply(json!(config_map(name, value))).await;
    }

    /// Asserts that these are the only notes since the last call. It waits for them, and then sends
    /// changes of both types through the pipeline to flush out any run that is still on its way.
    pub async fn expect(&self, expected: &[&str]) {
        for note in expected {
            self.notes.wait_for(note).await;
        }
        for _ in 0..2 {
            let token = format!("{:x}", fastrand::u64(..));
            self.map(FENCE, &token).await;
            self.widget(FENCE, json!({"token": token})).await;
            self.fences.wait_for(&format!("{token:?} {token:?}")).await;
        }
        let (mut notes, mut expected) = (self.notes.take(), expected.to_vec());
        notes.sort();
        expected.sort_unstable();
        assert_eq!(notes, expected);
    }

    /// Waits for the Widget's next note, and takes it.
    pub async fn note_of(&self, widget: &str) -> String {
        let prefix = format!("{widget} ");
        eventually(&format!("a note of {widget}"), async || {
            let mut notes = self.notes.0.lock();
            let place = notes.iter().position(|it| it.starts_with(&prefix))?;
            Some(notes.remove(place).split_off(prefix.len()))
        })
        .await
    }

    /// Waits for a failure of the Widget to be reported, and returns the error.
    pub async fn failure_of(&self, widget: &str) -> String {
        eventually("a ReconcileFailed Event", async || {
            let events = self.stack.objects("v1", "Event").list("").await;
            let found = events.iter().find(|event| {
                event["involvedObject"]["name"] == widget && event["reason"] == "ReconcileFailed"
            });
            Some(found?["message"].as_str()?.to_owned())
        })
        .await
    }
}
