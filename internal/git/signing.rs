//! Detached SSH signatures on verdicts, made and checked by `ssh-keygen`.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Output, Stdio};

use tempfile::TempDir;

use super::program::complaint;
use super::repo::Repo;
use crate::base::{Error, Result, Stage};
use crate::process;

/// Keeps a signature on a commit or a file from being passed off as one on a verdict.
pub const NAMESPACE: &str = "abcd-verdict";
const PROGRAM: &str = "ssh-keygen";

/// Files for one call of `ssh-keygen`, which takes nearly nothing on its standard input.
struct Scratch(TempDir);

impl Scratch {
    fn new() -> Result<Self> {
        let failed = |cause| Error::io(Stage::State, "write", &std::env::temp_dir(), &cause);
        tempfile::tempdir().map(Self).map_err(failed)
    }

    fn put(&self, name: &str, bytes: &[u8]) -> Result<PathBuf> {
        let path = self.0.path().join(name);
        fs::write(&path, bytes).map_err(|cause| Error::io(Stage::State, "write", &path, &cause))?;
        Ok(path)
    }
}

fn run(program: &str, args: &[&dyn AsRef<OsStr>], input: Option<&Path>) -> Result<Output> {
    let input = input.map_or(Ok(Stdio::null()), |path| File::open(path).map(Stdio::from));
    let output = input
        .and_then(|input| process::command(program).arg("-Y").args(args).stdin(input).output());
    output.map_err(|cause| {
        let message = format!("cannot run {program}: {cause}");
        Error::refused(Stage::Repository, message, "install OpenSSH 8.2 or newer")
    })
}

/// Our own setting. Git has one `user.signingKey` for all formats, which a user of GPG needs for commits.
const OWN_KEY: &str = "abcd.signingKey";
const GIT_KEY: &str = "user.signingKey";
const KEY_COMMAND: &str = "gpg.ssh.defaultKeyCommand";

enum Key {
    File(PathBuf),
    /// A public key, whose private half is with an agent.
    Public(String),
}

impl Key {
    /// Git takes a public key itself in these two spellings.
    fn spelt_out(value: &str) -> Option<Self> {
        if value.starts_with("ssh-") {
            return Some(Self::Public(value.to_owned()));
        }
        Some(Self::Public(value.strip_prefix("key::")?.to_owned()))
    }

    /// The first key that `command` prints. As in git, no shell reads the command.
    fn printed_by(command: &str) -> Result<Self> {
        let failed = |why: String| no_key(format!("{KEY_COMMAND} is `{command}`, which {why}"));
        let words = shlex::split(command).unwrap_or_default();
        let Some((program, args)) = words.split_first() else {
            return Err(failed("is not a command".into()));
        };
        let output = process::command(program)
            .args(args)
            .output()
            .map_err(|cause| failed(format!("cannot be run: {cause}")))?;
        if !output.status.success() {
            return Err(failed(format!("failed: {}", complaint(&output))));
        }
        let printed = String::from_utf8_lossy(&output.stdout);
        let key = printed.lines().next().and_then(Self::spelt_out);
        key.ok_or_else(|| failed("printed no public key".into()))
    }
}

fn no_key(message: String) -> Error {
    let hint = format!("name your SSH key with `git config {OWN_KEY} ~/.ssh/id_ed25519.pub`");
    Error::refused(Stage::Repository, message, hint)
}

impl Repo {
    /// The key of our own setting, or else the one that git would sign a commit with over SSH.
    fn signing_key(&self) -> Result<Key> {
        for setting in [OWN_KEY, GIT_KEY] {
            let git = self.git().args(["config", "--type=path", "--get", setting]);
            let Some(value) = git.answer()? else {
                continue;
            };
            if let Some(key) = Key::spelt_out(&value) {
                return Ok(key);
            }
            let file = self.root.join(&value);
            if file.is_file() {
                return Ok(Key::File(file));
            }
            if setting == OWN_KEY || self.setting("gpg.format")?.as_deref() == Some("ssh") {
                return Err(no_key(format!(
                    "{setting} is `{value}`, which is not the file of an SSH key"
                )));
            }
        }
        match self.setting(KEY_COMMAND)? {
            Some(command) => Key::printed_by(&command),
            None => Err(no_key("no SSH key is set to sign verdicts with".into())),
        }
    }

    pub fn sign(&self, data: &[u8]) -> Result<Vec<u8>> {
        let scratch = Scratch::new()?;
        let key = match self.signing_key()? {
            Key::File(file) => file,
            Key::Public(key) => scratch.put("key.pub", key.as_bytes())?,
        };
        let (program, data) = (self.setting("gpg.ssh.program")?, scratch.put("data", data)?);
        let program = program.as_deref().unwrap_or(PROGRAM);
        let output = run(program, &[&"sign", &"-n", &NAMESPACE, &"-f", &key, &data], None)?;
        let signature =
            fs::read(data.with_extension("sig")).ok().filter(|_| output.status.success());
        signature.ok_or_else(|| {
            let message = format!("cannot sign with {}: {}", key.display(), complaint(&output));
            Error::refused(
                Stage::Repository,
                message,
                "unlock the key, as with `ssh-add`, and try again",
            )
        })
    }
}

/// A signature beside the data that it claims to be on.
pub struct Signed {
    scratch: Scratch,
    data: PathBuf,
    signature: PathBuf,
}

impl Signed {
    pub fn new(data: &[u8], signature: &[u8]) -> Result<Self> {
        let scratch = Scratch::new()?;
        Ok(Self {
            data: scratch.put("data", data)?,
            signature: scratch.put("signature", signature)?,
            scratch,
        })
    }

    /// Whether some key made this signature on this data.
    pub fn is_intact(&self) -> Result<bool> {
        let args: [&dyn AsRef<OsStr>; _] =
            [&"check-novalidate", &"-n", &NAMESPACE, &"-s", &self.signature];
        Ok(run(PROGRAM, &args, Some(&self.data))?.status.success())
    }

    /// Who made it, if `allowed`, the text of an allowed signers file, lets them sign verdicts today.
    pub fn signer(&self, allowed: &str) -> Result<Option<String>> {
        let (allowed, signature) =
            (self.scratch.put("allowed", allowed.as_bytes())?, &self.signature);
        let found = run(PROGRAM, &[&"find-principals", &"-f", &allowed, &"-s", signature], None)?;
        // Finding a name verifies nothing.
        for name in String::from_utf8_lossy(&found.stdout).lines() {
            let args: [&dyn AsRef<OsStr>; _] =
                [&"verify", &"-n", &NAMESPACE, &"-f", &allowed, &"-s", signature, &"-I", &name];
            if run(PROGRAM, &args, Some(&self.data))?.status.success() {
                return Ok(Some(name.to_owned()));
            }
        }
        Ok(None)
    }
}
