//! `implement serve` on a port of its own, spoken to with curl.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use serde_json::Value;

use super::{PATIENCE, Project, Ran};

pub struct Served {
    pub child: Child,
    pub url: String,
    pub token: String,
}

/// A server-sent event.
#[derive(Debug, PartialEq)]
pub struct Sent {
    pub name: String,
    pub id: String,
    pub data: Value,
}

impl Project {
    pub fn serve(&self) -> Served {
        Served::by(&mut self.command(&["serve", "--port", "0", "--json"]))
    }
}

impl Served {
    pub fn by(command: &mut Command) -> Self {
        let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
        let line = BufReader::new(child.stdout.take().unwrap()).lines().next();
        let first: Value = serde_json::from_str(&line.unwrap().unwrap()).unwrap();
        let url = first["url"].as_str().unwrap().to_owned();
        let token = first["token"].as_str().unwrap().to_owned();
        Self { child, url, token }
    }

    pub fn curl_without_token(&self, path: &str) -> Command {
        let mut curl = Command::new("curl");
        curl.args(["-sN", "--noproxy", "*", "--max-time"])
            .arg(PATIENCE.as_secs().to_string())
            .arg(format!("{}{path}", self.url));
        curl
    }

    pub fn curl(&self, path: &str) -> Command {
        let mut curl = self.curl_without_token(path);
        curl.args(["-H", &format!("Authorization: Bearer {}", self.token)]);
        curl
    }

    #[track_caller]
    pub fn get(&self, path: &str, status: u16) -> Value {
        answer(&mut self.curl(path), status)
    }

    #[track_caller]
    pub fn post(&self, path: &str, body: &Value, status: u16) -> Value {
        answer(self.curl(path).args(["--json", &body.to_string()]), status)
    }

    /// Starts a run, and gives its route.
    #[track_caller]
    pub fn start(&self, path: &str, body: &Value) -> String {
        format!("/runs/{}", self.post(path, body, 202)["runId"].as_str().unwrap())
    }

    /// Waits until the run at this route has stopped, and gives it.
    pub fn ended(&self, run: &str) -> Value {
        Ran::of(&mut self.curl(&format!("{run}/stream"))).code(0);
        self.get(run, 200)
    }
}

impl Drop for Served {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// Checks the status of curl's answer, and gives its JSON.
#[track_caller]
pub fn answer(curl: &mut Command, status: u16) -> Value {
    let ran = Ran::of(curl.args(["-w", "\n%{http_code}"])).code(0);
    let (body, got) = ran.stdout.rsplit_once('\n').unwrap();
    assert_eq!(got, status.to_string(), "{body}");
    serde_json::from_str(body).unwrap()
}

/// The events of a stream, as they arrive.
pub fn sent(stream: impl std::io::Read) -> impl Iterator<Item = Sent> {
    let mut lines = BufReader::new(stream).lines().map_while(Result::ok).peekable();
    std::iter::from_fn(move || {
        lines.peek()?;
        let mut event = Sent { name: String::new(), id: String::new(), data: Value::Null };
        for line in lines.by_ref().take_while(|line| !line.is_empty()) {
            match line.split_once(": ") {
                Some(("event", name)) => event.name = name.to_owned(),
                Some(("id", id)) => event.id = id.to_owned(),
                Some(("data", data)) => event.data = serde_json::from_str(data).unwrap_or_default(),
                _ => {}
            }
        }
        Some(event)
    })
}
