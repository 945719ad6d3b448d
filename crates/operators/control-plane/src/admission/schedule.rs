//! The schedules that a CronJob accepts. Cron libraries accept more, such as `L` and a seventh day.

const MONTHS: &str = "jan feb mar apr may jun jul aug sep oct nov dec";
const DAYS: &str = "sun mon tue wed thu fri sat";
const SHORTHANDS: &str = "@yearly @annually @monthly @weekly @daily @midnight @hourly";

/// Each field's title, its lowest and highest value, and the names of its values.
const FIELDS: [(&str, usize, usize, &str); 5] = [
    ("minute", 0, 59, ""),
    ("hour", 0, 23, ""),
    ("day of the month", 1, 31, ""),
    ("month", 1, 12, MONTHS),
    ("day of the week", 0, 6, DAYS),
];

pub(super) fn check(schedule: &str) -> Result<(), String> {
    let words: Vec<_> = schedule.split_whitespace().collect();
    match words[..] {
        [word] if SHORTHANDS.split(' ').any(|known| known == word) => return Ok(()),
        ["@every", period] if humantime::parse_duration(period).is_ok() => return Ok(()),
        [_, _, _, _, _] => {}
        _ => return Err("it must have five fields".into()),
    }
    for (word, (title, lowest, highest, names)) in words.into_iter().zip(FIELDS) {
        let value = |text: &str| {
            let mut names = names.split_whitespace();
            let by_name = names.position(|name| name.eq_ignore_ascii_case(text));
            let number = by_name.map(|index| lowest + index).or(text.parse().ok());
            number.filter(|number| (lowest..=highest).contains(number))
        };
        let is_valid = |item: &str| {
            let (range, step) = item.split_once('/').unwrap_or((item, "1"));
            let (first, last) = range.split_once('-').unwrap_or((range, range));
            let is_range = matches!(range, "*" | "?")
                || value(first)
                    .zip(value(last))
                    .is_some_and(|(first, last)| first <= last);
            is_range && step.parse::<u32>().is_ok_and(|step| step > 0)
        };
        if !word.split(',').all(is_valid) {
            return Err(format!("{word:?} is not a valid {title}"));
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_schedule_is_what_a_cron_job_takes() {
        for good in [
            "0 0 * * *",
            " */15  0-6/2,23 ? JAN-jun sun ",
            "@daily",
            "@every 1h30m",
        ] {
            assert_eq!(check(good), Ok(()), "{good}");
        }
        for bad in [
            "",
            "@reboot",
            "0 0 * *",
            "0 0 0 * * *",
            "60 0 * * *",
            "0 0 0 * *",
            "0 0 L * *",
            "0 0 * * 7",
            "0 5-1 * * *",
            "*/0 * * * *",
        ] {
            assert!(check(bad).is_err(), "{bad}");
        }
    }
}
