//! Signed verdicts: making and checking their SSH signatures with `ssh-keygen`, and passing them
//! through a remote.
//!
//! They travel as parcels. A parcel is a commit with a ref of its own under `refs/abcd/verdicts/`,
//! named by its content, so that no two pushes compete.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use tempfile::TempDir;

use super::objects::Objects;
use super::program::error_line;
use super::repo::Repo;
use super::snapshot::reproducible_commit;
use crate::base::limits::SETTINGS_BYTES;
use crate::base::{CommitId, Error, Result, Stage};
use crate::process;

/// Keeps a signature on a commit or a file from being passed off as one on a verdict.
pub const NAMESPACE: &str = "abcd-verdict";
const SSH_KEYGEN: &str = "ssh-keygen";

/// Our own setting. Git has one `user.signingKey` for all formats, which a user of GPG needs for commits.
const OWN_KEY: &str = "abcd.signingKey";
const GIT_KEY: &str = "user.signingKey";
const KEY_COMMAND: &str = "gpg.ssh.defaultKeyCommand";

const PARCEL_REFS: &str = "refs/abcd/verdicts";
const DATA_FILE: &str = "summary.json";
const SIGNATURE_FILE: &str = "summary.sig";
/// Anyone who can push can send a parcel, so a larger file is not read.
pub const PARCEL_BYTES: usize = 8 * SETTINGS_BYTES;

/// What a parcel holds.
pub struct SignedVerdicts {
    pub data: Vec<u8>,
    pub signature: Option<Vec<u8>>,
}

/// Pushes `data` with its signature, and returns the ref that the remote has it under.
pub fn send_parcel(repo: &Repo, remote: &str, data: &[u8], signature: &[u8]) -> Result<String> {
    let mut listing = String::new();
    for (name, bytes) in [(DATA_FILE, data), (SIGNATURE_FILE, signature)] {
        let blob = repo.git().args(["hash-object", "-w", "--stdin"]).input(bytes).text()?;
        listing += &format!("100644 blob {blob}\t{name}\n");
    }
    let tree = repo.git().arg("mktree").input(listing).text()?;
    let commit = reproducible_commit(repo, "Verdicts", &tree, None)?;
    let reference = format!("{PARCEL_REFS}/{commit}");
    repo.git()
        .args(["push", "--quiet", "--no-follow-tags", "--no-signed", "--recurse-submodules=no"])
        .args(["--", remote, &format!("+{commit}:{reference}")])
        .run()?;
    Ok(reference)
}

/// Fetches the remote's parcels. A ref that holds none gives `None`.
pub fn fetch_parcels(repo: &Repo, remote: &str) -> Result<Vec<Option<SignedVerdicts>>> {
    let mirror = format!("refs/abcd/remotes/{remote}/");
    repo.git()
        .setting("fetch.pruneTags=false")
        .args(["fetch", "--quiet", "--prune", "--no-tags", "--refmap="])
        .args(["--no-write-fetch-head", "--recurse-submodules=no", "--no-filter"])
        .args(["--", remote, &format!("+{PARCEL_REFS}/*:{mirror}*")])
        .run()?;
    let listing = repo.git().args(["for-each-ref", "--format=%(objectname)", &mirror]).text()?;
    let objects = repo.objects()?;
    Ok(listing.lines().map(|id| open_parcel(&objects, id)).collect())
}

fn open_parcel(objects: &Objects, id: &str) -> Option<SignedVerdicts> {
    let commit: CommitId = id.parse().ok()?;
    Some(SignedVerdicts {
        data: objects.small_file(&commit, DATA_FILE, PARCEL_BYTES)?,
        signature: objects.small_file(&commit, SIGNATURE_FILE, PARCEL_BYTES),
    })
}

/// A detached signature on `data`, made with the user's SSH key.
pub fn sign(repo: &Repo, data: &[u8]) -> Result<Vec<u8>> {
    let files = KeygenFiles::new()?;
    let key = match signing_key(repo)? {
        SigningKey::File(file) => file,
        SigningKey::Public(key) => files.write("key.pub", key.as_bytes())?,
    };
    let program = repo.setting("gpg.ssh.program")?;
    let data = files.write("data", data)?;
    let mut command = process::command(program.as_deref().unwrap_or(SSH_KEYGEN));
    command.args(["-Y", "sign", "-n", NAMESPACE, "-f"]).arg(&key).arg(&data);
    let output = run(command, None)?;
    if output.status.success()
        && let Ok(signature) = fs::read(data.with_extension("sig"))
    {
        return Ok(signature);
    }
    let message = format!("cannot sign with {}: {}", key.display(), error_line(&output));
    let hint = "unlock the key, as with `ssh-add`, and try again";
    Err(Error::refused(Stage::Repository, message, hint))
}

enum SigningKey {
    File(PathBuf),
    /// A public key, whose private half is with `ssh-agent`.
    Public(String),
}

/// The key of our own setting, or else the one that git would sign a commit with over SSH.
fn signing_key(repo: &Repo) -> Result<SigningKey> {
    for setting in [OWN_KEY, GIT_KEY] {
        let git = repo.git().args(["config", "--type=path", "--get", setting]);
        let Some(value) = git.answer()? else {
            continue;
        };
        if let Some(key) = literal_key(&value) {
            return Ok(key);
        }
        let file = repo.root.join(&value);
        if file.is_file() {
            return Ok(SigningKey::File(file));
        }
        if setting == OWN_KEY || repo.setting("gpg.format")?.as_deref() == Some("ssh") {
            let message = format!("{setting} is `{value}`, which is not the file of an SSH key");
            return Err(no_key(message));
        }
    }
    let Some(command) = repo.setting(KEY_COMMAND)? else {
        return Err(no_key("no SSH key is set to sign verdicts with".into()));
    };
    key_printed_by(&command)
        .map_err(|why| no_key(format!("{KEY_COMMAND} is `{command}`, which {why}")))
}

/// In place of a path, git takes a public key itself in these two spellings.
fn literal_key(value: &str) -> Option<SigningKey> {
    let key = if value.starts_with("ssh-") { value } else { value.strip_prefix("key::")? };
    Some(SigningKey::Public(key.to_owned()))
}

/// The first key that `command` prints, or what is wrong with it. As in git, no shell reads the command.
fn key_printed_by(command: &str) -> Result<SigningKey, String> {
    let words = shlex::split(command).unwrap_or_default();
    let Some((program, args)) = words.split_first() else {
        return Err("is not a command".into());
    };
    let output = process::command(program)
        .args(args)
        .output()
        .map_err(|cause| format!("cannot be run: {cause}"))?;
    if !output.status.success() {
        return Err(format!("failed: {}", error_line(&output)));
    }
    let printed = String::from_utf8_lossy(&output.stdout);
    printed.lines().next().and_then(literal_key).ok_or_else(|| "printed no public key".into())
}

fn no_key(message: String) -> Error {
    let hint = format!("name your SSH key with `git config {OWN_KEY} ~/.ssh/id_ed25519.pub`");
    Error::refused(Stage::Repository, message, hint)
}

/// A signature beside the data that it claims to be on.
pub struct Signed {
    files: KeygenFiles,
    data: PathBuf,
    signature: PathBuf,
}

impl Signed {
    pub fn new(data: &[u8], signature: &[u8]) -> Result<Self> {
        let files = KeygenFiles::new()?;
        let data = files.write("data", data)?;
        let signature = files.write("signature", signature)?;
        Ok(Self { files, data, signature })
    }

    /// `ssh-keygen -Y ACTION -s SIGNATURE`.
    fn keygen(&self, action: &str) -> Command {
        let mut command = process::command(SSH_KEYGEN);
        command.args(["-Y", action, "-s"]).arg(&self.signature);
        command
    }

    /// Whether some key made this signature on this data.
    pub fn is_intact(&self) -> Result<bool> {
        let mut check = self.keygen("check-novalidate");
        check.args(["-n", NAMESPACE]);
        Ok(run(check, Some(&self.data))?.status.success())
    }

    /// Who made it, if `allowed`, the text of an allowed signers file, lets them sign verdicts today.
    pub fn signer(&self, allowed: &str) -> Result<Option<String>> {
        let allowed = self.files.write("allowed", allowed.as_bytes())?;
        let mut find = self.keygen("find-principals");
        find.arg("-f").arg(&allowed);
        let found = run(find, None)?;
        // Finding a name verifies nothing, so each is checked.
        for name in String::from_utf8_lossy(&found.stdout).lines() {
            let mut verify = self.keygen("verify");
            verify.args(["-n", NAMESPACE, "-I", name, "-f"]).arg(&allowed);
            if run(verify, Some(&self.data))?.status.success() {
                return Ok(Some(name.to_owned()));
            }
        }
        Ok(None)
    }
}

/// Temporary files for `ssh-keygen`, which takes nearly nothing on its standard input.
struct KeygenFiles(TempDir);

impl KeygenFiles {
    fn new() -> Result<Self> {
        let dir = tempfile::tempdir()
            .map_err(|cause| Error::io(Stage::State, "write", &std::env::temp_dir(), &cause))?;
        Ok(Self(dir))
    }

    fn write(&self, name: &str, bytes: &[u8]) -> Result<PathBuf> {
        let path = self.0.path().join(name);
        fs::write(&path, bytes).map_err(|cause| Error::io(Stage::State, "write", &path, &cause))?;
        Ok(path)
    }
}

fn run(mut command: Command, input: Option<&Path>) -> Result<Output> {
    if let Some(path) = input {
        let file = File::open(path).map_err(|cause| cannot_run(&command, &cause))?;
        command.stdin(file);
    }
    command.output().map_err(|cause| cannot_run(&command, &cause))
}

fn cannot_run(command: &Command, cause: &io::Error) -> Error {
    let message = format!("cannot run {}: {cause}", command.get_program().display());
    Error::refused(Stage::Repository, message, "install OpenSSH 8.2 or newer")
}
