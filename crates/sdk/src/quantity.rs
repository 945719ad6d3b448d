//! Resource quantities, such as `500m` and `1Gi`.

const BINARY: [&str; 6] = ["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];
const DECIMAL: [&str; 10] = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"];
const BILLION: i128 = 1_000_000_000;

/// The quantity in billionths, which is Kubernetes' precision.
pub fn parse(text: &str) -> Option<i128> {
    let (negative, text) = match text.strip_prefix('-') {
        Some(rest) => (true, rest),
        None => (false, text.strip_prefix('+').unwrap_or(text)),
    };
    let end = text.find(|c: char| !c.is_ascii_digit() && c != '.');
    let (number, suffix) = text.split_at(end.unwrap_or(text.len()));
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    let digits: u128 = format!("{whole}{fraction}").parse().ok()?;
    let (power_of_two, power_of_ten) = scale(suffix)?;
    let exponent = i32::from(power_of_ten) + 9 - i32::try_from(fraction.len()).ok()?;
    let shift = 10_u128.checked_pow(exponent.unsigned_abs())?;
    let scaled = digits.checked_mul(1 << power_of_two)?;
    let nanos = if exponent < 0 {
        scaled.div_ceil(shift)
    } else {
        scaled.checked_mul(shift)?
    };
    let nanos = i128::try_from(nanos).ok()?;
    Some(if negative { -nanos } else { nanos })
}

/// The quantity as Kubernetes writes it: a whole number before the largest suffix of the same family.
pub fn canonical(text: &str) -> Option<String> {
    let nanos = parse(text)?;
    if nanos == 0 {
        return Some("0".into());
    }
    let reduce = |mut number: i128, base, most| {
        let mut steps = 0;
        while number % base == 0 && steps < most {
            (number, steps) = (number / base, steps + 1);
        }
        (number, steps)
    };
    if text.ends_with('i') && nanos % BILLION == 0 && nanos.abs() >= 1024 * BILLION {
        let (number, steps) = reduce(nanos / BILLION, 1024, BINARY.len());
        return Some(format!(
            "{number}{}",
            steps.checked_sub(1).map_or("", |i| BINARY[i])
        ));
    }
    let (number, steps) = reduce(nanos, 1000, DECIMAL.len() - 1);
    let has_exponent = text.trim_end_matches(['E', 'i']).contains(['e', 'E']);
    Some(match 3 * i32::try_from(steps).ok()? - 9 {
        exponent if has_exponent && exponent != 0 => format!("{number}e{exponent}"),
        _ => format!("{number}{}", DECIMAL[steps]),
    })
}

fn scale(suffix: &str) -> Option<(u32, i8)> {
    let binary = (1..).zip(BINARY).map(|(step, name)| (name, (10 * step, 0)));
    let decimal = (-3..)
        .zip(DECIMAL)
        .map(|(step, name)| (name, (0, 3 * step)));
    match binary.chain(decimal).find(|(name, _)| *name == suffix) {
        Some((_, scale)) => Some(scale),
        None => Some((0, suffix.strip_prefix(['e', 'E'])?.parse().ok()?)),
    }
}

#[cfg(test)]
mod tests {
    use super::{canonical, parse};

    #[test]
    fn a_quantity_is_written_as_kubernetes_writes_it() {
        for (given, written) in [
            ("0.5", "500m"),
            ("2", "2"),
            ("2000", "2k"),
            ("1.5Gi", "1536Mi"),
            ("1024Mi", "1Gi"),
            ("0.5Ki", "512"),
            ("1e-7", "100e-9"),
            ("1e3", "1e3"),
            ("1E", "1E"),
            ("0.0", "0"),
        ] {
            assert_eq!(canonical(given).unwrap(), written, "{given}");
        }
    }

    #[test]
    fn spellings_of_one_value_are_equal() {
        assert_eq!(parse("1.5"), Some(1_500_000_000));
        assert_eq!(parse("-1m"), Some(-1_000_000));
        for (a, b) in [
            ("0.5", "500m"),
            ("1Gi", "1024Mi"),
            ("1e3", "1k"),
            (".5Ki", "+512"),
            ("1E", "1e18"),
        ] {
            assert_eq!(parse(a).unwrap(), parse(b).unwrap(), "{a} and {b}");
        }
        assert_ne!(parse("1G"), parse("1Gi"));
    }

    #[test]
    fn other_text_is_no_quantity() {
        for bad in [
            "", ".", "Gi", "1GB", "1.2.3", "1 Gi", "--1", "1e99", "1e999",
        ] {
            assert_eq!(parse(bad), None, "{bad}");
        }
    }
}
