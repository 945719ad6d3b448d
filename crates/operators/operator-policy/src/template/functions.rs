//! Runs a template with Open Cluster Management's functions, within the limits.

use std::fmt::{self, Write};
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use gotmpl::{Template, TemplateError, Value};
use parking_lot::Mutex;

use super::{Answers, CLUSTER_CLAIM_API, Lookup, MAX_COMPUTED_BYTES, MAX_OUTPUT_BYTES, Stop};

const MAX_PRINTF_VERBS: usize = 32;

type Function = fn(&mut State, &[Value]) -> Result<Value, Stop>;

/// The engine supplies the rest of the subset. No error from here quotes a value that may be secret.
const FUNCTIONS: [(&str, Function); 11] = [
    ("base64dec", base64_decode),
    ("base64enc", base64_encode),
    ("default", default),
    ("fromClusterClaim", from_cluster_claim),
    ("fromConfigMap", |state, args| {
        from_data("ConfigMap", state, args)
    }),
    ("fromSecret", |state, args| from_data("Secret", state, args)),
    ("lookup", lookup),
    ("printf", printf),
    ("toBool", to_bool),
    ("toInt", to_int),
    ("toLiteral", to_literal),
];

pub struct Functions {
    engine: Template,
    state: Arc<Mutex<State>>,
}

struct State {
    answers: Answers,
    computed_left: usize,
    read_secret: bool,
    /// Why a function ended the execution; the engine's error type cannot carry it.
    stop: Option<Stop>,
}

pub struct Output {
    pub text: String,
    pub read_secret: bool,
}

impl Functions {
    pub fn new(answers: Answers) -> Self {
        let computed_left = MAX_COMPUTED_BYTES;
        let state = Arc::new(Mutex::new(State {
            answers,
            computed_left,
            read_secret: false,
            stop: None,
        }));
        let engine = FUNCTIONS
            .into_iter()
            .fold(Template::new(""), |engine, (name, function)| {
                let state = Arc::clone(&state);
                engine.func(name, move |args| state.lock().call(name, function, args))
            });
        Self { engine, state }
    }

    pub fn execute(&self, source: &str, max_bytes: usize) -> Result<Output, Stop> {
        self.state.lock().read_secret = false;
        let mut output = Bounded::new(max_bytes);
        let template = self.engine.clone().parse(source);
        let result = template.and_then(|template| template.execute_fmt(&mut output, &Value::Nil));

        let mut state = self.state.lock();
        match result {
            Ok(()) => Ok(Output {
                text: output.text,
                read_secret: state.read_secret,
            }),
            Err(error) => Err(state.stop.take().unwrap_or_else(|| match error {
                TemplateError::Write => too_long(),
                _ if state.read_secret => {
                    fail("the cause is withheld because it may quote a Secret")
                }
                error => fail(error),
            })),
        }
    }
}

impl State {
    fn call(&mut self, name: &str, function: Function, args: &[Value]) -> gotmpl::Result<Value> {
        let result = function(self, args).and_then(|value| {
            self.spend(value.as_str().map_or(0, str::len))?;
            Ok(value)
        });
        result.map_err(|stop| {
            self.stop = Some(match stop {
                Stop::Failed(cause) => fail(format!("{name}: {cause}")),
                needs @ Stop::Needs(_) => needs,
            });
            TemplateError::Exec(String::new())
        })
    }

    fn spend(&mut self, bytes: usize) -> Result<(), Stop> {
        self.computed_left = self.computed_left.checked_sub(bytes).ok_or_else(|| {
            fail(format!(
                "the policy's templates compute more than {MAX_COMPUTED_BYTES} bytes"
            ))
        })?;
        Ok(())
    }

    fn read(&mut self, lookup: &Lookup) -> Result<Value, Stop> {
        self.read_secret |= lookup.is_secret();
        self.answers.get(lookup)
    }

    /// The string at `path` in an object that has to exist.
    fn read_string(&mut self, object: [&str; 4], path: [&str; 2]) -> Result<Value, Stop> {
        let lookup = Lookup::new(object, &[]).map_err(fail)?;
        if lookup.name.is_none() {
            return Err(fail("the name is empty"));
        }
        let object = self.read(&lookup)?;
        if !object.is_truthy() {
            return Err(fail(format!("{lookup} does not exist")));
        }
        let value = path
            .iter()
            .try_fold(&object, |value, name| value.field(name));
        Ok(value.cloned().unwrap_or_else(|| Value::String("".into())))
    }
}

fn fail(cause: impl fmt::Display) -> Stop {
    Stop::Failed(cause.to_string())
}

fn too_long() -> Stop {
    fail(format!("the output exceeds {MAX_OUTPUT_BYTES} bytes"))
}

fn all_strings(args: &[Value]) -> Result<Vec<&str>, Stop> {
    let wrong = |arg: &Value| fail(format!("it takes strings, but got {}", arg.type_name()));
    args.iter()
        .map(|arg| arg.as_str().ok_or_else(|| wrong(arg)))
        .collect()
}

fn strings<const N: usize>(args: &[Value]) -> Result<[&str; N], Stop> {
    all_strings(args)?
        .try_into()
        .map_err(|_| wrong_count(N, args))
}

fn wrong_count(wanted: usize, args: &[Value]) -> Stop {
    fail(format!(
        "wrong number of arguments: it takes {wanted}, but got {}",
        args.len()
    ))
}

fn from_data(kind: &str, state: &mut State, args: &[Value]) -> Result<Value, Stop> {
    let [namespace, name, key] = strings(args)?;
    state.read_string(["v1", kind, namespace, name], ["data", key])
}

fn from_cluster_claim(state: &mut State, args: &[Value]) -> Result<Value, Stop> {
    let [name] = strings(args)?;
    let claim = [CLUSTER_CLAIM_API, "ClusterClaim", "", name];
    state.read_string(claim, ["spec", "value"])
}

fn lookup(state: &mut State, args: &[Value]) -> Result<Value, Stop> {
    let strings = all_strings(args)?;
    let (object, selectors) = strings
        .split_first_chunk()
        .ok_or_else(|| wrong_count(4, args))?;
    state.read(&Lookup::new(*object, selectors).map_err(fail)?)
}

fn default(_: &mut State, args: &[Value]) -> Result<Value, Stop> {
    match args {
        [_, given] if given.is_truthy() => Ok(given.clone()),
        [fallback] | [fallback, _] => Ok(fallback.clone()),
        _ => Err(wrong_count(2, args)),
    }
}

fn base64_encode(_: &mut State, args: &[Value]) -> Result<Value, Stop> {
    let [text] = strings(args)?;
    Ok(Value::String(BASE64_STANDARD.encode(text).into()))
}

fn base64_decode(_: &mut State, args: &[Value]) -> Result<Value, Stop> {
    let [text] = strings(args)?;
    // Go's decoder skips line breaks, which `base64` on the command line adds.
    let bytes = BASE64_STANDARD.decode(text.replace(['\r', '\n'], ""));
    let bytes = bytes.map_err(|_| fail("the value is not base64"))?;
    let text = String::from_utf8(bytes).map_err(|_| fail("the decoded value is not UTF-8"))?;
    Ok(Value::String(text.into()))
}

fn to_literal(_: &mut State, args: &[Value]) -> Result<Value, Stop> {
    let [text] = strings(args)?;
    if text.contains(['\n', '\r']) {
        return Err(fail("the value contains a newline"));
    }
    Ok(Value::String(text.into()))
}

fn to_int(_: &mut State, args: &[Value]) -> Result<Value, Stop> {
    let number = match args {
        [Value::Nil] => Some(0),
        [Value::Bool(value)] => Some(i64::from(*value)),
        [Value::String(text)] if text.is_empty() => Some(0),
        [Value::String(text)] => text.trim().parse().ok(),
        [other] => other.as_int(),
        _ => return Err(wrong_count(1, args)),
    };
    number
        .map(Value::Int)
        .ok_or_else(|| fail("the value is not a whole number"))
}

fn to_bool(_: &mut State, args: &[Value]) -> Result<Value, Stop> {
    let truth = match args {
        [Value::Nil] => Some(false),
        [Value::Bool(value)] => Some(*value),
        [Value::String(text)] if text.is_empty() => Some(false),
        [Value::String(text)] => parse_bool(text.trim()),
        [_] => None,
        _ => return Err(wrong_count(1, args)),
    };
    truth
        .map(Value::Bool)
        .ok_or_else(|| fail("the value is neither true nor false"))
}

/// Go's spellings of a boolean.
pub fn parse_bool(text: &str) -> Option<bool> {
    match text {
        "true" | "True" | "TRUE" | "t" | "T" | "1" => Some(true),
        "false" | "False" | "FALSE" | "f" | "F" | "0" => Some(false),
        _ => None,
    }
}

/// The engine's `printf`, which alone could double a string at each step of a pipeline.
fn printf(state: &mut State, args: &[Value]) -> Result<Value, Stop> {
    let format = args
        .first()
        .and_then(Value::as_str)
        .ok_or_else(|| fail("it needs a format"))?;
    let verbs = format.matches('%').count();
    if verbs > MAX_PRINTF_VERBS {
        return Err(fail(format!(
            "the format has more than {MAX_PRINTF_VERBS} verbs"
        )));
    }
    let mut call = String::from("{{printf");
    let mut printed = Bounded::new(MAX_OUTPUT_BYTES);
    for (i, arg) in args.iter().enumerate() {
        write!(printed, "{arg}")
            .and_then(|()| write!(call, " (index . {i})"))
            .map_err(|_| too_long())?;
    }
    call.push_str("}}");
    state.spend(printed.text.len())?;
    let text = gotmpl::execute(&call, &Value::List(args.into()));
    Ok(Value::String(
        text.map_err(|_| fail("the format is not valid"))?.into(),
    ))
}

/// Text that refuses to grow past a limit.
struct Bounded {
    text: String,
    limit: usize,
}

impl Bounded {
    fn new(limit: usize) -> Self {
        Self {
            text: String::new(),
            limit,
        }
    }
}

impl Write for Bounded {
    fn write_str(&mut self, more: &str) -> fmt::Result {
        if self.text.len() + more.len() > self.limit {
            return Err(fmt::Error);
        }
        self.text.push_str(more);
        Ok(())
    }
}
