//! The programs outside the system's directories that a command may use, and the variables that it gets.
//!
//! Both are lists of what is allowed. A toolchain's home often holds a token beside its programs, so
//! only parts of it are named.

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

/// Below the home directory.
const USUAL: [&str; 22] = [
    ".asdf/installs",
    ".asdf/plugins",
    ".bun/bin",
    ".cache/node/corepack",
    ".deno/bin",
    ".local/lib",
    ".local/pipx/venvs",
    ".local/share/fnm/node-versions",
    ".local/share/mise/installs",
    ".local/share/pipx/venvs",
    ".local/share/pnpm",
    ".local/share/uv/python",
    ".local/share/uv/tools",
    ".m2/repository",
    ".nvm/versions",
    ".rbenv",
    ".sdkman/candidates",
    ".tool-versions",
    ".volta/bin",
    ".volta/tools",
    "go/bin",
    "sdk",
];

/// A variable that may name a toolchain's home, where that is by default, and the parts of it that
/// are needed. `.` is all of it.
const MOVABLE: [(&str, Option<&str>, &[&str]); 9] = [
    ("CARGO_HOME", Some(".cargo"), &["bin", "git", "registry"]),
    ("RUSTUP_HOME", Some(".rustup"), &["."]),
    ("PYENV_ROOT", Some(".pyenv"), &["."]),
    ("GOPATH", Some("go"), &["pkg/mod"]),
    ("GOMODCACHE", None, &["."]),
    ("GOROOT", None, &["."]),
    ("JAVA_HOME", None, &["."]),
    ("VIRTUAL_ENV", None, &["."]),
    ("CONDA_PREFIX", None, &["bin", "lib", "include", "share"]),
];

/// Passed on if they are set, beside those of [`MOVABLE`].
const VARIABLES: [&str; 6] = ["LANG", "LC_ALL", "TZ", "USER", "PYENV_VERSION", "RUSTUP_TOOLCHAIN"];

/// Without the first two, a missing package costs many seconds of retries. Python's caches would
/// otherwise become part of a fix.
const FIXED: [(&str, &str); 4] = [
    ("CARGO_NET_OFFLINE", "true"),
    ("GOPROXY", "off"),
    ("PYTHONDONTWRITEBYTECODE", "1"),
    ("TERM", "dumb"),
];

/// The tables of cargo's settings that say where crates come from and how to build. Tokens are in others.
const CARGO_TABLES: [&str; 4] = ["source", "build", "target", "profile"];

/// The paths that toolchains need to read. Some may not exist.
pub(super) fn readable(home: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<PathBuf> = USUAL.iter().map(|path| home.join(path)).collect();
    for (variable, usual, parts) in MOVABLE {
        if let Some(top) = named_by(variable).or(usual.map(|usual| home.join(usual))) {
            paths.extend(parts.iter().map(|part| top.join(part).components().collect::<PathBuf>()));
        }
    }
    paths
        .extend(named_by("VIRTUAL_ENV").iter().flat_map(|environment| interpreter_of(environment)));
    paths.extend(installed_programs());
    paths
}

/// The directories of the PATH, and what their programs need beside them: the `lib` of an
/// installation, and all of a version manager such as pyenv.
pub(super) fn installed_programs() -> Vec<PathBuf> {
    let mut paths = Vec::new();
    for directory in search_path() {
        let is_beside = |name: &str| directory.with_file_name(name).is_dir();
        if directory.ends_with("shims") && is_beside("versions") {
            paths.extend(directory.parent().map(Path::to_owned));
        } else if directory.ends_with("bin") && (is_beside("include") || is_beside("share")) {
            // With those too, it is an installation, and not just a person's or a project's scripts.
            paths.push(directory.with_file_name("lib"));
        }
        paths.push(directory);
    }
    paths
}

/// The installation of Python that a virtual environment was made from.
pub(super) fn interpreter_of(environment: &Path) -> Vec<PathBuf> {
    let program = environment.join("bin/python").canonicalize().unwrap_or_default();
    match program.ancestors().nth(2) {
        Some(prefix) if program.parent().is_some_and(|dir| dir.ends_with("bin")) => {
            vec![prefix.join("bin"), prefix.join("lib")]
        }
        _ => Vec::new(),
    }
}

/// Go's compiled packages. Without them, each command first compiles the standard library.
pub(super) fn build_cache(home: &Path) -> PathBuf {
    named_by("GOCACHE").unwrap_or_else(|| home.join(".cache/go-build"))
}

/// The place of cargo's settings, and as much of them as a command may read. A mirror of crates.io
/// that is set there decides under which name its crates are stored.
pub(super) fn cargo_settings(home: &Path) -> Option<(PathBuf, String)> {
    let place = named_by("CARGO_HOME").unwrap_or_else(|| home.join(".cargo")).join("config.toml");
    let mut settings: toml::Table = std::fs::read_to_string(&place).ok()?.parse().ok()?;
    let registries = settings.get("registries").and_then(toml::Value::as_table).cloned();
    settings.retain(|table, _| CARGO_TABLES.contains(&table));
    if let Some(mut registries) = registries {
        for (_, registry) in &mut registries {
            registry.as_table_mut()?.retain(|key, _| key == "index");
        }
        settings.insert("registries".into(), registries.into());
    }
    Some((place, settings.to_string()))
}

/// The variables of a command whose files are at `root`, apart from `HOME` and `TMPDIR`.
pub(super) fn variables(root: &Path) -> Vec<(OsString, OsString)> {
    let mut variables = vec![("LANG".into(), "C.UTF-8".into())];
    for name in VARIABLES.into_iter().chain(MOVABLE.map(|(name, ..)| name)) {
        variables.extend(env::var_os(name).map(|value| (name.into(), value)));
    }
    variables.extend(FIXED.map(|(name, value)| (name.into(), value.into())));
    // The project's own tools are found without activating anything.
    let mut path = vec![root.join(".venv/bin"), root.join("venv/bin")];
    path.extend(search_path());
    path.push(root.join("node_modules/.bin"));
    variables.extend(env::join_paths(path).ok().map(|path| ("PATH".into(), path)));
    variables
}

fn named_by(variable: &str) -> Option<PathBuf> {
    env::var_os(variable).map(PathBuf::from).filter(|path| path.is_absolute())
}

fn search_path() -> Vec<PathBuf> {
    let path = env::var_os("PATH").unwrap_or_default();
    env::split_paths(&path).filter(|dir| dir.is_absolute()).collect()
}
