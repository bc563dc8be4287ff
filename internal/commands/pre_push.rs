//! `implement hook pre-push`: verifies all that a push would give to the repository that it goes to.

use std::io::{self, IsTerminal};

use super::context::Context;
use super::hook_file::LEFTHOOK_ADVICE;
use crate::base::{CommitId, Error, Result, Stage, secrets, text};
use crate::git::{self, Branch, Repo};
use crate::verdicts::{self, History, Policy, Verification, VerifyOptions};

/// Refs that hold no work.
const UNGUARDED: [&str; 2] = ["refs/notes/", "refs/abcd/"];

/// What pre-commit sets for the hooks that it runs.
const PRE_COMMIT_VARIABLES: [&str; 3] =
    ["PRE_COMMIT", "PRE_COMMIT_TO_REF", "PRE_COMMIT_REMOTE_BRANCH"];

const UNNAMED_REMOTE: &str = "the hook did not say which remote this is for, so it is verified for all of them; \
    run `implement hook install` again, or have your own hook pass on its arguments";

/// Reads git's list of refs from stdin. No lines mean that nothing is pushed, so it refuses where a hook
/// manager has kept the list to itself.
pub fn read_pushed_refs() -> Result<String> {
    if io::stdin().is_terminal() {
        let message = "stdin is a terminal, and not git's list of refs";
        let hint = format!(
            "git runs this after `implement hook install`; with lefthook, {LEFTHOOK_ADVICE}"
        );
        return Err(Error::refused(Stage::Usage, message, hint));
    }
    let refs = io::read_to_string(io::stdin())
        .map_err(|cause| Error::io(Stage::Usage, "read", "stdin".as_ref(), &cause))?;
    let is_under_pre_commit =
        PRE_COMMIT_VARIABLES.iter().any(|name| std::env::var_os(name).is_some());
    if refs.trim().is_empty() && is_under_pre_commit {
        let message =
            "pre-commit does not pass on the refs that are pushed, so they cannot be verified";
        let hint = "take this entry out of .pre-commit-config.yaml, and run `implement hook install`, which keeps pre-commit's hook";
        return Err(Error::refused(Stage::Usage, message, hint));
    }
    Ok(refs)
}

/// Verifies each commit in `refs`, the list that git gives a pre-push hook. `remote` and `url` are the
/// hook's two arguments, if it has passed them on.
pub fn verify_push(
    context: &Context,
    remote: Option<&str>,
    url: Option<&str>,
    refs: &str,
) -> Result<Vec<(String, Verification)>> {
    let repo = context.repo()?;
    let history = History::load(&repo)?;
    let mut pushed_refs = Vec::new();
    for line in refs.lines().filter(|line| !line.trim().is_empty()) {
        pushed_refs.extend(PushedRef::read(&repo, line)?);
    }
    if pushed_refs.is_empty() {
        return Ok(Vec::new());
    }
    let mut recipients = possible_recipients(&repo, remote, url)?;
    if pushed_refs.iter().all(|pushed| pushed.theirs.is_none()) {
        for recipient in &mut recipients {
            if let Recipient::Remote(remote) = recipient
                && has_no_branch(&repo, remote)?
            {
                *recipient = Recipient::Unknown;
            }
        }
    }
    let is_remote_unknown = remote.is_none() && repo.config.remotes().len() > 1;
    let mut results = Vec::new();
    for pushed in pushed_refs {
        let mut verifications = Vec::new();
        for recipient in &recipients {
            verifications.extend(pushed.verify(&repo, &history, recipient)?);
        }
        let Some(mut worst) = verifications.into_iter().min_by_key(|result| result.verified) else {
            continue;
        };
        if !worst.verified && is_remote_unknown {
            worst.notes.push(UNNAMED_REMOTE.to_owned());
        }
        results.push((pushed.name.to_owned(), worst));
    }
    Ok(results)
}

/// A repository that a push may be going to.
enum Recipient<'a> {
    /// The one that this remote fetches from, so its remote-tracking branches say what it has.
    Remote(&'a str),
    /// One that the remote only pushes to, with the refs that it has listed for us.
    PushUrl { remote: &'a str, listing: String },
    /// One that is not known to have anything: an address that no remote has, or an empty repository.
    Unknown,
}

fn possible_recipients<'a>(
    repo: &'a Repo,
    named: Option<&str>,
    url: Option<&str>,
) -> Result<Vec<Recipient<'a>>> {
    let mut remotes = repo.config.remotes();
    if let Some(named) = named {
        remotes.retain(|remote| *remote == named || repo.config.url(remote) == Some(named));
        remotes.truncate(1);
    }
    let mut recipients = Vec::new();
    for remote in remotes {
        let urls = match url {
            Some(url) => url.to_owned(),
            None => {
                repo.git().args(["remote", "get-url", "--push", "--all", "--", remote]).text()?
            }
        };
        for url in urls.lines() {
            recipients.push(recipient_at(repo, remote, url)?);
        }
    }
    if recipients.is_empty() {
        recipients.push(Recipient::Unknown);
    }
    Ok(recipients)
}

/// `pushurl`, `pushInsteadOf` or a second `url` can send a push to another repository than the one that was
/// fetched from. Only that repository can say what it has.
fn recipient_at<'a>(repo: &Repo, remote: &'a str, url: &str) -> Result<Recipient<'a>> {
    let fetch_url = repo.git().args(["remote", "get-url", "--", remote]).text()?;
    if is_same_repository(url, &fetch_url) {
        return Ok(Recipient::Remote(remote));
    }
    let list = repo.git().args(["ls-remote", "--", url, "HEAD", "refs/heads/*"]);
    let listing = list.text().map_err(|error| Error {
        message: format!(
            "{remote} pushes to another address than it fetches from, and what is there is not known: {}",
            error.message
        ),
        hint: "fix what git reports, or push with --no-verify".into(),
        ..error
    })?;
    Ok(Recipient::PushUrl { remote, listing })
}

/// After `git remote set-url`, the remote-tracking branches are still those of the old repository. So a push
/// that only makes new refs asks whether it is the first. A remote that does not answer is taken to be as fetched.
fn has_no_branch(repo: &Repo, remote: &str) -> Result<bool> {
    let list =
        repo.git().env("GIT_TERMINAL_PROMPT", "0").args(["ls-remote", "--heads", "--", remote]);
    Ok(list.answer()?.is_some_and(|branches| branches.is_empty()))
}

/// Whether two addresses are sure to be one repository, as a forge's HTTPS and SSH addresses are.
fn is_same_repository(one: &str, other: &str) -> bool {
    if one == other {
        return true;
    }
    match (hosted_repository(one), hosted_repository(other)) {
        (Some(one), Some(other)) => one == other,
        _ => false,
    }
}

/// The host and the path of an address on a forge. `None` for any other: a path over SSH depends on the
/// account, unless that is the forge's shared `git`.
fn hosted_repository(url: &str) -> Option<(String, &str)> {
    let (host, path) = match url.split_once("://") {
        Some(("http" | "https", rest)) => {
            let (authority, path) = rest.split_once('/')?;
            (authority.rsplit('@').next()?, path)
        }
        Some(("ssh", rest)) => rest.strip_prefix("git@")?.split_once('/')?,
        Some(_) => return None,
        None => url.strip_prefix("git@")?.split_once(':')?,
    };
    let path = path.trim_matches('/');
    Some((host.to_lowercase(), path.strip_suffix(".git").unwrap_or(path)))
}

/// One ref of a push.
struct PushedRef<'a> {
    /// The branch, or the full name of any other ref.
    name: &'a str,
    commit: CommitId,
    /// What the recipient holds under that name now.
    theirs: Option<&'a str>,
}

impl<'a> PushedRef<'a> {
    /// `None` for a line that adds no work to the recipient.
    fn read(repo: &Repo, line: &'a str) -> Result<Option<Self>> {
        let words: Vec<&str> = line.split_whitespace().collect();
        let [_, .., ours, reference, theirs] = words[..] else {
            let line = text::one_line(line, 200);
            let message = format!("`{line}` is not a line of git's list of refs");
            let hint = "pass on what git gives the hook, unchanged";
            return Err(Error::refused(Stage::Usage, message, hint));
        };
        if is_absent(ours) || UNGUARDED.iter().any(|start| reference.starts_with(start)) {
            return Ok(None);
        }
        let Some(commit) = repo.find(ours)? else {
            let message = format!(
                "{reference} would hold something other than a commit, which no review covers"
            );
            let hint = "if you mean that, push it with --no-verify";
            return Err(Error::refused(Stage::Repository, message, hint));
        };
        ensure_no_secret_in_tag(repo, reference, ours, &commit)?;
        Ok(Some(Self {
            name: reference.strip_prefix("refs/heads/").unwrap_or(reference),
            commit,
            theirs: if is_absent(theirs) { None } else { Some(theirs) },
        }))
    }

    /// Verifies all that the recipient's default branch lacks. `None` if it lacks nothing.
    fn verify(
        &self,
        repo: &Repo,
        history: &History,
        recipient: &Recipient,
    ) -> Result<Option<Verification>> {
        let commit = &self.commit;
        let (target, base) = match self.target(repo, recipient)? {
            Some(target) => {
                let base = repo.merge_base(&target.tip, commit, &target.name)?;
                (target, base)
            }
            None => match repo.empty_root(commit)? {
                Some(root) => (Branch::at(commit), root),
                None => return first_push(repo, commit).map(Some),
            },
        };
        if base == *commit {
            return Ok(None);
        }
        let policy = Policy::of(repo, &target, None)?;
        let options = VerifyOptions { carry: true, ..VerifyOptions::default() };
        verdicts::verify_range(repo, history, commit, &base, &policy, options).map(Some)
    }

    /// The recipient's default branch, if it is known to have one.
    fn target(&self, repo: &Repo, recipient: &Recipient) -> Result<Option<Branch>> {
        let known = match recipient {
            Recipient::Remote(remote) => git::default_branch_of(repo, remote, &self.commit)?,
            Recipient::PushUrl { remote, listing } => {
                listed_default_branch(repo, remote, listing, &self.commit)?
            }
            Recipient::Unknown => None,
        };
        let Some(branch) = known else {
            if !git::is_default_name(repo, self.name)? {
                return Ok(None);
            }
            return Ok(self.their_tip(repo)?.as_ref().map(Branch::at));
        };
        if let Recipient::Remote(remote) = recipient
            && branch.name == self.name
            && branch.remote.as_deref() == Some(*remote)
        {
            // Git has just asked the remote, while the tracking ref may be out of date.
            return Ok(self.their_tip(repo)?.map(|tip| Branch { tip, ..branch }));
        }
        branch.ensure_certain("push with --no-verify")?;
        Ok(Some(branch))
    }

    fn their_tip(&self, repo: &Repo) -> Result<Option<CommitId>> {
        let Some(theirs) = self.theirs else {
            return Ok(None);
        };
        match repo.find(theirs)? {
            Some(tip) => Ok(Some(tip)),
            None => Err(unknown_tip(self.name, "fetch from that remote, and push again")),
        }
    }
}

/// Git writes zeros for a ref that does not exist.
fn is_absent(id: &str) -> bool {
    id.bytes().all(|digit| digit == b'0')
}

fn unknown_tip(branch: &str, hint: &str) -> Error {
    let message = format!(
        "the remote's {branch} has commits that are not here, so there is no base to verify from"
    );
    Error::refused(Stage::Repository, message, hint)
}

/// The default branch in the output of `git ls-remote`: the one that has the name of the remote's own, or
/// else `HEAD`.
fn listed_default_branch(
    repo: &Repo,
    remote: &str,
    listing: &str,
    commit: &CommitId,
) -> Result<Option<Branch>> {
    let mut candidates = Vec::new();
    if let Some(fetched) = git::default_branch_of(repo, remote, commit)?
        && fetched.guess.is_none()
    {
        candidates.push(format!("refs/heads/{}", fetched.name));
    }
    candidates.push("HEAD".to_owned());
    for reference in candidates {
        let line_end = format!("\t{reference}");
        let Some(id) = listing.lines().find_map(|line| line.strip_suffix(&line_end)) else {
            continue;
        };
        let Some(tip) = repo.find(id)? else {
            let hint = format!(
                "run `git fetch \"$(git remote get-url --push {})\" {}`, and push again",
                text::shell_word(remote),
                text::shell_word(&reference)
            );
            return Err(unknown_tip(reference.trim_start_matches("refs/heads/"), &hint));
        };
        return Ok(Some(Branch::at(&tip)));
    }
    Ok(None)
}

/// A review needs a base, so none can cover the files of a first commit.
fn first_push(repo: &Repo, commit: &CommitId) -> Result<Verification> {
    Verification::without_base(
        repo,
        commit,
        "would bring its whole history, which no review covers, to a remote that has no default branch as far as is known here",
        "if the remote has one, fetch it and push again; if this is its first push, use `git push --no-verify`",
    )
}

/// An annotated tag has a message of its own, which is pushed with it and which no review has read. `object`
/// is what is pushed: `commit` itself, a tag of it, or a tag of such a tag.
fn ensure_no_secret_in_tag(
    repo: &Repo,
    reference: &str,
    object: &str,
    commit: &CommitId,
) -> Result<()> {
    let mut object = object.to_owned();
    while object != commit.as_str() {
        let Some(tag) = repo.git().args(["cat-file", "tag", &object]).answer()? else {
            break;
        };
        for variable in secrets::variables(&[]) {
            // A value that the tagged files hold is for the verification of the commit to judge.
            if tag.contains(&variable.value) && !files_contain(repo, commit, &variable.value)? {
                let reference = secrets::mask(reference);
                let message =
                    format!("{reference} has the value of {} in its message", variable.name);
                let hint = "write the tag again without it, with `git tag --force --annotate`";
                return Err(Error::refused(Stage::Repository, message, hint));
            }
        }
        match tag.lines().next().and_then(|line| line.strip_prefix("object ")) {
            Some(tagged) => object = tagged.to_owned(),
            None => break,
        }
    }
    Ok(())
}

fn files_contain(repo: &Repo, commit: &CommitId, value: &str) -> Result<bool> {
    // The value goes through stdin, since other users can read a command line.
    let grep = repo
        .git()
        .args(["grep", "--quiet", "--fixed-strings", "--no-textconv", "--no-recurse-submodules"])
        .args(["-f", "-", commit.as_str(), "--"])
        .input(value);
    Ok(grep.answer()?.is_some())
}

#[cfg(test)]
mod tests {
    use super::is_same_repository;

    #[test]
    fn only_spellings_of_one_repository_on_a_forge_are_the_same() {
        let cases = [
            ("git@forge.example:team/app.git", true),
            ("ssh://git@forge.example/team/app", true),
            ("https://me:word@Forge.example/team/app/", true),
            ("git@forge.example:me/app.git", false),
            ("git@mirror.example:team/app.git", false),
            ("ssh://git@forge.example:2222/team/app.git", false),
            ("me@forge.example:team/app.git", false),
            ("file://forge.example/team/app.git", false),
            ("../team/app.git", false),
        ];
        for (url, is_same) in cases {
            assert_eq!(
                is_same_repository(url, "https://forge.example/team/app.git"),
                is_same,
                "{url}"
            );
        }
    }
}
