//! Asking the gate: `verify`, pushes through the hook, and what a command cost.

use super::{Project, Ran};

impl Project {
    /// The status that `verify` gives, after checking that its exit code agrees.
    #[track_caller]
    pub fn verify_status(&self, args: &[&str]) -> String {
        let ran = self.run(&[&["verify", "--json"], args].concat());
        let result = ran.json();
        ran.code(i32::from(result["verified"] != true));
        result["status"].as_str().unwrap().to_owned()
    }

    /// How many calls a command makes, which must end with `code`.
    #[track_caller]
    pub fn count_calls(&self, args: &[&str], code: i32) -> usize {
        let before = self.calls().len();
        self.run(args).code(code);
        self.calls().len() - before
    }

    /// Commits a file on `main`, and comes back.
    pub fn commit_on_main(&self, path: &str, text: &str) -> &Self {
        self.git(&["checkout", "-q", "main"]);
        self.commit(path, text);
        self.git(&["checkout", "-q", "-"]);
        self
    }

    /// Has `main` commit these settings, and puts the branch on top of that.
    pub fn policy(&self, toml: &str) -> &Self {
        self.commit_on_main(".abcd/config.toml", toml).git(&["rebase", "-q", "main"]);
        self
    }

    /// Has one reviewer judge, which is quicker where their number does not matter.
    pub fn with_one_reviewer(&self) -> &Self {
        self.machine("[review]\nroles = ['ruthless-reviewer']\nreviewers = 'middle'")
    }

    /// Has git forget every commit that no branch has.
    pub fn collect_garbage(&self) -> &Self {
        self.git(&["reflog", "expire", "--expire=now", "--all"]);
        self.git(&["gc", "-q", "--prune=now"]);
        self
    }

    pub fn reword(&self, message: &str) -> &Self {
        self.git(&["commit", "-q", "--amend", "-m", message]);
        self
    }

    /// Makes one commit of the branch.
    pub fn squash(&self) -> &Self {
        self.git(&["reset", "-q", "--soft", &self.git(&["merge-base", "main", "HEAD"])]);
        self.git(&["commit", "-q", "--allow-empty", "-m", "Squashed"]);
        self
    }

    /// Adds the remote `origin`, which has `main`.
    pub fn with_origin(&self) -> &Self {
        self.git(&["init", "-q", "--bare", "-b", "main", "../origin"]);
        self.git(&["remote", "add", "origin", "../origin"]);
        self.push("main").code(0);
        self
    }

    pub fn push(&self, refspec: &str) -> Ran {
        Ran::of(self.program("git").args(["push", "-q", "origin", refspec]))
    }

    /// Goes on in a fresh clone of `origin`.
    pub fn enter_clone(&mut self, args: &[&str]) {
        let origin = format!("file://{}/origin", self.top.display());
        let clone = self.top.join("clone");
        self.repo = self.top.clone();
        let _ = std::fs::remove_dir_all(&clone);
        self.git(&[&["clone", "-q", &origin, "clone"], args].concat());
        self.repo = clone;
    }

    /// Makes an SSH key that git signs with from now on, and returns its line for `allowed_signers`.
    pub fn sign_as(&self, name: &str) -> String {
        let key = self.top.join(name);
        if !key.exists() {
            Ran::of(
                self.program("ssh-keygen").args(["-q", "-t", "ed25519", "-N", "", "-f"]).arg(&key),
            )
            .code(0);
        }
        let public = key.with_extension("pub");
        self.git(&["config", "user.signingKey", public.to_str().unwrap()]);
        format!("{name}@example.com {}", std::fs::read_to_string(public).unwrap())
    }
}
