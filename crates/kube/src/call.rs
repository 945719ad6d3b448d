//! Building a request.

use std::fmt::Write as _;

use http::{Method, Request, header};
use knockon_core::{ObjectName, Trace, TypeKey};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use crate::connection::OwnConnection;
use knockon_telemetry::traces::{Span, SpanKind, traceparent};

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');

/// One request, built from parts that are escaped as needed.
#[derive(Clone)]
#[must_use]
pub struct Call {
    pub(crate) method: Method,
    pub(crate) path: String,
    parameters: Vec<(&'static str, String)>,
    accept: &'static str,
    pub(crate) content_type: &'static str,
    pub(crate) body: Vec<u8>,
    sensitive: bool,
    own_connection: bool,
}

impl Call {
    /// Gets `/api`, `/apis` or `/version`.
    pub(crate) fn root(root: &str) -> Self {
        Self {
            method: Method::GET,
            path: root.to_owned(),
            parameters: Vec::new(),
            accept: "application/json",
            content_type: "application/json",
            body: Vec::new(),
            sensitive: false,
            own_connection: false,
        }
    }

    pub(crate) fn group_version(group: &str, version: &str) -> Self {
        let root = if group.is_empty() { "/api" } else { "/apis" };
        Self::root(root).segment(group).segment(version)
    }

    /// Gets every group, version and resource under `/api` or `/apis`.
    pub fn aggregated_discovery(root: &'static str) -> Self {
        Self::root(root)
            .accept("application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList")
    }

    /// Lists a type in one namespace, or everywhere if `namespace` is empty.
    pub fn collection(type_key: &TypeKey, namespace: &str) -> Self {
        let mut call = Self::group_version(&type_key.group, &type_key.version)
            .sensitive(type_key.is_always_sensitive());
        if !namespace.is_empty() {
            call = call.segment("namespaces").segment(namespace);
        }
        call.segment(&type_key.resource)
    }

    /// Gets one object, if an object can have that name.
    pub fn object(type_key: &TypeKey, name: &ObjectName) -> Option<Self> {
        let possible =
            !name.name.is_empty() && is_segment(&name.name) && is_segment(&name.namespace);
        possible.then(|| Self::collection(type_key, &name.namespace).segment(&name.name))
    }

    /// Extends the path, as to a subresource.
    pub fn segment(mut self, segment: &str) -> Self {
        if !segment.is_empty() {
            let _ = write!(self.path, "/{}", utf8_percent_encode(segment, ESCAPED));
        }
        self
    }

    /// Adds a query parameter, unless its value is empty.
    pub fn parameter(mut self, name: &'static str, value: &str) -> Self {
        if !value.is_empty() {
            self.parameters.push((name, value.to_owned()));
        }
        self
    }

    /// Asks for metadata alone, in a get or a watch.
    pub fn metadata(mut self) -> Self {
        self.accept =
            "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json";
        self
    }

    /// Asks for metadata alone, in a list.
    pub fn metadata_list(mut self) -> Self {
        self.accept =
            "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json";
        self
    }

    /// Asks for the first of these media types that the API server has.
    pub fn accept(self, accept: &'static str) -> Self {
        Self { accept, ..self }
    }

    /// Keeps warnings that could quote the body out of the log. Secrets need not be marked.
    pub fn sensitive(mut self, sensitive: bool) -> Self {
        self.sensitive |= sensitive;
        self
    }

    /// Sends it on a new connection, which it shares with no other request.
    pub fn on_own_connection(mut self) -> Self {
        self.own_connection = true;
        self
    }

    /// Makes it a write.
    pub fn with_body(
        self,
        method: Method,
        content_type: &'static str,
        body: &serde_json::Value,
    ) -> Self {
        let json = match content_type {
            // Its `test` compares strings as they are spelt.
            "application/json-patch+json" => escape_like_go(body.to_string()),
            _ => escape(&body.to_string(), is_unsafe_as_yaml),
        };
        Self {
            method,
            content_type,
            body: json.into_bytes(),
            ..self
        }
    }

    pub(crate) fn value_of(&self, parameter: &str) -> Option<&str> {
        let found = self.parameters.iter().find(|it| it.0 == parameter);
        found.map(|it| it.1.as_str())
    }

    pub(crate) fn is_dry_run(&self) -> bool {
        let options = || serde_json::from_slice::<serde_json::Value>(&self.body);
        self.value_of("dryRun").is_some()
            || (self.method == Method::DELETE && options().is_ok_and(|it| it["dryRun"][0] == "All"))
    }

    /// The same request, which stores nothing.
    pub(crate) fn into_dry_run(mut self) -> Self {
        if self.is_read() {
            return self;
        }
        // The API server reads no query parameter of a delete that has a body.
        if self.method == Method::DELETE {
            let mut options: serde_json::Map<_, _> =
                serde_json::from_slice(&self.body).unwrap_or_default();
            options.insert("dryRun".into(), vec!["All"].into());
            self = self.with_body(Method::DELETE, "application/json", &options.into());
        }
        self.parameters.retain(|it| it.0 != "dryRun");
        self.parameter("dryRun", "All")
    }

    pub(crate) fn is_read(&self) -> bool {
        self.method == Method::GET
    }

    pub(crate) fn sends_secrets(&self) -> bool {
        self.sensitive && !self.is_read()
    }

    pub(crate) fn span(&self, parent: Option<Trace>) -> Option<Span> {
        let mut span = Span::child(parent, SpanKind::Client)?;
        span.name(self.method.to_string())
            .text("http.request.method", self.method.as_str())
            .text("url.path", &self.path);
        Some(span)
    }

    pub(crate) fn into_request(
        self,
        trace: Option<Trace>,
    ) -> Result<Request<Vec<u8>>, kube::Error> {
        let query = form_urlencoded::Serializer::new(String::new())
            .extend_pairs(self.parameters)
            .finish();
        let mut request = Request::builder()
            .method(self.method)
            .uri(format!("{}?{query}", self.path))
            .header(header::ACCEPT, self.accept)
            .header(header::CONTENT_TYPE, self.content_type);
        if let Some(trace) = trace {
            request = request.header("traceparent", traceparent(trace));
        }
        if self.own_connection {
            request = request.extension(OwnConnection);
        }
        request.body(self.body).map_err(kube::Error::HttpError)
    }
}

/// An apply is parsed as YAML, which refuses or folds some characters that JSON leaves bare.
fn is_unsafe_as_yaml(character: char) -> bool {
    matches!(
        u32::from(character),
        0x7f..=0x9f | 0x2028 | 0x2029 | 0xfffe | 0xffff
    )
}

/// Spells serde's JSON as Go would. The characters that only Go escapes occur only within strings.
pub fn escape_like_go(json: String) -> String {
    const ESCAPED: [char; 5] = ['<', '>', '&', '\u{2028}', '\u{2029}'];
    // A search for one character is many times faster than one for a set.
    if ESCAPED.iter().any(|it| json.contains(*it)) {
        return escape(&json, |it| ESCAPED.contains(&it));
    }
    json
}

fn escape(json: &str, needs_escape: fn(char) -> bool) -> String {
    let mut safe = String::with_capacity(json.len());
    for character in json.chars() {
        if needs_escape(character) {
            let _ = write!(safe, "\\u{:04x}", u32::from(character));
        } else {
            safe.push(character);
        }
    }
    safe
}

/// Whether Kubernetes accepts this text as one step of a path.
pub fn is_segment(text: &str) -> bool {
    !matches!(text, "." | "..") && !text.contains(['/', '%'])
}

#[cfg(test)]
mod tests {
    use super::*;

    fn uri(namespace: &str, name: &str) -> Option<String> {
        let type_key = TypeKey::local("", "v1", "secrets");
        let call = Call::object(&type_key, &ObjectName::new(namespace, name))?;
        let request = call
            .parameter("labelSelector", "a in (b,c)")
            .into_request(None);
        Some(request.unwrap().uri().to_string())
    }

    #[test]
    fn a_name_stays_one_step_of_the_path() {
        assert_eq!(
            uri("n", "a b?c#d").unwrap(),
            "/api/v1/namespaces/n/secrets/a%20b%3Fc%23d?labelSelector=a+in+%28b%2Cc%29"
        );
        for (namespace, name) in [
            ("n", ""),
            ("n", ".."),
            ("n", "a/b"),
            ("..", "a"),
            ("n", "%2F"),
        ] {
            assert_eq!(uri(namespace, name), None, "{namespace} {name}");
        }
    }
}
