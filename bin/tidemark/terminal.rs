//! Whatever is printed stays text, whoever wrote it. Tidemark's own styles travel as Unicode
//! noncharacters, and become escape sequences only after all control characters are made harmless.

use std::fmt::{Display, Write};

#[derive(Clone, Copy)]
pub enum Style {
    Bold,
    Dim,
    Green,
    Yellow,
    BoldRed,
    BoldCyan,
}

/// The stand-in and the escape sequence of each style, in order.
const STYLES: [(char, &str); 6] = [
    ('\u{fdd1}', "\x1b[1m"),
    ('\u{fdd2}', "\x1b[2m"),
    ('\u{fdd3}', "\x1b[32m"),
    ('\u{fdd4}', "\x1b[33m"),
    ('\u{fdd5}', "\x1b[31;1m"),
    ('\u{fdd6}', "\x1b[36;1m"),
];
const RESET: (char, &str) = ('\u{fdd0}', "\x1b[0m");

impl Style {
    pub fn of(self, text: impl Display) -> String {
        match console::colors_enabled() {
            true => format!("{}{text}{}", STYLES[self as usize].0, RESET.0),
            false => text.to_string(),
        }
    }
}

/// A control character is written as JSON would escape it, so JSON stays valid too.
pub fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for letter in text.chars() {
        let is_layout = matches!(letter, '\n' | '\t');
        let turns_the_text = matches!(letter, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        if (letter.is_control() && !is_layout) || turns_the_text {
            let _ = write!(shown, "\\u{:04x}", u32::from(letter));
        } else if let Some(escape) = style_of(letter) {
            shown.push_str(escape);
        } else {
            shown.push(letter);
        }
    }
    shown
}

fn style_of(letter: char) -> Option<&'static str> {
    if letter < RESET.0 || !console::colors_enabled() {
        return None;
    }
    let mut all = STYLES.into_iter().chain([RESET]);
    Some(all.find(|(stand_in, _)| *stand_in == letter)?.1)
}

/// Standard error, for the daemon's own messages.
pub struct Messages;

impl std::io::Write for Messages {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        let text = printable(&String::from_utf8_lossy(bytes));
        std::io::stderr().write_all(text.as_bytes())?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> std::io::Result<()> {
        std::io::stderr().flush()
    }
}
