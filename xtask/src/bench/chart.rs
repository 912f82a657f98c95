//! Draws columns of ratios as bar charts, side by side, in SVG.

use super::table::Series;

const LABELS: f64 = 120.0;
const PANEL: f64 = 210.0;
const LONGEST_BAR: f64 = 150.0;
const TOP: f64 = 52.0;
const ROW: f64 = 20.0;

pub fn draw(all: &[Series]) -> String {
    let rows = all.first().map_or(&[][..], |series| &series.values);
    let (width, bottom) = (LABELS + PANEL * all.len() as f64, TOP + ROW * rows.len() as f64);
    let height = bottom + 20.0;
    let mut lines = vec![
        format!(
            r#"<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" font-family="sans-serif" font-size="12">"#
        ),
        format!(r#"<rect width="{width}" height="{height}" fill="white"/>"#),
    ];
    let text = |x: f64, y: f64, anchor: &str, words: &str| {
        format!(r#"<text x="{x:.0}" y="{y:.0}" text-anchor="{anchor}">{words}</text>"#)
    };
    for (row, (name, _)) in rows.iter().enumerate() {
        lines.push(text(LABELS - 10.0, TOP + ROW * row as f64 + 12.0, "end", name));
    }
    for (panel, series) in all.iter().enumerate() {
        let left = LABELS + PANEL * panel as f64;
        let scale = LONGEST_BAR / series.values.iter().map(|(_, value)| *value).fold(1.0, f64::max);
        for (line, words) in series.title.lines().enumerate() {
            lines.push(text(left, 18.0 + 16.0 * line as f64, "start", words));
        }
        let one = left + scale;
        lines.push(format!(r#"<path d="M{one:.1} {} V{bottom}" stroke="silver"/>"#, TOP - 6.0));
        lines.push(text(one, bottom + 14.0, "middle", "1"));
        for (row, (_, value)) in series.values.iter().enumerate() {
            let (top, length) = (TOP + ROW * row as f64, value * scale);
            let colour = if row + 1 == series.values.len() { "darkorange" } else { "steelblue" };
            lines.push(format!(
                r#"<rect x="{left}" y="{top}" width="{length:.1}" height="15" fill="{colour}"/>"#
            ));
            lines.push(text(left + length + 4.0, top + 12.0, "start", &format!("{value:.2}")));
        }
    }
    lines.push("</svg>\n".into());
    lines.join("\n")
}
