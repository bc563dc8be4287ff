//! Signed data that travels through a remote. Each parcel is a commit with a ref of its own under
//! `refs/abcd/verdicts/`, named by its content, so that no two pushes compete.

use super::repo::Repo;
use crate::base::limits::SETTINGS_BYTES;
use crate::base::{CommitId, Error, Result, Stage, did_you_mean};

const REFS: &str = "refs/abcd/verdicts";
const DATA: &str = "summary.json";
const SIGNATURE: &str = "summary.sig";
/// Anyone who can push can send a parcel, so a larger file is not read.
pub const PARCEL_BYTES: usize = 8 * SETTINGS_BYTES;

pub struct SignedVerdicts {
    pub data: Vec<u8>,
    pub signature: Option<Vec<u8>>,
}

impl Repo {
    /// The remote that was named, or else `origin` or the only one.
    pub fn remote<'a>(&'a self, named: Option<&'a str>) -> Result<&'a str> {
        let remotes = self.wiring.remotes();
        let (message, hint) = match (named, &remotes[..]) {
            (_, []) => (
                "this repository has no remote".into(),
                "add one with `git remote add origin URL`".into(),
            ),
            (Some(name), _) if remotes.contains(&name) => return Ok(name),
            (None, [name] | [name @ "origin", ..]) => return Ok(name),
            (Some(name), _) => {
                (format!("there is no remote `{name}`"), did_you_mean(name, remotes))
            }
            (None, _) => {
                ("no remote is called origin".to_owned(), "name one with --remote NAME".to_owned())
            }
        };
        Err(Error::refused(Stage::Repository, message, hint))
    }

    /// Pushes `data` with its signature, and returns the ref that the remote has it under.
    pub fn send_parcel(&self, remote: &str, data: &[u8], signature: &[u8]) -> Result<String> {
        let mut listing = String::new();
        for (name, bytes) in [(DATA, data), (SIGNATURE, signature)] {
            let blob = self.git().args(["hash-object", "-w", "--stdin"]).input(bytes).text()?;
            listing += &format!("100644 blob {blob}\t{name}\n");
        }
        let tree = self.git().arg("mktree").input(listing).text()?;
        let commit = self.timeless_commit("Verdicts", &tree, None)?;
        let reference = format!("{REFS}/{commit}");
        let push = self.git().args([
            "push",
            "--quiet",
            "--no-follow-tags",
            "--no-signed",
            "--recurse-submodules=no",
        ]);
        push.args(["--", remote, &format!("+{commit}:{reference}")]).run()?;
        Ok(reference)
    }

    /// Fetches the remote's parcels. A ref that holds none gives `None`.
    pub fn fetch_parcels(&self, remote: &str) -> Result<Vec<Option<SignedVerdicts>>> {
        let mirror = format!("refs/abcd/remotes/{remote}/");
        let fetch = self.git().setting("fetch.pruneTags=false").args([
            "fetch",
            "--quiet",
            "--prune",
            "--no-tags",
            "--refmap=",
        ]);
        let fetch = fetch.args(["--no-write-fetch-head", "--recurse-submodules=no", "--no-filter"]);
        fetch.args(["--", remote, &format!("+{REFS}/*:{mirror}*")]).run()?;
        let listing =
            self.git().args(["for-each-ref", "--format=%(objectname)", &mirror]).text()?;
        let objects = self.objects()?;
        let open = |id: &str| {
            let commit: CommitId = id.parse().ok()?;
            let file = |name| objects.small_file(&commit, name, PARCEL_BYTES);
            Some(SignedVerdicts { data: file(DATA)?, signature: file(SIGNATURE) })
        };
        Ok(listing.lines().map(open).collect())
    }
}
