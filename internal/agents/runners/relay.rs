//! How codex, gemini and opencode reach the `run` tool. They start an MCP server themselves, so we
//! give them `implement tool-relay`, which only passes their messages to a socket of ours.

use std::convert::Infallible;
use std::io::{self, Read, Write};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};

use futures_util::stream::{FuturesUnordered, StreamExt};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::UnixListener;

use super::run_tool::RunTool;

/// Our end, which lasts for one call.
pub(super) struct ToolSocket {
    listener: UnixListener,
    path: PathBuf,
}

impl ToolSocket {
    /// `private` is a directory that only we can enter.
    pub fn open(private: &Path) -> io::Result<Self> {
        let path = private.join("tool");
        Ok(Self { listener: UnixListener::bind(&path)?, path })
    }

    /// The program that the agent is to start, and its arguments.
    pub fn relay_command(&self) -> io::Result<Vec<String>> {
        let ourselves = std::env::current_exe()?;
        Ok(vec![
            ourselves.display().to_string(),
            "tool-relay".into(),
            self.path.display().to_string(),
        ])
    }

    /// Answers every connection, until this future is dropped.
    pub async fn serve(&self, tool: &RunTool<'_>) -> Infallible {
        let mut connections = FuturesUnordered::new();
        loop {
            tokio::select! {
                Ok((stream, _)) = self.listener.accept() => connections.push(converse(stream, tool)),
                Some(_) = connections.next() => {}
                else => return std::future::pending().await,
            }
        }
    }
}

async fn converse(stream: tokio::net::UnixStream, tool: &RunTool<'_>) -> io::Result<()> {
    let (reader, mut writer) = stream.into_split();
    let mut lines = BufReader::new(reader).lines();
    while let Some(line) = lines.next_line().await? {
        if let Ok(message) = serde_json::from_str(&line)
            && let Some(reply) = tool.answer_mcp(&message).await
        {
            writer.write_all(format!("{reply}\n").as_bytes()).await?;
        }
    }
    Ok(())
}

/// `implement tool-relay`: copies stdin to the socket, and the socket to stdout, until either ends.
pub fn relay(socket: &Path) -> io::Result<()> {
    let ours = UnixStream::connect(socket)?;
    let requests = ours.try_clone()?;
    std::thread::spawn(move || {
        pass_on(io::stdin(), &requests).ok();
        requests.shutdown(std::net::Shutdown::Both).ok();
    });
    pass_on(&ours, io::stdout())
}

/// Unlike `io::copy`, this holds nothing back, whatever kind of file each end is.
fn pass_on(mut from: impl Read, mut to: impl Write) -> io::Result<()> {
    let mut chunk = [0; 8192];
    loop {
        let length = from.read(&mut chunk)?;
        if length == 0 {
            return Ok(());
        }
        to.write_all(&chunk[..length])?;
        to.flush()?;
    }
}
