//! Memory against the number of operators, as SVG.

use std::collections::BTreeMap;

use crate::{fleet::System, report::Curve};

const LEFT: f64 = 64.0;
const RIGHT: f64 = 500.0;
const TOP: f64 = 48.0;
const BOTTOM: f64 = 330.0;
const GRID_LINES: u8 = 6;

pub fn draw(curves: &BTreeMap<System, Curve>) -> String {
    let points = || curves.values().flatten();
    let operators = points().map(|(count, _)| *count).max().unwrap_or(1);
    let highest = points().map(|(_, mb)| *mb).fold(1.0, f64::max);
    let step = (highest / f64::from(GRID_LINES) / 50.0).ceil() * 50.0;
    let x = |count: usize| LEFT + (RIGHT - LEFT) * count as f64 / operators as f64;
    let y = |mb: f64| BOTTOM - (BOTTOM - TOP) * mb / (step * f64::from(GRID_LINES));

    let mut svg = vec![
        r#"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 720 380" font-family="sans-serif" font-size="13">"#.into(),
        r#"<rect width="720" height="380" fill="white"/>"#.into(),
        text(LEFT, 26.0, "start", "Peak memory of the whole system, in MB"),
        text(f64::midpoint(LEFT, RIGHT), BOTTOM + 38.0, "middle", "Operators"),
    ];
    for mb in (0..=GRID_LINES).map(|line| f64::from(line) * step) {
        let at = y(mb);
        svg.push(format!(
            r#"<path d="M{LEFT} {at:.1}H{RIGHT}" stroke="gainsboro"/>"#
        ));
        svg.push(text(LEFT - 8.0, at + 4.0, "end", &mb.to_string()));
    }
    for count in (0..=operators).step_by(operators.div_ceil(10)) {
        svg.push(text(x(count), BOTTOM + 18.0, "middle", &count.to_string()));
    }
    for (system, curve) in curves {
        let Some((_, last)) = curve.last_key_value() else {
            continue;
        };
        let colour = match system {
            System::Knockon => "#0072b2",
            System::ControllerRuntime => "#d55e00",
            System::KnockonGo => "#7b4ea3",
            System::KubeRs => "#00875f",
        };
        svg.push(format!(r#"<g fill="{colour}">"#));
        let mut line = Vec::new();
        for (x, y) in curve.iter().map(|(count, mb)| (x(*count), y(*mb))) {
            svg.push(format!(r#"<circle cx="{x:.1}" cy="{y:.1}" r="4"/>"#));
            line.push(format!("{x:.1},{y:.1}"));
        }
        svg.push(format!(
            r#"<polyline points="{}" fill="none" stroke="{colour}" stroke-width="2"/>"#,
            line.join(" ")
        ));
        let label = format!("{system}: {last:.0}");
        svg.push(text(RIGHT + 12.0, y(*last) + 4.0, "start", &label));
        svg.push("</g>".into());
    }
    svg.join("\n") + "\n</svg>\n"
}

fn text(x: f64, y: f64, anchor: &str, text: &str) -> String {
    format!(r#"<text x="{x:.1}" y="{y:.1}" text-anchor="{anchor}">{text}</text>"#)
}
