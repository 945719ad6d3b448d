//! Go's layouts for times, which spell out one reference time: `2006-01-02T15:04:05Z07:00`.

use k8s_openapi::jiff::Zoned;
use k8s_openapi::jiff::civil::Date;
use k8s_openapi::jiff::fmt::strtime;
use k8s_openapi::jiff::tz::TimeZone;

use super::error::Result;

/// Each element with its `strftime` directive, longer ones before those that they start with.
const ELEMENTS: [(&str, &str); 33] = [
    ("January", "%B"),
    ("Jan", "%b"),
    ("Monday", "%A"),
    ("Mon", "%a"),
    ("MST", "%Z"),
    ("2006", "%Y"),
    ("_2006", "_%Y"),
    ("002", "%j"),
    ("__2", "%_j"),
    ("_2", "%e"),
    ("01", "%m"),
    ("02", "%d"),
    ("03", "%I"),
    ("04", "%M"),
    ("05", "%S"),
    ("06", "%y"),
    ("15", "%H"),
    ("1", "%-m"),
    ("2", "%-d"),
    ("3", "%-I"),
    ("4", "%-M"),
    ("5", "%-S"),
    ("PM", "%p"),
    ("pm", "%P"),
    ("-07:00:00", "%::z"),
    ("-07:00", "%:z"),
    ("-0700", "%z"),
    ("-07", "%:::z"),
    ("Z07:00:00", "%::z"),
    ("Z07:00", "%:z"),
    ("Z0700", "%z"),
    ("Z07", "%:::z"),
    ("%", "%%"),
];

#[derive(Clone, Copy)]
struct Use {
    /// The time is in UTC, which some elements write as `Z`.
    in_utc: bool,
    parsing: bool,
}

fn directives(mut layout: &str, Use { in_utc, parsing }: Use) -> String {
    let mut format = String::new();
    while let Some(first) = layout.chars().next() {
        let element = ELEMENTS
            .into_iter()
            .find(|(element, _)| layout.starts_with(element));
        let (length, directive) = match (fraction(layout), element) {
            // The seconds before it accept any fraction.
            (Some(digits), _) if parsing => (1 + digits.len(), String::new()),
            (Some(digits), _) if digits.starts_with('9') => (1 + digits.len(), "%.f".into()),
            (Some(digits), _) => (1 + digits.len(), format!("{first}%{}f", digits.len())),
            (_, Some((element, directive))) => (
                element.len(),
                match element {
                    "05" | "5" if parsing => "%S%.f",
                    "MST" if parsing => {
                        if in_utc {
                            "UTC"
                        } else {
                            "GMT"
                        }
                    }
                    _ if in_utc && first == 'Z' => "Z",
                    _ => directive,
                }
                .into(),
            ),
            _ => (first.len_utf8(), first.into()),
        };
        format.push_str(&directive);
        layout = &layout[length..];
    }
    format
}

/// The zeros or nines of a fraction of a second at the start of `layout`.
fn fraction(layout: &str) -> Option<&str> {
    let rest = layout.strip_prefix(['.', ','])?;
    let digits = &rest[..rest
        .find(|c: char| !c.is_ascii_digit())
        .unwrap_or(rest.len())];
    let is_uniform = ['0', '9']
        .iter()
        .any(|digit| digits.chars().all(|c| c == *digit));
    (is_uniform && (1..=9).contains(&digits.len())).then_some(digits)
}

pub fn format_time(layout: &str, time: &Zoned) -> Result<String> {
    let format = directives(
        layout,
        Use {
            in_utc: time.offset().is_zero(),
            parsing: false,
        },
    );
    strtime::format(format, time).map_err(|_| "the time does not fit the layout".into())
}

/// What the layout leaves out is the start of year 0, in UTC.
pub fn parse_time(layout: &str, text: &str) -> Option<Zoned> {
    let parts = [true, false].into_iter().find_map(|in_utc| {
        strtime::parse(
            directives(
                layout,
                Use {
                    in_utc,
                    parsing: true,
                },
            ),
            text,
        )
        .ok()
    })?;
    let date = parts.to_date().or_else(|_| {
        Date::new(
            parts.year().unwrap_or(0),
            parts.month().unwrap_or(1),
            parts.day().unwrap_or(1),
        )
    });
    let zone = parts.offset().map_or(TimeZone::UTC, TimeZone::fixed);
    date.ok()?
        .to_datetime(parts.to_time().ok()?)
        .to_zoned(zone)
        .ok()
}
