//! The `OTEL_*` variables that decide whether, how and how much is exported.
//!
//! As OpenTelemetry specifies, a value that cannot be used is reported and then counts as unset.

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
    pub ratio: f64,
}

struct Variable {
    name: String,
    value: String,
}

impl Variable {
    fn must_be(&self, expected: &str) -> String {
        format!("{} is ignored: it must be {expected}", self.name)
    }
}

impl Settings {
    /// `None` if tracing is off.
    pub fn parse(
        environment: impl Fn(&str) -> Option<String>,
        mut warn: impl FnMut(String),
    ) -> Option<Self> {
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
        let endpoint = otlp("ENDPOINT").filter(|_| !disabled)?;
        let grpc = grpc_transport(&endpoint).map_err(&mut warn).ok()?;
        let transport = transport(otlp("PROTOCOL"), grpc).map_err(&mut warn);
        let sampler = variable("OTEL_TRACES_SAMPLER");
        let ratio = ratio(sampler, variable("OTEL_TRACES_SAMPLER_ARG")).map_err(&mut warn);
        Some(Self {
            transport: transport.unwrap_or(Transport::Http),
            ratio: ratio.unwrap_or(1.0),
        })
    }
}

fn grpc_transport(endpoint: &Variable) -> Result<Transport, String> {
    match endpoint.value.split_once("://") {
        Some(("http", _)) => Ok(Transport::Grpc),
        Some(("https", _)) => Ok(Transport::GrpcOverTls),
        _ => Err(endpoint.must_be("an http:// or https:// URL")),
    }
}

fn transport(protocol: Option<Variable>, grpc: Transport) -> Result<Transport, String> {
    protocol.map_or(Ok(Transport::Http), |protocol| match &*protocol.value {
        "http/protobuf" => Ok(Transport::Http),
        "grpc" => Ok(grpc),
        _ => Err(protocol.must_be("http/protobuf or grpc")),
    })
}

fn ratio(sampler: Option<Variable>, argument: Option<Variable>) -> Result<f64, String> {
    let Some(sampler) = sampler else {
        return Ok(1.0);
    };
    match (sampler.value.trim_start_matches("parentbased_"), argument) {
        ("always_on", _) | ("traceidratio", None) => Ok(1.0),
        ("always_off", _) => Ok(0.0),
        ("traceidratio", Some(argument)) => {
            let ratio = argument.value.parse().ok();
            ratio
                .filter(|ratio| (0.0..=1.0).contains(ratio))
                .ok_or_else(|| argument.must_be("a number from 0 to 1"))
        }
        _ => Err(sampler.must_be("always_on, always_off or traceidratio")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const ENDPOINT: &str = "EXPORTER_OTLP_ENDPOINT=http://collector";

    /// Takes `NAME=value` without the prefix. The last of a name counts.
    fn parse(variables: &[&str]) -> (Option<Settings>, String) {
        let environment = |name: &str| {
            let prefix = format!("{}=", name.strip_prefix("OTEL_")?);
            let mut latest_first = variables.iter().rev();
            latest_first.find_map(|it| Some(it.strip_prefix(&prefix)?.to_owned()))
        };
        let mut warnings = String::new();
        (Settings::parse(environment, |it| warnings += &it), warnings)
    }

    #[test]
    fn tracing_is_off_without_an_endpoint_or_when_disabled() {
        assert_eq!(parse(&["TRACES_SAMPLER=unread"]), (None, String::new()));
        for off in [
            "EXPORTER_OTLP_ENDPOINT=",
            "SDK_DISABLED=TRUE",
            "TRACES_EXPORTER=none",
        ] {
            assert_eq!(parse(&[ENDPOINT, off]), (None, String::new()), "{off}");
        }
    }

    #[test]
    fn a_variable_for_traces_overrides_the_general_one() {
        let (settings, _) = parse(&[
            ENDPOINT,
            "EXPORTER_OTLP_TRACES_ENDPOINT=https://collector",
            "EXPORTER_OTLP_PROTOCOL=grpc",
            "TRACES_SAMPLER=parentbased_traceidratio",
            "TRACES_SAMPLER_ARG=0.25",
        ]);
        let (transport, ratio) = (Transport::GrpcOverTls, 0.25);
        assert_eq!(settings, Some(Settings { transport, ratio }));
    }

    #[test]
    fn a_value_that_cannot_be_used_is_named_in_a_warning_and_counts_as_unset() {
        let (defaults, _) = parse(&[ENDPOINT]);
        for (wrong, expected) in [
            ("EXPORTER_OTLP_ENDPOINT=collector:4318", &None),
            ("EXPORTER_OTLP_TRACES_PROTOCOL=http/json", &defaults),
            ("TRACES_SAMPLER=jaeger_remote", &defaults),
            ("TRACES_SAMPLER_ARG=1%", &defaults),
            ("TRACES_SAMPLER_ARG=10", &defaults),
        ] {
            let (settings, warning) = parse(&[ENDPOINT, "TRACES_SAMPLER=traceidratio", wrong]);
            let (name, _) = wrong.split_once('=').unwrap();
            assert!(warning.starts_with(&format!("OTEL_{name} is ignored")));
            assert_eq!(settings, *expected, "{wrong}");
        }
    }
}
