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

impl Comment {
    /// A new comment of ours, from the body of a request.
    fn posted(author: &'static str, request: &Value, position: &Value) -> Self {
        Self {
            author,
            body: text_of(request),
            position: position.clone(),
            parent: None,
            resolved: false,
        }
    }

    fn is_inline(&self) -> bool {
        !self.position.is_null()
    }
}

#[derive(Default)]
pub struct State {
    pub head: String,
    /// Whose token it is, if not the job's.
    pub account: Option<&'static str>,
    /// Whether the next review is stored, and yet answered with an error.
    pub breaks_off: bool,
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

    /// Reviews and publishes in a fresh, shallow clone, as a job would.
    #[track_caller]
    pub fn job(&self, project: &mut Project, code: i32) -> Ran {
        let laptop = project.repo.clone();
        project.enter_clone(&["--depth", "1"]);
        let ran = self.run(project, &[]).code(code);
        self.run(project, &["publish"]).code(0);
        let writes = self.writes();
        self.run(project, &["publish"]).code(0).prints("up to date");
        assert_eq!(self.writes(), writes);
        assert!(
            project
                .stored()
                .iter()
                .all(|(_, bytes)| !String::from_utf8_lossy(bytes).contains(TOKEN))
        );
        project.repo = laptop;
        ran
    }

    /// In a fresh clone, answers a merge queue whose branch has the project's HEAD.
    pub fn queue_job(&self, project: &mut Project) -> Ran {
        let branch = "refs/heads/gh-readonly-queue/main/pr-7-abc";
        project.push(&format!("+HEAD:{branch}")).code(0);
        let group = json!({ "head_sha": project.rev("HEAD"), "head_ref": branch, "base_ref": "refs/heads/main" });
        project.write("../event.json", json!({ "merge_group": group }).to_string());
        let laptop = project.repo.clone();
        project.enter_clone(&["--depth", "1"]);
        let ran = Ran::of(
            self.command(project, &["publish"])
                .env("GITHUB_EVENT_PATH", project.top.join("event.json")),
        );
        project.repo = laptop;
        ran
    }

    /// Our comments on lines, with their ids.
    pub fn inline(&self) -> Vec<(usize, Comment)> {
        let comments = self.state().comments.clone().into_iter().enumerate();
        comments
            .filter(|(_, comment)| comment.author == our_login(self.kind) && comment.is_inline())
            .filter(|(_, comment)| comment.parent.is_none())
            .collect()
    }

    pub fn summary(&self) -> String {
        let mut comments = self.state().comments.clone();
        comments.retain(|comment| {
            comment.author == our_login(self.kind) && comment.body.contains("implement:summary")
        });
        assert_eq!(comments.len(), 1, "the number of summaries");
        comments.remove(0).body
    }

    pub fn status(&self) -> String {
        self.state().statuses.last().unwrap()["state"]
            .as_str()
            .unwrap()
            .replace("failed", "failure")
    }

    /// How many requests would have changed something.
    pub fn writes(&self) -> usize {
        self.server.requests().into_iter().filter(is_write).count()
    }
}

fn our_login(kind: &str) -> &'static str {
    if kind == "github" { "github-actions[bot]" } else { "bot" }
}

fn is_write(request: &Request) -> bool {
    match request.body["query"].as_str() {
        Some(graphql) => graphql.starts_with("mutation"),
        None => request.method != "GET",
    }
}

fn text_of(comment: &Value) -> String {
    comment["body"].as_str().unwrap().to_owned()
}

fn ok(body: Value) -> Response {
    Response::json(200, &body)
}

/// The two entries that the request asks for, with a link to the next two.
fn page(request: &Request, all: Vec<Value>) -> Response {
    let (path, query) = request.path.split_once('?').unwrap();
    let from = query.strip_prefix("from=").map_or(0, |number| number.parse().unwrap());
    let response = ok(all.iter().skip(from).take(2).cloned().collect());
    if from + 2 >= all.len() {
        return response;
    }
    let host = &request.headers["host"];
    response.header("link", &format!("<http://{host}{path}?from={}>; rel=\"next\"", from + 2))
}

impl State {
    /// The comments that are `wanted`, as this kind of forge lists them.
    fn listed(&self, kind: &str, wanted: impl Fn(usize, &Comment) -> bool) -> Vec<Value> {
        let mut listed = Vec::new();
        for (id, comment) in self.comments.iter().enumerate() {
            if !wanted(id, comment) {
                continue;
            }
            let mut entry =
                json!({ "id": id, "body": comment.body, "in_reply_to_id": comment.parent });
            let user_id = comment.author.len();
            if kind == "gitlab" {
                entry["author"] = json!({ "username": comment.author, "id": user_id });
            } else {
                entry["user"] = json!({ "login": comment.author, "id": user_id });
            }
            listed.push(entry);
        }
        listed
    }

    fn comment(&mut self, id: &str) -> &mut Comment {
        &mut self.comments[id.parse::<usize>().unwrap()]
    }

    /// GitLab's threads: each first comment with its replies.
    fn discussions(&self) -> Vec<Value> {
        let mut discussions = Vec::new();
        for (first, comment) in self.comments.iter().enumerate() {
            if comment.parent.is_none() {
                let notes =
                    self.listed("gitlab", |id, note| id == first || note.parent == Some(first));
                discussions.push(json!({ "id": first.to_string(), "notes": notes }));
            }
        }
        discussions
    }

    /// One answer for every GraphQL request. A mutation also resolves or reopens its thread.
    fn graphql(&mut self, login: &str, body: &Value) -> Response {
        if let Some(id) = body["variables"]["threadId"].as_str() {
            self.comment(id).resolved = !body["query"].as_str().unwrap().contains("unresolve");
        }
        let mut threads = Vec::new();
        for id in 0..self.comments.len() {
            let id = id.to_string();
            threads.push(json!({ "id": id, "comments": { "nodes": [{ "fullDatabaseId": id }] } }));
        }
        let repository = json!({ "pullRequest": { "reviewThreads": { "nodes": threads } } });
        ok(json!({ "data": { "viewer": { "login": login }, "repository": repository } }))
    }

    /// The open pull requests, each with the fields of both forges.
    fn pulls(&self) -> Vec<Value> {
        let targets = [self.target].into_iter().chain(self.other_target);
        let mut pulls = Vec::new();
        for (number, target) in (7..).zip(targets) {
            pulls.push(json!({
                "title": "Count", "body": "It counts to four.", "description": "It counts to four.",
                "id": number, "number": number, "head": { "sha": self.head }, "base": { "ref": target },
                "iid": number, "sha": self.head, "target_branch": target, "state": "opened",
            }));
        }
        pulls
    }

    /// The statuses of one commit, newest first. GitLab calls the state `status`.
    fn statuses_of(&self, sha: &str) -> Vec<Value> {
        let mut found = Vec::new();
        for (id, status) in self.statuses.iter().enumerate().rev() {
            if status["sha"] == sha {
                let mut status = status.clone();
                status["id"] = json!(id);
                status["status"] = status["state"].clone();
                status["author"] = json!({ "username": status["creator"]["login"] });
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
        let body = &request.body;
        let author = self.account.unwrap_or(our_login(kind));
        let parts: Vec<&str> = route.split([' ', '/']).filter(|part| !part.is_empty()).collect();
        match parts[..] {
            ["GET", "user"] if kind == "github" && self.account.is_none() => {
                return Response::json(
                    403,
                    &json!({ "message": "Resource not accessible by integration" }),
                );
            }
            ["GET", "user"] => return ok(json!({ "username": author, "login": author })),
            ["GET", "pulls" | "merge_requests", "7"] => return ok(self.pulls().remove(0)),
            ["GET", "pulls"] | ["GET", "repository", "commits", _, "merge_requests"] => {
                return page(request, self.pulls());
            }
            ["GET", .., "commits", sha, "statuses"] => return page(request, self.statuses_of(sha)),
            ["GET", _, "7", "versions"] => {
                return ok(
                    json!([{ "head_commit_sha": self.head, "base_commit_sha": "b", "start_commit_sha": "s" }]),
                );
            }
            ["GET", "issues", "7", "comments"] => {
                self.target = self.next_target.take().unwrap_or(self.target);
                return page(request, self.listed(kind, |_, comment| !comment.is_inline()));
            }
            ["GET", "pulls", "7", "comments"] => {
                return page(request, self.listed(kind, |_, comment| comment.is_inline()));
            }
            ["GET", _, "7", "notes"] => return page(request, self.listed(kind, |_, _| true)),
            ["GET", _, "7", "discussions"] => return page(request, self.discussions()),
            ["GET", "collaborators", who, "permission"] => {
                return ok(
                    json!({ "permission": if who == "maintainer" { "write" } else { "read" } }),
                );
            }
            ["GET", "members", "all", "10"] => return ok(json!({ "access_level": 40 })),
            ["POST", "issues", "7", "comments"] | ["POST", _, "7", "notes"] => {
                self.comments.push(Comment::posted(author, body, &Value::Null))
            }
            ["PATCH", _, "comments", id] | ["PUT", .., "notes", id] => {
                self.comment(id).body = text_of(body)
            }
            ["PUT", _, "7", "discussions", id] => {
                self.comment(id).resolved = body["resolved"] == true
            }
            ["POST", "pulls", "7", "reviews"] => {
                let comments = body["comments"].as_array().unwrap();
                let is_refused = |comment: &Value| {
                    comment["path"] == self.refused_file || text_of(comment).len() > 65_536
                };
                if comments.iter().any(is_refused) {
                    return Response::json(422, &json!({ "message": "Unprocessable Entity" }));
                }
                for comment in comments {
                    self.comments.push(Comment::posted(author, comment, comment));
                }
                if std::mem::take(&mut self.breaks_off) {
                    return Response::json(502, &json!({}));
                }
            }
            ["POST", _, "7", "discussions"]
                if body["position"]["new_path"] == self.refused_file =>
            {
                return Response::json(400, &json!({}));
            }
            ["POST", _, "7", "discussions"] => {
                self.comments.push(Comment::posted(author, body, &body["position"]))
            }
            ["POST", "statuses", sha]
                if body["description"].as_str().unwrap().chars().count() <= 140 =>
            {
                let status = self.statuses.push_mut(body.clone());
                status["sha"] = json!(sha);
                status["creator"] = json!({ "login": author });
            }
            ["POST", _, "7", "comments" | "discussions", id, "replies" | "notes"] => {
                let position = self.comment(id).position.clone();
                let reply = Comment::posted(author, body, &position);
                self.comments.push(Comment { parent: id.parse().ok(), ..reply })
            }
            ["POST", "graphql"] => return self.graphql(author, body),
            _ => return Response::json(404, &json!({ "message": "Not Found" })),
        }
        Response::json(201, &json!({}))
    }
}
