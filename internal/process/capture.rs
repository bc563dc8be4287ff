//! Collecting what a child prints, in bounded memory.

use std::os::fd::AsFd;
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::time::timeout;

use super::End;
use crate::base::limits::MIB;

const CHUNK: usize = 16 * 1024;
const SILENCE: Duration = Duration::from_secs(1);

/// How much of a stream is kept, in bytes.
#[derive(Clone, Copy, Debug)]
pub enum Output {
    /// All of it. A child that prints more is stopped.
    Whole(usize),
    /// Only its end, however much is printed.
    Tail(usize),
}

/// Sees each line of stdout and of stderr as it comes, and an empty one after each second of
/// silence. Returning a reason stops the child.
pub type Watch<'a> = &'a dyn Fn(&[u8]) -> Option<String>;

pub(super) struct Capture<'a, Pipe> {
    /// `None` once the other end is closed.
    pipe: Option<Pipe>,
    keep: Output,
    bytes: Vec<u8>,
    watch: Option<Watch<'a>>,
    /// Where in `bytes` the line that `watch` has not yet seen begins.
    line_start: usize,
}

impl<'a, Pipe: AsyncRead + AsFd + Unpin> Capture<'a, Pipe> {
    pub fn new(pipe: Option<Pipe>, keep: Output, watch: Option<Watch<'a>>) -> Self {
        Self { pipe, keep, bytes: Vec::new(), watch, line_start: 0 }
    }

    /// Reads until there is a reason to stop the child, which for most children is never.
    /// Cancelling it loses nothing.
    pub async fn read(&mut self) -> End {
        let mut chunk = vec![0; CHUNK];
        while let Some(pipe) = &mut self.pipe {
            let end = match timeout(SILENCE, pipe.read(&mut chunk)).await {
                Ok(Ok(0) | Err(_)) => break,
                Ok(Ok(length)) => self.take(&chunk[..length]),
                Err(_) => self.watch.and_then(|watch| watch(b"")).map(End::Stopped),
            };
            if let Some(end) = end {
                return end;
            }
        }
        self.pipe = None;
        std::future::pending().await
    }

    /// Takes what is already in the pipe. Waiting for it to close would mean waiting for whoever
    /// inherited its other end.
    pub fn drain(&mut self) -> Option<End> {
        let pipe = self.pipe.take()?;
        let mut chunk = [0; CHUNK];
        let mut end = None;
        // A pipe holds a mebibyte at most; more would be coming from a writer that is still alive.
        for _ in 0..MIB / CHUNK {
            match rustix::io::read(&pipe, &mut chunk) {
                Ok(0) | Err(_) => break,
                Ok(length) => end = end.or(self.take(&chunk[..length])),
            }
        }
        end
    }

    pub fn into_bytes(mut self) -> Vec<u8> {
        if let Output::Tail(most) = self.keep {
            self.keep_last(most);
        }
        self.bytes
    }

    fn take(&mut self, chunk: &[u8]) -> Option<End> {
        match self.keep {
            Output::Whole(limit) if self.bytes.len() + chunk.len() > limit => {
                self.pipe = None;
                return Some(End::Flooded);
            }
            // Trimming only at twice the size keeps the copying linear.
            Output::Tail(most) if self.bytes.len() / 2 > most => self.keep_last(most),
            _ => {}
        }
        let start = self.bytes.len();
        self.bytes.extend_from_slice(chunk);
        self.show_lines(start).map(End::Stopped)
    }

    fn show_lines(&mut self, from: usize) -> Option<String> {
        let watch = self.watch?;
        for end in (from..self.bytes.len()).filter(|&at| self.bytes[at] == b'\n') {
            let start = std::mem::replace(&mut self.line_start, end + 1);
            if let Some(reason) = watch(&self.bytes[start..end]) {
                return Some(reason);
            }
        }
        None
    }

    fn keep_last(&mut self, most: usize) {
        let surplus = self.bytes.len().saturating_sub(most);
        self.bytes.drain(..surplus);
        self.line_start = self.line_start.saturating_sub(surplus);
    }
}
