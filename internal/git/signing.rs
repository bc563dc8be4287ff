//! Detached SSH signatures on verdicts, made and checked by `ssh-keygen`.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Output, Stdio};

use tempfile::TempDir;

use super::program::complaint;
use super::repo::Repo;
use crate::process;
use crate::shared::{Error, Result, Stage};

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
    let output = input.and_then(|input| {
        process::command(program)
            .arg("-Y")
            .args(args)
            .stdin(input)
            .output()
    });
    output.map_err(|cause| {
        let message = format!("cannot run {program}: {cause}");
        Error::refused(Stage::Repository, message, "install OpenSSH 8.2 or newer")
    })
}

impl Repo {
    /// Signs `data` with the key that git would sign a commit with over SSH.
    pub fn sign(&self, data: &[u8]) -> Result<Vec<u8>> {
        let refusal = |message: String| {
            let hint = "name your SSH key with `git config user.signingKey ~/.ssh/id_ed25519.pub`";
            Error::refused(Stage::Repository, message, hint)
        };
        let named = self
            .git()
            .args(["config", "--type=path", "--get", "user.signingKey"]);
        let named = named
            .answer()?
            .ok_or_else(|| refusal("git has no signing key here".into()))?;
        let scratch = Scratch::new()?;
        // Git also takes the public key itself, whose private half is then with an agent.
        let spelt_out = named
            .strip_prefix("key::")
            .or(named.starts_with("ssh-").then_some(&*named));
        let key = match spelt_out {
            Some(key) => scratch.put("key.pub", key.as_bytes())?,
            None => self.root.join(&named),
        };
        if !key.is_file() {
            return Err(refusal(format!(
                "user.signingKey is `{named}`, which is not the file of an SSH key"
            )));
        }
        let (program, data) = (self.setting("gpg.ssh.program")?, scratch.put("data", data)?);
        let program = program.as_deref().unwrap_or(PROGRAM);
        let output = run(
            program,
            &[&"sign", &"-n", &NAMESPACE, &"-f", &key, &data],
            None,
        )?;
        let signature = fs::read(data.with_extension("sig"))
            .ok()
            .filter(|_| output.status.success());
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
        let args: [&dyn AsRef<OsStr>; _] = [
            &"check-novalidate",
            &"-n",
            &NAMESPACE,
            &"-s",
            &self.signature,
        ];
        Ok(run(PROGRAM, &args, Some(&self.data))?.status.success())
    }

    /// Who made it, if `allowed`, the text of an allowed signers file, lets them sign verdicts today.
    pub fn signer(&self, allowed: &str) -> Result<Option<String>> {
        let (allowed, signature) = (
            self.scratch.put("allowed", allowed.as_bytes())?,
            &self.signature,
        );
        let found = run(
            PROGRAM,
            &[&"find-principals", &"-f", &allowed, &"-s", signature],
            None,
        )?;
        // Finding a name verifies nothing.
        for name in String::from_utf8_lossy(&found.stdout).lines() {
            let args: [&dyn AsRef<OsStr>; _] = [
                &"verify", &"-n", &NAMESPACE, &"-f", &allowed, &"-s", signature, &"-I", &name,
            ];
            if run(PROGRAM, &args, Some(&self.data))?.status.success() {
                return Ok(Some(name.to_owned()));
            }
        }
        Ok(None)
    }
}
