//! The user's repository: where it is, what is checked out, its settings and its history.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};

use git2::{ObjectFormat, ObjectType, Oid};

use super::config::GitConfig;
use super::objects::Objects;
use super::program::{Git, error_line, lossy, nul_fields, object_id, path_of_bytes};
use crate::base::{CommitId, Error, Result, Stage, did_you_mean, text};

/// A brief lists this many commit messages, the newest ones.
const MOST_MESSAGES: usize = 100;

/// Arguments of `git rev-parse` that print HEAD's commit and then its branch.
const HEAD_QUERY: [&str; 4] = ["HEAD", "--symbolic-full-name", "HEAD", "--"];

/// What git leaves in its directory while a command is half done, and that command.
const UNFINISHED_COMMANDS: [(&str, &str); 6] = [
    ("rebase-apply/applying", "am"),
    ("rebase-apply", "rebase"),
    ("rebase-merge", "rebase"),
    ("MERGE_HEAD", "merge"),
    ("CHERRY_PICK_HEAD", "cherry-pick"),
    ("REVERT_HEAD", "revert"),
];

#[derive(Clone, Debug)]
pub struct Repo {
    /// The top of the user's worktree.
    pub root: PathBuf,
    /// This worktree's own git directory.
    pub git_dir: PathBuf,
    /// The git directory that all worktrees share.
    pub common_dir: PathBuf,
    pub config: GitConfig,
    pub is_sha256: bool,
    pub(super) is_shallow: bool,
    /// `None` before the first commit.
    head: Option<Head>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Head {
    pub commit: CommitId,
    /// `None` when detached.
    pub branch: Option<String>,
}

impl Head {
    /// Reads the lines that [`HEAD_QUERY`] prints.
    fn parse(lines: &[&[u8]]) -> Option<Self> {
        let [commit, name, ..] = lines else {
            return None;
        };
        let branch = name.strip_prefix(b"refs/heads/").map(lossy);
        Some(Self { commit: lossy(commit).parse().ok()?, branch })
    }
}

impl Repo {
    /// Finds the repository that `dir` is in.
    pub fn discover(dir: &Path) -> Result<Self> {
        refuse_jujutsu_workspace(dir)?;
        let output = Git::at(dir)
            .args(["rev-parse", "--path-format=absolute", "--show-toplevel", "--git-dir"])
            .args(["--git-common-dir", "--show-object-format", "--is-shallow-repository"])
            .args(HEAD_QUERY)
            .output()?;
        // With no commits yet, git fails at HEAD, after printing everything before it.
        let lines: Vec<&[u8]> = output.stdout.split(|byte| *byte == b'\n').collect();
        let [root, git_dir, common_dir, format, shallow, head @ ..] = &lines[..] else {
            let message =
                format!("{} is not in a git working tree ({})", dir.display(), error_line(&output));
            let hint = "run it inside a git repository, or name one with -C DIR";
            return Err(Error::refused(Stage::Repository, message, hint));
        };
        let config = GitConfig::read(dir)?;
        Ok(Self {
            root: path_of_bytes(root),
            git_dir: path_of_bytes(git_dir),
            common_dir: path_of_bytes(common_dir),
            config,
            is_sha256: *format == b"sha256",
            is_shallow: *shallow == b"true",
            head: Head::parse(head),
        })
    }

    pub fn git(&self) -> Git {
        Git::at(&self.root)
    }

    pub fn objects(&self) -> Result<Objects> {
        let ignores_case = self.config.ignores_case();
        Objects::open(&self.root, &self.common_dir, self.object_format(), ignores_case)
    }

    fn object_format(&self) -> ObjectFormat {
        if self.is_sha256 { ObjectFormat::Sha256 } else { ObjectFormat::Sha1 }
    }

    /// The id that a blob with exactly the bytes of this file has.
    pub fn hash_file(&self, file: &Path) -> Option<String> {
        let oid = Oid::hash_file_ext(ObjectType::Blob, file, self.object_format()).ok()?;
        Some(oid.to_string())
    }

    // What is checked out.

    /// What was checked out when the command began.
    pub fn head(&self) -> Result<&Head> {
        self.head.as_ref().ok_or_else(|| {
            let hint = "make a first commit, then commit the work to be reviewed";
            Error::refused(Stage::Repository, "this branch has no commits yet", hint)
        })
    }

    /// What is checked out at this moment.
    pub fn head_now(&self) -> Result<Option<Head>> {
        let answer = self.git().arg("rev-parse").args(HEAD_QUERY).answer()?.unwrap_or_default();
        let lines: Vec<&[u8]> = answer.lines().map(str::as_bytes).collect();
        Ok(Head::parse(&lines))
    }

    /// Refuses while a rebase, merge or the like is half done: HEAD is not yet the user's work.
    pub fn ensure_settled(&self) -> Result<()> {
        for (file, verb) in UNFINISHED_COMMANDS {
            if self.git_dir.join(file).exists() {
                let message = format!("a {verb} is in progress");
                let hint = format!(
                    "finish it with `git {verb} --continue`, or undo it with `git {verb} --abort`"
                );
                return Err(Error::refused(Stage::Repository, message, hint));
            }
        }
        Ok(())
    }

    /// Paths that differ from HEAD in the user's index or working tree, new ones included.
    pub fn uncommitted_paths(&self) -> Result<Vec<String>> {
        let status = self
            .git()
            .args(["status", "--porcelain", "-z", "--no-renames"])
            .args(["--untracked-files=normal", "--ignore-submodules=dirty"])
            .bytes()?;
        // An entry is two letters, a space and the path.
        Ok(nul_fields(&status).filter_map(|entry| entry.get(3..)).map(lossy).collect())
    }

    /// The branch that is checked out, if HEAD can be read and is on one.
    pub fn checked_out(&self) -> Option<&str> {
        self.head().ok()?.branch.as_deref()
    }

    /// Whether the user's index has this file.
    pub fn tracks(&self, path: &Path) -> Result<bool> {
        let git = self.git().env("GIT_LITERAL_PATHSPECS", "1");
        git.args(["ls-files", "--error-unmatch", "--"]).arg(path).succeeds()
    }

    /// The top directory of every worktree.
    pub fn worktrees(&self) -> Result<Vec<PathBuf>> {
        let listing = self.git().args(["worktree", "list", "--porcelain"]).bytes()?;
        let lines = listing.split(|byte| *byte == b'\n');
        Ok(lines.filter_map(|line| line.strip_prefix(b"worktree ")).map(path_of_bytes).collect())
    }

    // Revisions and branches.

    pub fn find(&self, revision: &str) -> Result<Option<CommitId>> {
        let git = self.git().args(["rev-parse", "--verify", "--quiet", "--end-of-options"]);
        let answer = git.arg(format!("{revision}^{{commit}}")).answer()?;
        answer.as_deref().map(object_id).transpose()
    }

    /// The commit that the user named with `flag`.
    pub fn resolve(&self, revision: &str, flag: &str) -> Result<CommitId> {
        self.find(revision)?.ok_or_else(|| {
            let message = format!("{flag} `{revision}` names no commit in this repository");
            let fetch = if self.is_shallow { "git fetch --unshallow" } else { "git fetch" };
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

    /// The local branches, and their tips.
    pub fn branches(&self) -> Result<Vec<(String, CommitId)>> {
        let format = "--format=%(refname:lstrip=2) %(objectname)";
        let listing = self.git().args(["for-each-ref", format, "refs/heads/"]).text()?;
        let mut branches = Vec::new();
        for line in listing.lines() {
            if let Some((name, tip)) = line.split_once(' ')
                && let Ok(tip) = tip.parse()
            {
                branches.push((name.to_owned(), tip));
            }
        }
        Ok(branches)
    }

    /// The local branches whose tip is `commit`.
    pub fn branches_at(&self, commit: &CommitId) -> Result<Vec<String>> {
        let branches = self.branches()?.into_iter();
        Ok(branches.filter(|(_, tip)| tip == commit).map(|(name, _)| name).collect())
    }

    // Settings.

    pub fn setting(&self, key: &str) -> Result<Option<String>> {
        self.git().args(["config", "--get", key]).answer()
    }

    fn is_enabled(&self, key: &str) -> Result<bool> {
        let value = self.git().args(["config", "--type=bool", "--get", key]).answer()?;
        Ok(value.as_deref() == Some("true"))
    }

    /// The remote that was named, or else `origin` or the only one.
    pub fn remote<'a>(&'a self, named: Option<&'a str>) -> Result<&'a str> {
        let remotes = self.config.remotes();
        if remotes.is_empty() {
            let hint = "add one with `git remote add origin URL`";
            return Err(Error::refused(Stage::Repository, "this repository has no remote", hint));
        }
        if let Some(name) = named {
            if remotes.contains(&name) {
                return Ok(name);
            }
            let message = format!("there is no remote `{name}`");
            return Err(Error::refused(Stage::Repository, message, did_you_mean(name, remotes)));
        }
        if let [name] | [name @ "origin", ..] = remotes[..] {
            return Ok(name);
        }
        let hint = "name one with --remote NAME";
        Err(Error::refused(Stage::Repository, "no remote is called origin", hint))
    }

    /// The patterns of the user's worktree, if it is sparse.
    pub fn sparse_patterns(&self) -> Result<Option<Vec<u8>>> {
        match fs::read(self.git_dir.join("info/sparse-checkout")) {
            Ok(patterns) if self.is_enabled("core.sparseCheckout")? => Ok(Some(patterns)),
            _ => Ok(None),
        }
    }

    /// Whether the repository's own settings have git share it with other users.
    pub fn is_shared(&self) -> Result<bool> {
        let git = self.git().args(["config", "--local", "--get", "core.sharedRepository"]);
        let value = git.answer()?;
        Ok(!matches!(value.as_deref(), None | Some("false" | "umask" | "0" | "0600")))
    }

    /// Where git looks for hooks, `core.hooksPath` included.
    pub fn hooks_dir(&self) -> Result<PathBuf> {
        let git = Git::with_hooks_visible(&self.root);
        let path = git.args(["rev-parse", "--git-path", "hooks"]).bytes()?;
        Ok(self.root.join(path_of_bytes(path.trim_ascii_end())))
    }

    /// Whether `core.hooksPath` is set for all of the user's repositories, not just this one.
    pub fn shares_hooks(&self) -> Result<bool> {
        let answer = Git::with_hooks_visible(&self.root)
            .args(["config", "--show-scope", "--type=path", "--get", "core.hooksPath"])
            .answer()?
            .unwrap_or_default();
        let (scope, path) = answer.split_once('\t').unwrap_or_default();
        Ok(matches!(scope, "global" | "system") && Path::new(path).is_absolute())
    }

    // Committing.

    /// `Name <address>`, as git would put it on a commit.
    pub fn identity(&self) -> Result<String> {
        let author = self.git().args(["var", "GIT_AUTHOR_IDENT"]).answer()?;
        let committer = self.git().args(["var", "GIT_COMMITTER_IDENT"]).answer()?;
        if author.is_some()
            && let Some(committer) = committer
            && let Some(end) = committer.rfind('>')
        {
            return Ok(committer[..=end].to_owned());
        }
        Err(Error::refused(
            Stage::Repository,
            "git has no identity here, so nothing can be committed in your name",
            "set one with `git config user.name NAME` and `git config user.email ADDRESS`, \
             or only review with --no-fix",
        ))
    }

    /// `message` with the user's `Signed-off-by` line among its trailers.
    pub fn with_signoff(&self, message: &str) -> Result<String> {
        let trailer = format!("Signed-off-by: {}", self.identity()?);
        let signed = self
            .git()
            .args(["interpret-trailers", "--no-divider", "--if-exists=addIfDifferent"])
            .args(["--trailer", &trailer])
            .input(message)
            .text()?;
        Ok(signed + "\n")
    }

    /// Commits `tree` on `parent` in the user's name, signed if their settings ask for it.
    pub fn commit_tree(&self, tree: &str, parent: &CommitId, message: &str) -> Result<CommitId> {
        let is_signed = self.is_enabled("commit.gpgsign")?;
        let signing = if is_signed { "--gpg-sign" } else { "--no-gpg-sign" };
        let git = self.git().args(["commit-tree", signing, "-p", parent.as_str(), tree]);
        match git.input(message).commit() {
            Err(error) if is_signed => {
                let hint = "make signing work, then run the same command again; \
                            the edits are kept until then";
                Err(Error { hint: hint.into(), ..error })
            }
            result => result,
        }
    }

    // History.

    /// Where `head` left `base`, which the user knows as `name`.
    pub fn merge_base(&self, base: &CommitId, head: &CommitId, name: &str) -> Result<CommitId> {
        if base == head {
            return Ok(base.clone());
        }
        let git = self.git().args(["merge-base", base.as_str(), head.as_str()]);
        let Some(found) = git.answer()? else {
            let message = format!("{} has no merge base with {name}", head.short());
            return Err(self.missing_history(&message));
        };
        object_id(&found)
    }

    /// The error for a base that cannot be found, with the hint that fits this kind of clone.
    pub fn missing_history(&self, message: &str) -> Error {
        let fetch = match self.config.single_branch() {
            Some((remote, _)) => {
                let remote = text::shell_word(remote);
                let deepen = if self.is_shallow { " --unshallow" } else { "" };
                format!("git remote set-branches {remote} '*' && git fetch{deepen} {remote}")
            }
            None if self.is_shallow => "git fetch --unshallow".to_owned(),
            None => {
                let hint = "fetch the branch to compare against, or name a commit with --base REV";
                return Error::refused(Stage::Repository, message, hint);
            }
        };
        let kind = if self.is_shallow { "shallow" } else { "single-branch" };
        let hint = format!("fetch the history with `{fetch}` (in CI: fetch-depth 0)");
        Error::refused(Stage::Repository, format!("{message} in this {kind} clone"), hint)
    }

    /// Whether `commit` is `descendant` or part of its history. A missing commit is not.
    pub fn is_ancestor(&self, commit: &CommitId, descendant: &CommitId) -> Result<bool> {
        if commit == descendant {
            return Ok(true);
        }
        let git = self.git().args(["merge-base", "--is-ancestor"]);
        git.args([commit.as_str(), descendant.as_str()]).succeeds()
    }

    /// `head` and its first parents, up to `most` commits in all.
    pub fn first_parents(&self, head: &CommitId, most: usize) -> Result<Vec<CommitId>> {
        let limit = format!("--max-count={most}");
        let git = self.git().args(["rev-list", "--first-parent", &limit, head.as_str(), "--"]);
        git.text()?.lines().map(object_id).collect()
    }

    /// The commits that `head` has and `base` lacks, newest first.
    pub fn commits_between(&self, base: &CommitId, head: &CommitId) -> Result<Vec<CommitId>> {
        let git = self.git().args(["rev-list", &format!("{base}..{head}"), "--"]);
        git.text()?.lines().map(object_id).collect()
    }

    /// The oldest commit before `head`, along its first parents, that one of `others` is or
    /// branches off.
    pub fn oldest_fork(
        &self,
        head: &CommitId,
        others: &HashSet<&CommitId>,
    ) -> Result<Option<CommitId>> {
        if others.is_empty() {
            return Ok(None);
        }
        let mut tips = format!("{head}\n");
        for other in others {
            tips += &format!("{other}\n");
        }
        let git = self.git().args(["rev-list", "--first-parent", "--parents", "--stdin"]);
        let listing = git.input(tips).text()?;
        let others: Vec<&str> = others.iter().map(|other| other.as_str()).collect();
        oldest_fork_in(&listing, head.as_str(), &others).map(object_id).transpose()
    }

    /// The commit that the history of `head` begins with, if that has no files.
    pub fn empty_root(&self, head: &CommitId) -> Result<Option<CommitId>> {
        let git = self.git().args(["rev-list", "--first-parent", "--max-parents=0"]);
        let root = git.args([head.as_str(), "--"]).commit()?;
        let files = self.git().args(["ls-tree", "--full-tree", root.as_str()]).bytes()?;
        if files.is_empty() {
            return Ok(Some(root));
        }
        Ok(None)
    }

    /// The messages of the commits after `base`, oldest first.
    pub fn messages(&self, base: &CommitId, head: &CommitId) -> Result<Vec<String>> {
        let listing = self
            .git()
            .args(["rev-list", "--reverse", "--encoding=UTF-8", "--format=%B%x00"])
            .args([&format!("--max-count={MOST_MESSAGES}"), &format!("{base}..{head}"), "--"])
            .bytes()?;
        let mut messages = Vec::new();
        for entry in nul_fields(&listing) {
            // An entry is the line `commit ID`, and then the message.
            if let Some((_, message)) = lossy(entry).trim_start().split_once('\n') {
                messages.push(message.trim().to_owned());
            }
        }
        Ok(messages)
    }
}

/// Refuses `dir` if a `.jj` is nearer to it than any `.git`. Git would find the repository around
/// that workspace, and we would review the wrong work.
fn refuse_jujutsu_workspace(dir: &Path) -> Result<()> {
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

/// [`Repo::oldest_fork`], for a `listing` in which each line is a commit followed by its parents.
fn oldest_fork_in<'a>(listing: &'a str, head: &'a str, others: &[&'a str]) -> Option<&'a str> {
    let mut first_parent = HashMap::new();
    for line in listing.lines() {
        let mut commits = line.split(' ');
        if let Some(commit) = commits.next()
            && let Some(parent) = commits.next()
        {
            first_parent.insert(commit, parent);
        }
    }
    // How many commits lie between `head` and each of its first parents.
    let mut depths = HashMap::new();
    let mut next = Some(head);
    while let Some(commit) = next {
        depths.insert(commit, depths.len());
        next = first_parent.get(commit).copied();
    }
    let mut forks = Vec::new();
    for other in others {
        let mut history =
            std::iter::successors(Some(*other), |commit| first_parent.get(commit).copied());
        forks.extend(history.find(|commit| depths.contains_key(commit)));
    }
    forks.into_iter().filter(|fork| *fork != head).max_by_key(|fork| depths[fork])
}

#[cfg(test)]
mod tests {
    use super::oldest_fork_in;

    #[test]
    fn the_oldest_fork_lies_on_the_first_parents_of_the_head() {
        let listing = "later head\nhead b merged\nb a\nside a\na root\nroot\nunrelated";
        let cases: [(&[&str], _); 5] = [
            (&["b"], Some("b")),
            (&["b", "side"], Some("a")),
            (&["head", "later"], None),
            (&["unrelated"], None),
            (&["merged"], None),
        ];
        for (others, expected) in cases {
            assert_eq!(oldest_fork_in(listing, "head", others), expected, "{others:?}");
        }
    }
}
