//! The `OTEL_*` variables that decide whether, how and how much is exported.
//!
//! OpenTelemetry's own parser takes a misspelt value for the default, which would trace everything.

use opentelemetry_sdk::trace::Sampler;

/// A variable whose value cannot be used.
#[derive(Debug, thiserror::Error)]
#[error("{variable} must be {expected}")]
pub(super) struct Invalid {
    variable: String,
    expected: &'static str,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Transport {
    Http,
    Grpc,
    GrpcOverTls,
}

#[derive(Debug, PartialEq)]
pub(super) struct Settings {
    pub transport: Transport,
    /// The share of changes that are traced.
    ratio: f64,
}

struct Variable {
    name: String,
    value: String,
}

impl Variable {
    fn must_be(&self, expected: &'static str) -> Invalid {
        let variable = self.name.clone();
        Invalid { variable, expected }
    }
}

impl Settings {
    /// `None` if tracing is off.
    pub fn parse(environment: impl Fn(&str) -> Option<String>) -> Result<Option<Self>, Invalid> {
        let variable = |name: &str| {
            let value = environment(name).filter(|it| !it.is_empty())?;
            let (name, value) = (name.to_owned(), value.to_ascii_lowercase());
            Some(Variable { name, value })
        };
        let otlp = |setting| {
            variable(&format!("OTEL_EXPORTER_OTLP_TRACES_{setting}"))
                .or_else(|| variable(&format!("OTEL_EXPORTER_OTLP_{setting}")))
        };
        let is = |name, value| variable(name).is_some_and(|it| it.value == value);
        let disabled = is("OTEL_SDK_DISABLED", "true") || is("OTEL_TRACES_EXPORTER", "none");
        let Some(endpoint) = otlp("ENDPOINT").filter(|_| !disabled) else {
            return Ok(None);
        };
        Ok(Some(Self {
            transport: transport(&endpoint, otlp("PROTOCOL"))?,
            ratio: ratio(
                variable("OTEL_TRACES_SAMPLER"),
                variable("OTEL_TRACES_SAMPLER_ARG"),
            )?,
        }))
    }

    /// Whichever sampler is named, it decides only where a trace begins.
    pub fn sampler(&self) -> Sampler {
        Sampler::ParentBased(Box::new(Sampler::TraceIdRatioBased(self.ratio)))
    }
}

fn transport(endpoint: &Variable, protocol: Option<Variable>) -> Result<Transport, Invalid> {
    let grpc = match endpoint.value.split_once("://") {
        Some(("http", _)) => Transport::Grpc,
        Some(("https", _)) => Transport::GrpcOverTls,
        _ => return Err(endpoint.must_be("an http:// or https:// URL")),
    };
    protocol.map_or(Ok(Transport::Http), |protocol| match &*protocol.value {
        "http/protobuf" => Ok(Transport::Http),
        "grpc" => Ok(grpc),
        _ => Err(protocol.must_be("http/protobuf or grpc")),
    })
}

fn ratio(sampler: Option<Variable>, argument: Option<Variable>) -> Result<f64, Invalid> {
    let Some(sampler) = sampler else {
        return Ok(1.0);
    };
    match (sampler.value.trim_start_matches("parentbased_"), argument) {
        ("always_on", _) | ("traceidratio", None) => Ok(1.0),
        ("always_off", _) => Ok(0.0),
        ("traceidratio", Some(argument)) => (argument.value.parse().ok())
            .filter(|ratio| (0.0..=1.0).contains(ratio))
            .ok_or_else(|| argument.must_be("a number from 0 to 1")),
        _ => Err(sampler.must_be("always_on, always_off or traceidratio")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const ENDPOINT: &str = "EXPORTER_OTLP_ENDPOINT=http://collector";

    /// Takes `NAME=value` without the prefix. The last of a name counts.
    fn parse(variables: &[&str]) -> Result<Option<Settings>, String> {
        let environment = |name: &str| {
            let prefix = format!("{}=", name.strip_prefix("OTEL_")?);
            let mut latest_first = variables.iter().rev();
            latest_first.find_map(|it| Some(it.strip_prefix(&prefix)?.to_owned()))
        };
        Settings::parse(environment).map_err(|error| error.to_string())
    }

    #[test]
    fn tracing_is_off_without_an_endpoint_or_when_disabled() {
        assert_eq!(parse(&["TRACES_SAMPLER=unread"]), Ok(None));
        for off in [
            "EXPORTER_OTLP_ENDPOINT=",
            "SDK_DISABLED=TRUE",
            "TRACES_EXPORTER=none",
        ] {
            assert_eq!(parse(&[ENDPOINT, off]), Ok(None), "{off}");
        }
    }

    #[test]
    fn a_variable_for_traces_overrides_the_general_one() {
        let settings = parse(&[
            ENDPOINT,
            "EXPORTER_OTLP_TRACES_ENDPOINT=https://collector",
            "EXPORTER_OTLP_PROTOCOL=grpc",
            "TRACES_SAMPLER=parentbased_traceidratio",
            "TRACES_SAMPLER_ARG=0.25",
        ]);
        let (transport, ratio) = (Transport::GrpcOverTls, 0.25);
        assert_eq!(settings, Ok(Some(Settings { transport, ratio })));
    }

    #[test]
    fn a_value_that_cannot_be_used_is_refused_by_name() {
        for wrong in [
            "EXPORTER_OTLP_ENDPOINT=collector:4318",
            "EXPORTER_OTLP_TRACES_PROTOCOL=http/json",
            "TRACES_SAMPLER=ratio",
            "TRACES_SAMPLER_ARG=1%",
            "TRACES_SAMPLER_ARG=10",
        ] {
            let error = parse(&[ENDPOINT, "TRACES_SAMPLER=traceidratio", wrong]).unwrap_err();
            let (name, _) = wrong.split_once('=').unwrap();
            assert!(
                error.starts_with(&format!("OTEL_{name} must be ")),
                "{error}"
            );
        }
    }
}
