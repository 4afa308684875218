//! Minutes against values, as SVG. Labels keep their size while the plot stretches.

use std::fmt::Write;
use std::ops::Range;

use maud::{Markup, Render, html};
use tidemark_events::Minute;

const MOST_POINTS: usize = 720;
/// A spike is short if it takes no more than one minute in so many.
const SPIKE_ONE_IN: usize = 100;
const TICK_MINUTES: [i64; 14] = [
    5, 10, 15, 30, 60, 120, 240, 360, 720, 1440, 2880, 7200, 20_160, 86_400,
];

#[derive(Default)]
pub struct Chart {
    pub title: String,
    pub start: Minute,
    pub lines: Vec<Line>,
    /// Levels across the whole width.
    pub marks: Vec<(Key, f64)>,
    /// Shaded stretches, in minutes from the start.
    pub bands: Vec<(Key, Vec<Range<usize>>)>,
    /// Where a click leads, with the minute as `at`.
    pub link: Option<String>,
    /// A short spike runs off the top, so that the rest stays readable.
    pub clips_spikes: bool,
}

/// A label, and the class that colours it.
pub struct Key(pub String, pub &'static str);

pub struct Line {
    pub key: Key,
    pub values: Vec<Option<f64>>,
    pub is_filled: bool,
}

impl Line {
    pub fn new(
        label: &str,
        tone: &'static str,
        values: impl IntoIterator<Item = Option<f64>>,
    ) -> Self {
        Self {
            key: Key(label.into(), tone),
            values: values.into_iter().collect(),
            is_filled: tone == "load",
        }
    }

    /// Each unbroken stretch as steps. A point stands for the highest of its minutes.
    fn stretches(&self, top: f64) -> Vec<(usize, String)> {
        let width = self.values.len().div_ceil(MOST_POINTS).max(1);
        let draw = |stretch: Range<usize>| {
            let (mut steps, mut end) = (String::new(), stretch.start);
            for minutes in self.values[stretch.clone()].chunks(width) {
                let highest = minutes
                    .iter()
                    .flatten()
                    .copied()
                    .fold(0.0, f64::max)
                    .min(top);
                end += minutes.len();
                let _ = write!(steps, "V{:.0}H{end}", 1000.0 * (1.0 - highest / top));
            }
            (stretch.start, steps)
        };
        stretches(self.values.iter().map(Option::is_some))
            .into_iter()
            .map(draw)
            .collect()
    }
}

/// The stretches in which something is so.
pub fn stretches(minutes: impl IntoIterator<Item = bool>) -> Vec<Range<usize>> {
    let mut all: Vec<Range<usize>> = Vec::new();
    for (index, _) in minutes.into_iter().enumerate().filter(|(_, is_so)| *is_so) {
        match all.last_mut().filter(|last| last.end == index) {
            Some(last) => last.end += 1,
            None => all.push(index..index + 1),
        }
    }
    all
}

impl Chart {
    fn minutes(&self) -> usize {
        self.lines
            .iter()
            .map(|line| line.values.len())
            .max()
            .unwrap_or(0)
            .max(1)
    }

    fn values(&self) -> impl Iterator<Item = f64> {
        self.lines
            .iter()
            .flat_map(|line| line.values.iter().flatten().copied())
    }

    fn highest_shown(&self) -> f64 {
        let mut values: Vec<f64> = self.values().collect();
        values.sort_unstable_by(|one, other| other.total_cmp(one));
        let marks = self
            .marks
            .iter()
            .map(|(_, level)| *level)
            .fold(0.0, f64::max);
        let at = |rank: usize| values.get(rank).copied().unwrap_or(0.0).max(marks);
        let (highest, usual) = (at(0), at(values.len() / SPIKE_ONE_IN));
        if self.clips_spikes && usual > 0.0 && highest > 3.0 * usual {
            1.25 * usual
        } else {
            highest
        }
    }

    /// The minutes that run off the top.
    fn spikes(&self, top: f64) -> (Key, Vec<Range<usize>>) {
        let is_above = |minute: usize| {
            self.lines
                .iter()
                .any(|line| line.values.get(minute).copied().flatten() > Some(top))
        };
        let label = format!(
            "Above the chart, up to {}",
            short(self.values().fold(0.0, f64::max).round())
        );
        (
            Key(label, "size brief"),
            stretches((0..self.minutes()).map(is_above)),
        )
    }

    /// The distance between grid lines, and how many there are above zero.
    fn scale(&self) -> (f64, u32) {
        let highest = self.highest_shown();
        let highest = if highest > 0.0 { highest } else { 4.0 };
        let power = 10_f64.powf((highest / 5.0).log10().floor());
        let step = [1.0, 2.0, 5.0, 10.0]
            .map(|it| it * power)
            .into_iter()
            .find(|step| highest / step <= 5.0)
            .unwrap_or(highest);
        (step, (highest / step).ceil() as u32)
    }

    fn ticks(&self) -> impl Iterator<Item = (usize, String)> {
        let minutes = self.minutes();
        let step = TICK_MINUTES
            .into_iter()
            .find(|step| minutes as i64 / step <= 8)
            .unwrap_or(262_080);
        let due = (0..minutes)
            .map(|index| (index, self.start + index as u32))
            .filter(move |(_, it)| it.0 % step == 0);
        due.map(|(index, it)| {
            (
                index,
                it.start()
                    .utc()
                    .format(if it.0 % 1440 == 0 { "%-d %b" } else { "%H:%M" })
                    .to_string(),
            )
        })
    }
}

fn short(value: f64) -> String {
    let (value, unit) = [(1e9, "G"), (1e6, "M"), (1e3, "k")]
        .into_iter()
        .find(|it| value >= it.0)
        .map_or((value, ""), |it| (value / it.0, it.1));
    format!("{}{unit}", (value * 1e4).round() / 1e4)
}

impl Render for Chart {
    fn render(&self) -> Markup {
        let (minutes, (step, steps)) = (self.minutes(), self.scale());
        let top = step * f64::from(steps);
        let x = |index: usize| format!("{:.3}%", 100.0 * index as f64 / minutes as f64);
        let y = |value: f64| format!("{:.2}%", 100.0 * (1.0 - value / top));
        let spikes = self.spikes(top * 1.0001);
        let bands = || {
            self.bands
                .iter()
                .chain([&spikes])
                .filter(|(_, stretches)| !stretches.is_empty())
        };
        html! {
            figure {
                figcaption {
                    h3 { (self.title) }
                    @for Key(label, tone) in self.lines.iter().map(|it| &it.key).chain(self.marks.iter().map(|it| &it.0)) {
                        span.key.(tone) { (label) }
                    }
                    @for (Key(label, tone), _) in bands() { span.key.band.(tone) { (label) } }
                }
                div.plot {
                    svg role="img" aria-label=(self.title) data-link=[&self.link] data-start=(self.start.0) data-minutes=(minutes) {
                        @for level in (0..=steps).map(|index| step * f64::from(index)) {
                            line.grid x1="0" x2="100%" y1=(y(level)) y2=(y(level)) {}
                            text x="-6" y=(y(level)) dy="4" text-anchor="end" { (short(level)) }
                        }
                        @for (number, (index, label)) in self.ticks().enumerate() {
                            text.minor[number % 2 == 1] x=(x(index)) y="100%" dy="17" text-anchor="middle" { (label) }
                        }
                        @for (Key(_, tone), stretches) in bands() {
                            @for stretch in stretches { rect.band.(tone) x=(x(stretch.start)) width=(x(stretch.len())) height="100%" {} }
                        }
                        @if self.lines.iter().all(|line| line.values.iter().all(Option::is_none)) {
                            text x="50%" y="40%" text-anchor="middle" { "Nothing was read in this period" }
                        }
                        svg viewBox={ "0 0 " (minutes) " 1000" } preserveAspectRatio="none" overflow="visible" {
                            @for line in &self.lines {
                                @for (first, steps) in line.stretches(top) {
                                    @if line.is_filled { path.area.(line.key.1) d={ "M" (first) " 1000" (steps) "V1000z" } {} }
                                    path.line.(line.key.1) d={ "M" (first) " " (steps.trim_start_matches('V')) } {}
                                }
                            }
                        }
                        @for (Key(_, tone), level) in &self.marks { line.mark.(tone) x1="0" x2="100%" y1=(y(*level)) y2=(y(*level)) {} }
                    }
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_missing_minute_breaks_the_line() {
        let line = Line::new("cpu", "load", [Some(1.0), Some(2.0), None, Some(4.0)]);
        assert_eq!(
            line.stretches(4.0),
            [(0, "V750H1V500H2".into()), (3, "V0H4".into())]
        );
    }

    #[test]
    fn in_two_weeks_a_short_gap_stays_a_gap_and_a_short_spike_runs_off_the_top() {
        let mut values = vec![Some(40.0); 20_160];
        values[100..103].fill(None);
        values[5000..5020].fill(Some(9000.0));
        let chart = Chart {
            lines: vec![Line::new("requests", "load", values)],
            marks: vec![(Key("Adds above".into(), "bad"), 75.0)],
            clips_spikes: true,
            ..Chart::default()
        };
        let starts: Vec<usize> = chart.lines[0]
            .stretches(100.0)
            .iter()
            .map(|it| it.0)
            .collect();
        assert_eq!((starts, chart.scale()), (vec![0, 103], (20.0, 5)));
        assert!(chart.render().0.contains("Above the chart, up to 9k"));
    }
}
