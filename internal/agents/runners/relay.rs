//! How codex, gemini and opencode reach the `run` tool. They start its program themselves, so we
//! give them `implement tool-relay`, which only passes their requests to a socket of ours.

use std::convert::Infallible;
use std::io::{self, BufRead, Read, Write};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};

use futures_util::stream::{FuturesUnordered, StreamExt};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::UnixListener;

use super::json::text_at;
use super::run_tool::{NAME, RunTool};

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

/// What an agent that does not speak MCP can ask for.
#[derive(Clone, Copy, clap::ValueEnum)]
pub enum ToolRequest {
    /// The tool's declaration.
    List,
    /// The result for the arguments on stdin.
    Call,
}

/// `implement tool-relay --once`: makes one request, and prints the bare answer.
pub fn relay_once(socket: &Path, request: ToolRequest) -> io::Result<()> {
    let answer = match request {
        ToolRequest::List => {
            let mut tools = ask(socket, "tools/list", &json!({}))?["tools"].take();
            tools[0]["parametersJsonSchema"] = tools[0]["inputSchema"].take();
            tools.to_string()
        }
        ToolRequest::Call => {
            let arguments: Value = serde_json::from_reader(io::stdin())?;
            let result = ask(socket, "tools/call", &json!({"name": NAME, "arguments": arguments}))?;
            text_at(&result, "/content/0/text").to_owned()
        }
    };
    writeln!(io::stdout(), "{answer}")
}

fn ask(socket: &Path, method: &str, parameters: &Value) -> io::Result<Value> {
    let mut ours = UnixStream::connect(socket)?;
    writeln!(
        ours,
        "{}",
        json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": parameters})
    )?;
    let mut line = String::new();
    io::BufReader::new(ours).read_line(&mut line)?;
    Ok(serde_json::from_str::<Value>(&line)?["result"].take())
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
