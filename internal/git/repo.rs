//! The user's repository: where it is, what is checked out, and its refs and settings.

use std::path::{Path, PathBuf};

use git2::ObjectFormat;

use super::objects::Objects;
use super::program::{Git, complaint, fields, object_id, os_string};
use super::refs::EarlyListing;
use super::wiring::Wiring;
use crate::base::{CommitId, Error, Result, Stage};

#[derive(Clone, Debug)]
pub struct Repo {
    /// The top of the user's worktree.
    pub root: PathBuf,
    /// This worktree's own git directory.
    pub git_dir: PathBuf,
    /// The git directory that all worktrees share.
    pub common_dir: PathBuf,
    pub wiring: Wiring,
    pub(super) sha256: bool,
    pub(super) shallow: bool,
    head: Option<Head>,
    pub(super) early_listing: EarlyListing,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Head {
    pub commit: CommitId,
    /// `None` when detached.
    pub branch: Option<String>,
}

const ASK_HEAD: [&str; 4] = ["HEAD", "--symbolic-full-name", "HEAD", "--"];

impl Head {
    fn parse(commit: &str, name: &str) -> Option<Self> {
        let branch = name.strip_prefix("refs/heads/").map(str::to_owned);
        Some(Self { commit: commit.parse().ok()?, branch })
    }
}

/// Refuses `dir` if a `.jj` is nearer to it than any `.git`. Git would find the repository around that workspace.
fn ensure_git_sees(dir: &Path) -> Result<()> {
    let Ok(dir) = dir.canonicalize() else {
        return Ok(());
    };
    for top in dir.ancestors() {
        if top.join(".git").exists() {
            break;
        }
        if top.join(".jj").is_dir() {
            let message = format!(
                "{} is a Jujutsu workspace without a .git of its own, so git cannot see its work",
                top.display()
            );
            let hint = "review it in a git worktree: `tree=$(mktemp -d) && jj git export && \
                        git --git-dir=\"$(jj git root)\" worktree add --detach \"$tree\" \
                        \"$(jj log --no-graph -r @ -T commit_id)\" && implement -C \"$tree\"`";
            return Err(Error::refused(Stage::Repository, message, hint));
        }
    }
    Ok(())
}

impl Repo {
    /// Finds the repository that `dir` is in.
    pub fn discover(dir: &Path) -> Result<Self> {
        ensure_git_sees(dir)?;
        let ask = Git::at(dir)
            .args(["rev-parse", "--path-format=absolute", "--show-toplevel", "--git-dir"])
            .args(["--git-common-dir", "--show-object-format", "--is-shallow-repository"])
            .args(ASK_HEAD)
            .start()?;
        let (wiring, output) = (Wiring::read(dir), ask.output()?);
        // With no commits yet, git fails at HEAD, after printing everything before it.
        let lines: Vec<&[u8]> = output.stdout.split(|byte| *byte == b'\n').collect();
        let [root, git_dir, common_dir, format, shallow, head @ ..] = &lines[..] else {
            let message =
                format!("{} is not in a git working tree ({})", dir.display(), complaint(&output));
            let hint = "run it inside a git repository, or name one with -C DIR";
            return Err(Error::refused(Stage::Repository, message, hint));
        };
        let head = match head {
            [commit, name, ..] => {
                Head::parse(&String::from_utf8_lossy(commit), &String::from_utf8_lossy(name))
            }
            _ => None,
        };
        Ok(Self {
            root: os_string(root).into(),
            git_dir: os_string(git_dir).into(),
            common_dir: os_string(common_dir).into(),
            sha256: *format == b"sha256",
            shallow: *shallow == b"true",
            wiring: wiring?,
            head,
            early_listing: EarlyListing::default(),
        })
    }

    pub fn git(&self) -> Git {
        Git::at(&self.root)
    }

    pub(super) fn object_format(&self) -> ObjectFormat {
        match self.sha256 {
            true => ObjectFormat::Sha256,
            false => ObjectFormat::Sha1,
        }
    }

    pub fn objects(&self) -> Result<Objects> {
        Objects::open(self)
    }

    /// What was checked out when the command began.
    pub fn head(&self) -> Result<&Head> {
        self.head.as_ref().ok_or_else(|| {
            let hint = "make a first commit, then commit the work to be reviewed";
            Error::refused(Stage::Repository, "this branch has no commits yet", hint)
        })
    }

    /// What is checked out at this moment.
    pub fn head_now(&self) -> Result<Option<Head>> {
        let answer = self.git().arg("rev-parse").args(ASK_HEAD).answer()?.unwrap_or_default();
        let mut lines = answer.lines();
        Ok(lines.next().zip(lines.next()).and_then(|(commit, name)| Head::parse(commit, name)))
    }

    pub fn find(&self, revision: &str) -> Result<Option<CommitId>> {
        let git = self.git().args(["rev-parse", "--verify", "--quiet", "--end-of-options"]);
        git.arg(format!("{revision}^{{commit}}")).answer()?.as_deref().map(object_id).transpose()
    }

    /// The commit that the user named with `flag`.
    pub fn resolve(&self, revision: &str, flag: &str) -> Result<CommitId> {
        self.find(revision)?.ok_or_else(|| {
            let message = format!("{flag} `{revision}` names no commit in this repository");
            let fetch = if self.shallow { "git fetch --unshallow" } else { "git fetch" };
            let hint = format!("check the spelling with `git branch --all`, or run `{fetch}`");
            Error::refused(Stage::Repository, message, hint)
        })
    }

    /// The local branch that `revision` names, if it names one.
    pub fn branch_named(&self, revision: &str) -> Result<Option<String>> {
        let git = self.git().args(["rev-parse", "--verify", "--symbolic-full-name"]);
        let name = git.args(["--end-of-options", revision]).answer()?.unwrap_or_default();
        Ok(name.strip_prefix("refs/heads/").map(str::to_owned))
    }

    pub fn branch_tip(&self, branch: &str) -> Result<Option<CommitId>> {
        self.find(&format!("refs/heads/{branch}"))
    }

    pub fn setting(&self, key: &str) -> Result<Option<String>> {
        self.git().args(["config", "--get", key]).answer()
    }

    /// The patterns of the user's worktree, if it is sparse.
    pub fn sparse_patterns(&self) -> Result<Option<Vec<u8>>> {
        let Ok(patterns) = std::fs::read(self.git_dir.join("info/sparse-checkout")) else {
            return Ok(None);
        };
        let git = self.git().args(["config", "--type=bool", "--get"]);
        if git.arg("core.sparseCheckout").answer()?.as_deref() == Some("true") {
            return Ok(Some(patterns));
        }
        Ok(None)
    }

    /// `Name <address>`, as git would sign a commit.
    pub fn identity(&self) -> Result<String> {
        let ask = |who| self.git().args(["var", who]).answer();
        let known = ask("GIT_AUTHOR_IDENT")?.and(ask("GIT_COMMITTER_IDENT")?);
        let name = known.and_then(|ident| ident.rfind('>').map(|end| ident[..=end].to_owned()));
        name.ok_or_else(|| {
            Error::refused(
                Stage::Repository,
                "git has no identity here, so nothing can be committed in your name",
                "set one with `git config user.name NAME` and `git config user.email ADDRESS`, \
                 or only review with --no-fix",
            )
        })
    }

    /// `message` with the user's `Signed-off-by` line among its trailers.
    pub fn with_signoff(&self, message: &str) -> Result<String> {
        let trailer = format!("Signed-off-by: {}", self.identity()?);
        let git = self.git().args([
            "interpret-trailers",
            "--no-divider",
            "--if-exists=addIfDifferent",
            "--trailer",
            &trailer,
        ]);
        Ok(git.input(message).text()? + "\n")
    }

    /// Where git looks for hooks, `core.hooksPath` included.
    pub fn hooks_dir(&self) -> Result<PathBuf> {
        let git = Git::with_hooks_visible(&self.root);
        let path = git.args(["rev-parse", "--git-path", "hooks"]).bytes()?;
        Ok(self.root.join(os_string(path.trim_ascii_end())))
    }

    /// Whether `core.hooksPath` is set for all of the user's repositories, not just this one.
    pub fn shares_hooks(&self) -> Result<bool> {
        let git = Git::with_hooks_visible(&self.root).args([
            "config",
            "--show-scope",
            "--type=path",
            "--get",
            "core.hooksPath",
        ]);
        let answer = git.answer()?.unwrap_or_default();
        Ok(
            matches!(answer.split_once('\t'), Some(("global" | "system", path)) if Path::new(path).is_absolute()),
        )
    }

    /// Whether the user's index has this file.
    pub fn tracks(&self, path: &Path) -> Result<bool> {
        let git = self.git().env("GIT_LITERAL_PATHSPECS", "1");
        Ok(git.args(["ls-files", "--error-unmatch", "--"]).arg(path).answer()?.is_some())
    }

    /// Refuses while a rebase, merge or the like is half done: HEAD is not yet the user's work.
    pub fn ensure_settled(&self) -> Result<()> {
        const SIGNS: [(&str, &str); 6] = [
            ("rebase-apply/applying", "am"),
            ("rebase-apply", "rebase"),
            ("rebase-merge", "rebase"),
            ("MERGE_HEAD", "merge"),
            ("CHERRY_PICK_HEAD", "cherry-pick"),
            ("REVERT_HEAD", "revert"),
        ];
        match SIGNS.iter().find(|(sign, _)| self.git_dir.join(sign).exists()) {
            None => Ok(()),
            Some((_, verb)) => Err(Error::refused(
                Stage::Repository,
                format!("a {verb} is in progress"),
                format!(
                    "finish it with `git {verb} --continue`, or undo it with `git {verb} --abort`"
                ),
            )),
        }
    }

    /// Paths that differ from HEAD in the user's index or working tree, new ones included.
    pub fn uncommitted_paths(&self) -> Result<Vec<String>> {
        self.look_for_uncommitted_paths()?()
    }

    /// Starts [`Self::uncommitted_paths`], and returns the function that waits for them.
    pub fn look_for_uncommitted_paths(&self) -> Result<impl FnOnce() -> Result<Vec<String>>> {
        let status = self
            .git()
            .args(["status", "--porcelain", "-z", "--no-renames"])
            .args(["--untracked-files=normal", "--ignore-submodules=dirty"])
            .start()?;
        let path = |entry: &[u8]| Some(String::from_utf8_lossy(entry.get(3..)?).into_owned());
        Ok(move || Ok(fields(&status.bytes()?).filter_map(path).collect()))
    }

    /// Commits `tree` on `parent` in the user's name, signed if their settings ask for it.
    pub fn commit_tree(&self, tree: &str, parent: &CommitId, message: &str) -> Result<CommitId> {
        let wanted = self.git().args(["config", "--type=bool", "--get", "commit.gpgsign"]);
        let is_signed = wanted.answer()?.as_deref() == Some("true");
        let signing = if is_signed { "--gpg-sign" } else { "--no-gpg-sign" };
        let git = self.git().args(["commit-tree", signing, "-p", parent.as_str(), tree]);
        git.input(message).commit().map_err(|error| match is_signed {
            true => Error {
                hint: "make signing work, then run the same command again; the edits are kept until then".into(),
                ..error
            },
            false => error,
        })
    }

    /// Whether git shares the repository with other users.
    pub fn is_shared(&self) -> Result<bool> {
        let own = std::fs::read_to_string(self.common_dir.join("config")).unwrap_or_default();
        Ok(own.to_lowercase().contains("sharedrepository")
            && (self.setting("core.sharedRepository")?)
                .is_some_and(|it| !["false", "umask", "0", "0600"].contains(&&*it)))
    }
}
