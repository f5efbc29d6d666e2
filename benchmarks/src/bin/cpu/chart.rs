//! Draws each peer's speed as a multiple of ISPC's.

use std::fmt::Write;

use anyhow::{Context, Result};
use benchmarks::workloads::Workload;

use crate::Peer;
use crate::results::Results;

const BASE: Peer = Peer::Ispc;
const WIDTH: f64 = 900.0;
const MARGIN: f64 = 20.0;
/// The top of the highest bar, and the foot of all.
const TOP: f64 = 110.0;
const FOOT: f64 = 340.0;

pub fn draw(results: &Results, setting: &str) -> Result<String> {
    let bars = |speed: &dyn Fn((Peer, Peer)) -> Option<f64>| {
        let speeds = results.peers.iter().map(|&peer| speed((peer, BASE)));
        speeds
            .collect::<Option<Vec<_>>>()
            .context("the chart needs the peer `ispc`, and a workload other than `blur_naive`")
    };
    let mut groups = Vec::new();
    for &(workload, _) in results
        .rows
        .iter()
        .filter(|row| row.0 != Workload::BlurNaive)
    {
        groups.push((
            workload.name(),
            bars(&|pair| results.speed(workload, pair))?,
        ));
    }
    groups.push((
        "geometric mean".into(),
        bars(&|pair| results.mean_speed(pair))?,
    ));
    let unit = (FOOT - TOP)
        / groups
            .iter()
            .flat_map(|group| &group.1)
            .fold(1.0, |most, &speed| speed.max(most));
    let group_width = (WIDTH - 2.0 * MARGIN) / groups.len() as f64;
    let bar_width = group_width / (results.peers.len() + 1) as f64;

    let mut svg = format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} 375" font-family="sans-serif" font-size="13" fill="#24292f">
<rect width="100%" height="100%" fill="#fff"/>
<text x="{MARGIN}" y="28" font-size="17" font-weight="bold">Speed as a multiple of ISPC's (higher is better)</text>
<text x="{MARGIN}" y="48" fill="#57606a">{setting}</text>
<path d="M{MARGIN} {:.1}H{}" stroke="#8c959f" stroke-dasharray="3"/>
"##,
        FOOT - unit,
        WIDTH - MARGIN
    );
    for (place, &peer) in results.peers.iter().enumerate() {
        let (x, (label, colour)) = (MARGIN + 138.0 * place as f64, style(peer));
        writeln!(
            svg,
            r#"<rect x="{x}" y="64" width="12" height="12" fill="{colour}"/><text x="{}" y="75">{label}</text>"#,
            x + 17.0
        )?;
    }
    for (index, (name, speeds)) in groups.iter().enumerate() {
        let left = MARGIN + group_width * index as f64;
        writeln!(
            svg,
            r#"<text x="{:.1}" y="{}" text-anchor="middle">{name}</text>"#,
            left + group_width / 2.0,
            FOOT + 20.0
        )?;
        for (place, (speed, &peer)) in speeds.iter().zip(&results.peers).enumerate() {
            let (x, height) = (left + bar_width * (place as f64 + 0.5), speed * unit);
            let (middle, top, colour) = (x + bar_width / 2.0, FOOT - height, style(peer).1);
            writeln!(
                svg,
                r#"<rect x="{x:.1}" y="{top:.1}" width="{:.1}" height="{height:.1}" fill="{colour}"/>"#,
                bar_width - 1.0
            )?;
            writeln!(
                svg,
                r#"<text x="{middle:.1}" y="{:.1}" font-size="10" text-anchor="middle">{speed:.1}</text>"#,
                top - 3.0
            )?;
        }
    }
    Ok(svg + "</svg>\n")
}

fn style(peer: Peer) -> (&'static str, &'static str) {
    match peer {
        Peer::RayonNative => ("rayon, native", "#c4c9cf"),
        Peer::IspcNofma => ("ISPC, no FMA", "#9dc3e6"),
        Peer::Outrigger => ("Outrigger", "#f5a25d"),
        Peer::Ispc => ("ISPC", "#3b7dbf"),
        Peer::Halide => ("Halide, by hand", "#6aa87a"),
        Peer::OutriggerFast => ("Outrigger, fast_math", "#d9541e"),
    }
}
