//! Output for people: colours, progress, and keeping an agent's text from acting on the terminal.

use std::fmt::Display;
use std::io::{BufWriter, IsTerminal, StdoutLock};

use anstream::AutoStream;
use anstyle::{AnsiColor, Style};
use callgate::{Action, Finding};
use indicatif::{ProgressBar, ProgressStyle};

pub const GOOD: Style = AnsiColor::Green.on_default().bold();
pub const DOUBT: Style = AnsiColor::Yellow.on_default().bold();
pub const BAD: Style = AnsiColor::Red.on_default().bold();
pub const STRONG: Style = Style::new().bold();
pub const FAINT: Style = Style::new().dimmed();

pub type Out = BufWriter<AutoStream<StdoutLock<'static>>>;

/// Standard output, which drops colours where it is no terminal.
pub fn stdout() -> Out {
    BufWriter::new(anstream::stdout().lock())
}

pub fn paint(style: Style, text: impl Display) -> String {
    format!("{style}{text}{style:#}")
}

/// An action in its colour, padded to one width.
pub fn action(action: Action) -> String {
    let style = match action {
        Action::Allow => GOOD,
        Action::Ask => DOUBT,
        Action::Deny => BAD,
    };
    paint(style, format_args!("{action:5}"))
}

/// A finding with its reason and the way forward, on indented lines.
pub fn finding(finding: &Finding) -> String {
    let mut text = format!(
        "  {} {}  {}\n",
        action(finding.action),
        paint(STRONG, one_line(&finding.rule)),
        one_line(&finding.target)
    );
    for (label, words) in
        [("why:", &finding.reason), ("try:", &finding.remedy)].into_iter().filter(|(_, words)| !words.is_empty())
    {
        text += &format!("        {} {}\n", paint(FAINT, label), one_line(words));
    }
    text
}

/// Text with its control and direction characters spelled out, so that it can neither move the cursor nor hide
/// part of itself.
pub fn plain(text: &str) -> String {
    let acts = |c: char| {
        (c.is_control() && c != '\n' && c != '\t')
            || matches!(c, '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    text.chars()
        .flat_map(|c| acts(c).then(|| c.escape_default()).into_iter().flatten().chain((!acts(c)).then_some(c)))
        .collect()
}

pub fn one_line(text: &str) -> String {
    plain(text).replace('\n', " ⏎ ").replace('\t', " ")
}

/// Text on one line of at most `width` characters.
pub fn clipped(text: &str, width: usize) -> String {
    let line = one_line(&text[..text.floor_char_boundary(width * 4 + 4)]);
    match line.char_indices().nth(width) {
        Some(_) => line.chars().take(width.saturating_sub(1)).chain(['…']).collect(),
        None => line,
    }
}

pub fn width() -> usize {
    let size = std::io::stdout().is_terminal().then(|| console::Term::stdout().size_checked()).flatten();
    size.map_or(160, |(_, columns)| columns.into())
}

/// A bar over bytes on standard error, hidden where that is no terminal.
pub fn progress(total: u64) -> ProgressBar {
    let style = ProgressStyle::with_template("{bar:40} {bytes}/{total_bytes} {eta}");
    ProgressBar::new(total).with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()))
}

/// A count with its noun, such as `1 record` or `2 records`.
pub fn counted(count: impl Into<u64>, noun: &str) -> String {
    match count.into() {
        1 => format!("1 {noun}"),
        count => format!("{count} {noun}s"),
    }
}

/// A call's arguments in short: the one that matters for the hosts' tools, or else all of them.
pub fn call(arguments: &serde_json::Value) -> String {
    let main = ["command", "file_path", "url"].iter().find_map(|key| arguments[key].as_str());
    main.map_or_else(|| arguments.to_string(), str::to_owned)
}

/// A time of day in the user's zone.
pub fn time(time: jiff::Timestamp) -> String {
    time.to_zoned_datetime(jiff::tz::TimeZone::system()).strftime("%m-%d %H:%M:%S").to_string()
}
