//! A stand-in for GitHub's and GitLab's APIs, written from their documentation. It has one pull request,
//! number 7, gives lists two entries at a time, and refuses what they refuse.

use std::sync::{Arc, Mutex, MutexGuard};

use serde_json::{Value, json};

use super::server::{Request, Response, Server};
use super::{Project, Ran};

pub const TOKEN: &str = "dummy-forge-token-123456";

#[derive(Clone)]
pub struct Comment {
    pub author: &'static str,
    pub body: String,
    /// Null for a comment on no line.
    pub position: Value,
    pub parent: Option<usize>,
    pub resolved: bool,
}

#[derive(Default)]
pub struct State {
    pub head: String,
    pub target: &'static str,
    /// The target from the time that its comments are next read, which is in the middle of a `publish`.
    pub next_target: Option<&'static str>,
    /// The target of a second pull request with the same head, number 8.
    pub other_target: Option<&'static str>,
    /// A comment's id is its position.
    pub comments: Vec<Comment>,
    pub statuses: Vec<Value>,
    /// A file whose lines take no comment.
    pub refused_file: &'static str,
    /// Answers the next requests whose method and path hold these words.
    pub troubles: Vec<(&'static str, Response)>,
}

pub struct Forge {
    pub kind: &'static str,
    pub server: Server,
    state: Arc<Mutex<State>>,
}

impl Forge {
    pub fn start(kind: &'static str) -> Self {
        let state = Arc::new(Mutex::new(State { target: "main", ..State::default() }));
        let shared = state.clone();
        let server = Server::start(move |request| shared.lock().unwrap().answer(kind, request));
        Self { kind, server, state }
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    /// Makes the project's HEAD the pull request's.
    pub fn push(&self, project: &Project) {
        let refs = if self.kind == "gitlab" { "merge-requests" } else { "pull" };
        project.push(&format!("+HEAD:refs/{refs}/7/head")).code(0);
        self.state().head = project.rev("HEAD");
    }

    pub fn run(&self, project: &Project, args: &[&str]) -> Ran {
        Ran::of(&mut self.command(project, args))
    }

    pub fn command(&self, project: &Project, args: &[&str]) -> std::process::Command {
        let mut command = project.command(args);
        command.args([
            "--pr",
            "7",
            "--forge",
            self.kind,
            "--repo",
            "team/shop",
            "--api",
            &self.server.origin(),
        ]);
        command
            .env(format!("{}_TOKEN", self.kind.to_uppercase()), TOKEN)
            .env("ALIAS", format!("x{TOKEN}"));
        command
    }

    pub fn say(&self, author: &'static str, parent: Option<usize>, body: &str) {
        let comments = &mut self.state().comments;
        let position = parent.map_or(Value::Null, |parent| comments[parent].position.clone());
        comments.push(Comment { author, body: body.into(), position, parent, resolved: false });
    }

    /// Our comments on lines, with their ids.
    pub fn inline(&self) -> Vec<(usize, Comment)> {
        let all = self.state().comments.clone().into_iter().enumerate();
        all.filter(|(_, it)| it.author == self.state().me(self.kind) && !it.position.is_null())
            .collect()
    }

    pub fn summary(&self) -> String {
        let state = self.state();
        let mut ours = state
            .comments
            .iter()
            .filter(|it| it.author == state.me(self.kind) && it.position.is_null());
        let body = ours.next().unwrap().body.clone();
        assert!(ours.next().is_none(), "a second summary");
        body
    }

    pub fn status(&self) -> String {
        self.state().statuses.last().unwrap()["state"]
            .as_str()
            .unwrap()
            .replace("failed", "failure")
    }

    pub fn writes(&self) -> usize {
        self.server
            .requests()
            .iter()
            .filter(|it| {
                it.method != "GET"
                    && it.body["query"].as_str().is_none_or(|it| it.starts_with("mutation"))
            })
            .count()
    }
}

fn page(request: &Request, all: Vec<Value>) -> Response {
    let (path, query) = request.path.split_once('?').unwrap();
    let from = query.strip_prefix("from=").map_or(0, |it| it.parse().unwrap());
    let response = Response::json(200, &json!(Vec::from_iter(all.iter().skip(from).take(2))));
    let next =
        format!("<http://{}{path}?from={}>; rel=\"next\"", request.headers["host"], from + 2);
    if from + 2 < all.len() { response.header("link", &next) } else { response }
}

impl State {
    fn me(&self, kind: &str) -> &'static str {
        if kind == "github" { "github-actions[bot]" } else { "bot" }
    }

    fn listed(&self, wanted: impl Fn(usize, &Comment) -> bool) -> Vec<Value> {
        let shown = |(id, it): (usize, &Comment)| {
            let user = json!({ "login": it.author, "id": it.author.len() });
            json!({ "id": id, "user": user, "body": it.body, "in_reply_to_id": it.parent })
        };
        self.comments.iter().enumerate().filter(|(id, it)| wanted(*id, it)).map(shown).collect()
    }

    /// The open pull requests, each with the fields of both forges.
    fn pulls(&self) -> Vec<Value> {
        let targets = [self.target].into_iter().chain(self.other_target);
        let pull = |(number, target): (u64, &str)| {
            json!({
                "title": "Count", "body": "It counts to four.", "description": "It counts to four.",
                "id": number, "number": number, "head": { "sha": self.head }, "base": { "ref": target },
                "iid": number, "sha": self.head, "target_branch": target, "state": "opened",
            })
        };
        (7..).zip(targets).map(pull).collect()
    }

    /// The statuses of one commit, newest first. GitLab calls the state `status`.
    fn statuses_of(&self, sha: &str) -> Vec<Value> {
        let mut found = Vec::new();
        for (id, status) in self.statuses.iter().enumerate().rev() {
            if status["sha"] == sha {
                let mut status = status.clone();
                status["id"] = json!(id);
                status["status"] = status["state"].clone();
                found.push(status);
            }
        }
        found
    }

    fn answer(&mut self, kind: &str, request: &Request) -> Response {
        let asked = format!("{} {}", request.method, request.path.split('?').next().unwrap());
        if let Some(at) = self.troubles.iter().position(|(words, _)| asked.contains(words)) {
            return self.troubles.remove(at).1;
        }
        let token = if kind == "github" {
            request.headers.get("authorization")
        } else {
            request.headers.get("private-token")
        };
        if token.and_then(|header| header.rsplit(' ').next()) != Some(TOKEN) {
            return Response::json(401, &json!({ "message": "Bad credentials" }));
        }
        let route = asked.replace("/repos/team/shop", "").replace("/projects/team%2Fshop", "");
        let (body, me) = (&request.body, self.me(kind));
        let text = |value: &Value| value["body"].as_str().unwrap().to_owned();
        let ours = |value: &Value, position: &Value| Comment {
            author: me,
            body: text(value),
            position: position.clone(),
            parent: None,
            resolved: false,
        };
        let for_gitlab = |all: Vec<Value>| -> Vec<Value> {
            serde_json::from_str(
                &json!(all).to_string().replace("\"user\":{\"login\"", "\"author\":{\"username\""),
            )
            .unwrap()
        };
        let ok = |value: Value| Response::json(200, &value);
        let parts: Vec<&str> = route.split([' ', '/']).filter(|it| !it.is_empty()).collect();
        match parts[..] {
            ["GET", "user"] if kind == "github" => {
                return Response::json(
                    403,
                    &json!({ "message": "Resource not accessible by integration" }),
                );
            }
            ["GET", "user"] => return ok(json!({ "username": me })),
            ["GET", "pulls" | "merge_requests", "7"] => return ok(self.pulls().remove(0)),
            ["GET", "pulls"] | ["GET", "repository", "commits", _, "merge_requests"] => {
                return page(request, self.pulls());
            }
            ["GET", .., "commits", sha, "statuses"] => return page(request, self.statuses_of(sha)),
            ["GET", "commits", sha, "status"] => {
                let newest: Vec<Value> = self.statuses_of(sha).into_iter().take(1).collect();
                return ok(json!({ "statuses": newest }));
            }
            ["GET", _, "7", "versions"] => {
                return ok(
                    json!([{ "head_commit_sha": self.head, "base_commit_sha": "b", "start_commit_sha": "s" }]),
                );
            }
            ["GET", "issues", "7", "comments"] => {
                self.target = self.next_target.take().unwrap_or(self.target);
                return page(request, self.listed(|_, it| it.position.is_null()));
            }
            ["GET", "pulls", "7", "comments"] => {
                return page(request, self.listed(|_, it| !it.position.is_null()));
            }
            ["GET", _, "7", "notes"] => return page(request, for_gitlab(self.listed(|_, _| true))),
            ["GET", _, "7", "discussions"] => {
                let firsts =
                    (0..self.comments.len()).filter(|id| self.comments[*id].parent.is_none());
                let notes = |first| {
                    for_gitlab(self.listed(|id, it| id == first || it.parent == Some(first)))
                };
                return page(
                    request,
                    firsts.map(|id| json!({ "id": id.to_string(), "notes": notes(id) })).collect(),
                );
            }
            ["GET", "collaborators", who, "permission"] => {
                return ok(
                    json!({ "permission": if who == "maintainer" { "write" } else { "read" } }),
                );
            }
            ["GET", "members", "all", "10"] => return ok(json!({ "access_level": 40 })),
            ["POST", "issues", "7", "comments"] | ["POST", _, "7", "notes"] => {
                self.comments.push(ours(body, &Value::Null))
            }
            ["PATCH", _, "comments", id] | ["PUT", .., "notes", id] => {
                self.comments[id.parse::<usize>().unwrap()].body = text(body)
            }
            ["PUT", _, "7", "discussions", id] => {
                self.comments[id.parse::<usize>().unwrap()].resolved = body["resolved"] == true
            }
            ["POST", "pulls", "7", "reviews"] => {
                let comments = body["comments"].as_array().unwrap();
                if comments
                    .iter()
                    .any(|it| it["path"] == self.refused_file || text(it).len() > 65_536)
                {
                    return Response::json(422, &json!({ "message": "Unprocessable Entity" }));
                }
                self.comments.extend(comments.iter().map(|it| ours(it, it)));
            }
            ["POST", _, "7", "discussions"]
                if body["position"]["new_path"] == self.refused_file =>
            {
                return Response::json(400, &json!({}));
            }
            ["POST", _, "7", "discussions"] => self.comments.push(ours(body, &body["position"])),
            ["POST", "statuses", sha]
                if sha == self.head
                    && body["description"].as_str().unwrap().chars().count() <= 140 =>
            {
                self.statuses.push_mut(body.clone())["sha"] = json!(sha)
            }
            ["POST", "graphql"] => {
                if let Some(id) = body["variables"]["threadId"].as_str() {
                    self.comments[id.parse::<usize>().unwrap()].resolved =
                        !body["query"].as_str().unwrap().contains("unresolve");
                }
                let node = |id: usize| json!({ "id": id.to_string(), "comments": { "nodes": [{ "fullDatabaseId": id.to_string() }] } });
                let threads =
                    json!({ "nodes": Vec::from_iter((0..self.comments.len()).map(node)) });
                return ok(
                    json!({ "data": { "viewer": { "login": me }, "repository": { "pullRequest": { "reviewThreads": threads } } } }),
                );
            }
            _ => return Response::json(404, &json!({ "message": "Not Found" })),
        }
        Response::json(201, &json!({}))
    }
}
