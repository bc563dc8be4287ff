//! What the commands of a codex agent may read and write, and whether this machine can hold them to it.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use super::agent::Call;
use super::{Access, Admitted, child};
use crate::base::{Error, Result, Stage, secrets};

/// The name of our permission profile. A user can add paths to it in codex's own settings.
pub(super) const PROFILE: &str = "implement";

/// Prints the path of codex's own binary, which a shim or a wrapper hides from us. Codex links to
/// it as `apply_patch`, unless its home is in the temporary directory.
const FIND_BINARY: &str =
    r#"readlink "$(command -v apply_patch)" || readlink "/proc/$PPID/exe" || true"#;

#[derive(Default)]
pub(super) struct Sandbox {
    /// Codex starts each command through its own binary, and brings `rg` with it.
    installation: Option<PathBuf>,
}

impl Sandbox {
    /// Runs a command in the sandbox, which calls no model. Where that cannot start, codex would
    /// carry on with a model whose every command fails.
    pub async fn try_out(seat: &Admitted) -> Result<Self> {
        let find = ["sandbox", "-P", ":read-only", "--", "/bin/sh", "-c", FIND_BINARY];
        let binary = child::query(seat, &find).await.map_err(cannot_start)?;
        let sandbox =
            Self { installation: binary.lines().last().map(Path::new).map(installation_of) };
        let profile = sandbox.profile(Vec::new());
        let confined = ["sandbox", "-c", &profile, "-P", PROFILE, "--", "/bin/sh", "-c", ":"];
        child::query(seat, &confined).await.map_err(cannot_start)?;
        Ok(sandbox)
    }

    /// The setting that defines [`PROFILE`] for one call.
    pub fn profile_for(&self, call: &Call<'_>) -> String {
        let mut grants = Vec::new();
        if let Some(checkout) = call.access.checkout() {
            let access = match call.access {
                Access::Edit(_) => "write",
                Access::Text | Access::Read(_) => "read",
            };
            for objects in borrowed_objects(checkout) {
                grants.push((objects, "read"));
            }
            grants.push((checkout.to_owned(), access));
            grants.push((call.scratch(), "write"));
        }
        if let Some(attachments) = &call.attachments {
            grants.push((attachments.clone(), "read"));
        }
        self.profile(grants)
    }

    /// A profile with the system's programs, codex itself and `grants`, and with no network.
    fn profile(&self, grants: Vec<(PathBuf, &str)>) -> String {
        let mut filesystem = BTreeMap::from([(":minimal".to_owned(), "read")]);
        if let Some(installation) = &self.installation {
            filesystem.insert(installation.display().to_string(), "read");
        }
        for (path, access) in grants {
            filesystem.insert(path.display().to_string(), access);
        }
        let filesystem = toml::Value::from(filesystem);
        format!("permissions.{PROFILE}.filesystem={filesystem}")
    }
}

/// The package that has `binary` in its `bin`, or the binary alone if it was installed without one.
fn installation_of(binary: &Path) -> PathBuf {
    match binary.ancestors().nth(2) {
        Some(package) if package.join("codex-package.json").is_file() => package.to_owned(),
        _ => binary.to_owned(),
    }
}

/// The object directories without which `git log` and `git diff` would fail in `checkout`.
fn borrowed_objects(checkout: &Path) -> Vec<PathBuf> {
    let mut found = Vec::new();
    let mut unread = vec![checkout.join(".git/objects")];
    while let Some(objects) = unread.pop() {
        let alternates = fs::read_to_string(objects.join("info/alternates")).unwrap_or_default();
        for line in alternates.lines() {
            let Ok(lender) = objects.join(line).canonicalize() else {
                continue;
            };
            if lender.ends_with("objects") && !found.contains(&lender) {
                found.push(lender.clone());
                unread.push(lender);
            }
        }
    }
    found
}

fn cannot_start(cause: String) -> Error {
    let cause = secrets::mask(&cause);
    Error::refused(
        Stage::Review,
        format!("codex cannot start its sandbox, so it could read no file: {cause}"),
        "on Linux it needs user namespaces. On Ubuntu 24.04 and GitHub's runners, allow them with \
         `sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0`. Or give the class a model \
         on another runner",
    )
}
