//! Sentences that the command line shares, as a page says them: with the page's own controls in place of
//! commands, and with a zone on every time.

use maud::{Markup, Render, html};
use tidemark_events::{Minute, TypedDate};

use super::labels::explain_link;

/// A command, and what takes its place.
struct Control {
    verb: &'static str,
    /// The command's last word, where that tells two controls apart.
    ending: &'static str,
    /// In place of "run `...`", and of the command alone.
    action: &'static str,
    name: &'static str,
    path: &'static str,
}

const fn control(
    verb: &'static str,
    ending: &'static str,
    action: &'static str,
    name: &'static str,
    path: &'static str,
) -> Control {
    Control {
        verb,
        ending,
        action,
        name,
        path,
    }
}

const CONTROLS: [Control; 10] = [
    control(
        "set",
        "mode=live",
        "set the mode to live",
        "the mode",
        "settings#mode",
    ),
    control(
        "set",
        "--reset",
        "press Return to the file",
        "Return to the file",
        "settings#reset",
    ),
    control(
        "set",
        "--refresh-preset",
        "press Take the new preset",
        "Take the new preset",
        "settings#refresh-preset",
    ),
    control("set", "", "use Settings", "Settings", "settings"),
    control(
        "freeze",
        "--end",
        "end the freeze",
        "End the freeze",
        "orders#freeze",
    ),
    control(
        "replace",
        "--end",
        "stop replacing them",
        "Stop",
        "orders#replace",
    ),
    control("replace", "", "use Replace", "Replace", "orders#replace"),
    control("scale", "", "use Scale", "Scale", "orders#scale"),
    control("adopt", "", "press Adopt", "Adopt", "orders#adopt"),
    control("retire", "", "use Retire", "Retire", "orders#retire"),
];

pub struct Prose<'a> {
    text: &'a str,
    /// Empty on a group's own tabs, where links are relative.
    group: &'a str,
    /// Minutes up to this one are links to their explanation.
    linked_until: Option<Minute>,
}

pub fn prose<'a>(text: &'a str, group: &'a str) -> Prose<'a> {
    Prose {
        text,
        group,
        linked_until: None,
    }
}

impl Prose<'_> {
    pub fn with_minutes_linked(self, until: Minute) -> Self {
        Self {
            linked_until: Some(until),
            ..self
        }
    }

    fn link(&self, control: &Control) -> String {
        match self.group {
            "" => control.path.into(),
            group => format!("/groups/{group}/{}", control.path),
        }
    }

    fn plain(&self, text: &str) -> Markup {
        let Some((start, end)) = first_time(text) else {
            return html! { (text) };
        };
        let (time, rest) = (&text[start..end], &text[end..]);
        let minute = TypedDate::parse(time).map(|it| it.or_utc().minute());
        html! {
            (&text[..start])
            @match minute.filter(|it| Some(*it) <= self.linked_until) {
                Some(minute) => a href=(explain_link(self.group, minute)) { (time) " UTC" },
                None => { (time) " UTC" },
            }
            (self.plain(rest.strip_prefix(" UTC").unwrap_or(rest)))
        }
    }
}

impl Render for Prose<'_> {
    fn render(&self) -> Markup {
        let parts: Vec<&str> = self.text.split('`').collect();
        html! { @for pair in parts.chunks(2) {
            @match (pair.get(1), pair.get(1).and_then(|it| control_for(it))) {
                (_, Some(control)) => {
                    @let before_the_verb = pair[0].strip_suffix("run ");
                    (self.plain(before_the_verb.unwrap_or(pair[0])))
                    a href=(self.link(control)) { (if before_the_verb.is_some() { control.action } else { control.name }) }
                },
                (Some(code), None) => { (self.plain(pair[0])) code { (code) } },
                (None, None) => (self.plain(pair[0])),
            }
        } }
    }
}

fn control_for(command: &str) -> Option<&'static Control> {
    let verb = command.strip_prefix("tidemark ")?.split(' ').next()?;
    CONTROLS
        .iter()
        .find(|it| it.verb == verb && command.ends_with(it.ending))
}

/// Where the first `18:00` or `2027-03-01 18:00` stands as a word of its own.
fn first_time(text: &str) -> Option<(usize, usize)> {
    let bytes = text.as_bytes();
    let fits = |start: usize, shape: &[u8]| {
        let part = bytes.get(start..start + shape.len());
        part.is_some_and(|it| {
            it.iter().zip(shape).all(|(byte, shape)| {
                if *shape == b'0' {
                    byte.is_ascii_digit()
                } else {
                    byte == shape
                }
            })
        })
    };
    let starts_a_word = |start: &usize| *start == 0 || b" (".contains(&bytes[start - 1]);
    for start in (0..bytes.len()).filter(starts_a_word) {
        for shape in [&b"0000-00-00 00:00"[..], b"00:00"] {
            let end = start + shape.len();
            let goes_on = fits(end, b"0")
                || fits(end, b":0")
                || bytes.get(end).is_some_and(u8::is_ascii_alphabetic);
            if fits(start, shape) && !goes_on {
                return Some((start, end));
            }
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_becomes_its_control_and_one_for_the_host_stays() {
        let page = prose(
            "frozen; run `tidemark freeze web --end` first, or `tidemark check` <b>",
            "web",
        )
        .render()
        .0;
        assert_eq!(
            page,
            "frozen; <a href=\"/groups/web/orders#freeze\">end the freeze</a> first, or <code>tidemark check</code> &lt;b&gt;"
        );
    }

    #[test]
    fn every_time_gets_its_zone_once_and_nothing_else_does() {
        let page = prose("until 2027-03-01 18:00 UTC (frees at 18:05): é 10.0.0.10:80, 18:00:07, 2027-03-01T18:00Z", "web").render().0;
        assert_eq!(
            page,
            "until 2027-03-01 18:00 UTC (frees at 18:05 UTC): é 10.0.0.10:80, 18:00:07, 2027-03-01T18:00Z"
        );
    }
}
