//! What a command prints: the part that is kept, and the lines that are shown while it runs.

use std::{sync::Mutex, time::Duration};

use tokio::{
    sync::Notify,
    time::{Instant, sleep},
};

use super::{
    Printed,
    marks::{Marks, Piece},
};
use crate::{
    base::{Failure, Reporter, files, hint, lock, own, quote, sleep_until_some, text},
    host::shell::Channel,
    spec::Logging,
};

/// Of each stream. All of it goes into state, which the engine writes after every step.
const MAX_KEPT_BYTES: usize = 1 << 20;
/// The engine takes one line at a time, so of a flood only the latest lines are shown.
const SHOW_EVERY: Duration = Duration::from_millis(100);
const MAX_LINES_AT_ONCE: usize = 20;
const LINES_IN_A_FAILURE: usize = 15;
/// Longer than the last output of a command takes to arrive.
const HELD_AFTER: Duration = Duration::from_secs(2);
const HELD: &str = "the command has ended, but a background process still holds its output. Redirect all of that \
    process, as in `(cd app && exec ./server) >log 2>&1 &`";
const NAMES: [&str; 2] = ["stdout", "stderr"];

pub struct Output {
    streams: Mutex<[Capture; 2]>,
    news: Notify,
    /// When the command's own shell ended.
    exited: Mutex<Option<Instant>>,
    logging: Option<Logging>,
    /// The limit of a stdout that no message tells of. It is at most what is kept.
    private_stdout: Option<usize>,
    /// A status line says how much of stdout has come.
    pub counts_stdout: bool,
}

#[derive(Default)]
struct Capture {
    bytes: Vec<u8>,
    /// How many of them have been offered as status lines.
    shown: usize,
    total: u64,
    /// The last total that a status line has given.
    counted: u64,
    /// The offset up to which it has been read from the journal.
    fetched: u64,
}

impl Output {
    pub fn new(logging: Option<Logging>, private_stdout: Option<usize>) -> Self {
        Self {
            streams: Mutex::default(),
            news: Notify::new(),
            exited: Mutex::default(),
            logging,
            private_stdout,
            counts_stdout: true,
        }
    }

    /// Whether the lines of stdout, and of stderr, may be shown.
    fn allowed(&self) -> [bool; 2] {
        match self.logging {
            _ if self.private_stdout.is_some() => [false, true],
            None | Some(Logging::StdoutAndStderr) => [true, true],
            Some(Logging::Stdout) => [true, false],
            Some(Logging::Stderr) => [false, true],
            Some(Logging::None) => [false, false],
        }
    }

    pub fn push(&self, channel: Channel, bytes: &[u8]) {
        let capture = &mut lock(&self.streams)[channel as usize];
        capture.bytes.extend_from_slice(bytes);
        capture.total += bytes.len() as u64;
        if capture.bytes.len() > 2 * MAX_KEPT_BYTES {
            let dropped = capture.bytes.drain(..capture.bytes.len() - MAX_KEPT_BYTES - 1).len();
            capture.shown = capture.shown.saturating_sub(dropped);
        }
        self.news.notify_one();
    }

    /// Returns the lines that our own script has put into stderr.
    pub fn push_marked(&self, marks: &mut Marks, channel: Channel, bytes: &[u8]) -> Vec<String> {
        let pieces = if let Channel::Stderr = channel { marks.push(bytes) } else { vec![Piece::Output(bytes.into())] };
        let mut lines = Vec::new();
        for piece in pieces {
            match piece {
                Piece::Output(bytes) => self.push(channel, &bytes),
                Piece::Line(line) => lines.push(line),
            }
        }
        lines
    }

    pub fn fetched(&self) -> [u64; 2] {
        lock(&self.streams).each_ref().map(|capture| capture.fetched)
    }

    /// Takes the place of what came over a link that was then lost. The journal may no longer have all that came before.
    pub fn push_fetched(&self, channel: Channel, offset: u64, bytes: &[u8]) {
        {
            let capture = &mut lock(&self.streams)[channel as usize];
            if capture.fetched == 0 || capture.fetched != offset {
                *capture = Capture { total: offset, ..Capture::default() };
            }
            capture.fetched = offset + bytes.len() as u64;
        }
        self.push(channel, bytes);
    }

    pub fn clear(&self) {
        *lock(&self.streams) = Default::default();
        *lock(&self.exited) = None;
    }

    pub fn note_exit(&self) {
        if lock(&self.exited).is_none() {
            *lock(&self.exited) = Some(Instant::now());
            self.news.notify_one();
        }
    }

    fn held_at(&self) -> Option<Instant> {
        lock(&self.exited).map(|exited| exited + HELD_AFTER)
    }

    fn is_held(&self) -> bool {
        self.held_at().is_some_and(|moment| moment <= Instant::now())
    }

    /// Says why a command that was stopped had not finished, if that is known.
    pub fn explain_wait(&self, failure: Failure) -> Failure {
        if self.is_held() { failure.evidence(HELD) } else { failure }
    }

    /// It returns only when a private stdout has grown too long.
    pub async fn show_until_over_the_limit(&self, reporter: &dyn Reporter) {
        while self.private_stdout.is_none_or(|limit| lock(&self.streams)[Channel::Stdout as usize].bytes.len() <= limit)
        {
            let held_at = self.held_at().filter(|moment| *moment > Instant::now());
            tokio::select! {
                () = self.news.notified() => self.show(reporter),
                () = sleep_until_some(held_at) => {}
            }
            if self.is_held() {
                reporter.status(&HELD.into());
            }
            sleep(SHOW_EVERY).await;
        }
    }

    /// Only whole lines are shown, since a secret that is cut in two would not be recognised.
    pub fn show(&self, reporter: &dyn Reporter) {
        for (index, capture) in lock(&self.streams).iter_mut().enumerate().filter(|(index, _)| self.allowed()[*index]) {
            let unshown = &capture.bytes[capture.shown..];
            let whole = memchr::memrchr2(b'\n', b'\r', unshown).map_or(0, |last| last + 1);
            // stdout is where a command returns a token that it has made or read.
            if self.logging.is_some() || index != Channel::Stdout as usize {
                last_lines(&unshown[..whole], MAX_LINES_AT_ONCE).for_each(|line| reporter.status(&quote(&line)));
            } else if self.counts_stdout && std::mem::replace(&mut capture.counted, capture.total) != capture.total {
                reporter.status(&text!("{} bytes of stdout", capture.total));
            }
            capture.shown += whole;
        }
    }

    /// With its carriage returns.
    pub fn end_of_stderr(&self) -> String {
        let bytes = &lock(&self.streams)[Channel::Stderr as usize].bytes;
        String::from_utf8_lossy(&bytes[bytes.len().saturating_sub(512)..]).into_owned()
    }

    /// `reporter` gets a warning for each stream that was cut.
    pub fn finish(&self, reporter: Option<&dyn Reporter>) -> Printed {
        let streams = lock(&self.streams);
        if self.private_stdout.is_some() {
            return Printed { private_stdout: streams[Channel::Stdout as usize].bytes.clone(), ..Printed::default() };
        }
        let [stdout, stderr] = [0, 1].map(|index| {
            let Capture { bytes, total, .. } = &streams[index];
            let mut kept = &bytes[bytes.len().saturating_sub(MAX_KEPT_BYTES)..];
            if *total > kept.len() as u64 {
                let is_inside_a_character = |byte: &&u8| **byte & 0xc0 == 0x80;
                kept = &kept[kept.iter().take(3).take_while(is_inside_a_character).count()..];
                let limit = own(files::size(MAX_KEPT_BYTES));
                let news =
                    text!("the command printed {} bytes, and `{}` keeps the last {}", *total, NAMES[index], limit);
                let warning = hint!("to keep all of it, redirect it to a file on the host").below(news);
                reporter.inspect(|reporter| reporter.warn(&warning));
            }
            String::from_utf8_lossy(kept).into_owned()
        });
        Printed { stdout, stderr, ..Printed::default() }
    }

    /// Adds the end of the output to `failure`. A command that was stopped may have left half a secret in its last line.
    pub fn quoted_in(&self, mut failure: Failure, has_ended: bool) -> Failure {
        for ((capture, name), is_allowed) in lock(&self.streams).iter().zip(NAMES).zip(self.allowed()) {
            if !is_allowed {
                failure.evidence.extend(
                    (capture.total > 0 && self.logging.is_some())
                        .then(|| text!("`logging` keeps its {} out of this error", name)),
                );
                continue;
            }
            let bytes = if has_ended { &capture.bytes[..] } else { &capture.bytes[..capture.shown] };
            failure = last_lines(bytes, LINES_IN_A_FAILURE).fold(failure, |failure, line| failure.quoting(name, &line));
        }
        failure
    }
}

fn last_lines(bytes: &[u8], count: usize) -> impl Iterator<Item = String> {
    let lines = bytes.rsplit(|byte| matches!(byte, b'\n' | b'\r')).filter(|line| !line.trim_ascii().is_empty());
    lines.take(count).map(|line| String::from_utf8_lossy(line).into_owned()).collect::<Vec<_>>().into_iter().rev()
}
