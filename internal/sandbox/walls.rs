//! The bubblewrap command line that decides what a command can see. It starts from nothing, and every
//! path is added by name. A later mount covers an earlier one.

use std::ffi::OsStr;
use std::os::unix::fs::{FileTypeExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};

use super::dependencies::{Dependencies, is_ours};
use super::job::{Confinement, FILE_BYTES, MEMORY_BYTES, PROCESSES, Surroundings};
use super::mirror::{is_added_to, mirror};
use super::toolchains;
use crate::base::{Error, Result, Stage};

const SYSTEM: [&str; 11] = [
    "/usr",
    "/bin",
    "/sbin",
    "/lib",
    "/lib32",
    "/lib64",
    "/libx32",
    "/etc",
    "/opt",
    "/nix/store",
    "/home/linuxbrew/.linuxbrew",
];
/// Of these, a command sees only what everyone on the machine may read.
const SETTINGS: [&str; 2] = ["/etc", "/usr/local/etc"];

const ISOLATION: [&str; 7] = [
    "--unshare-all",
    "--unshare-user",
    "--disable-userns",
    "--cap-drop",
    "ALL",
    "--die-with-parent",
    "--new-session",
];

pub(super) fn bubblewrap() -> Result<PathBuf> {
    which::which_global("bwrap").ok().filter(|path| path.is_absolute()).ok_or_else(|| {
        let hint = "install it, as with `sudo apt install bubblewrap`. On a machine that is itself \
                    disposable, you can set sandbox.mode to `unconfined` instead";
        Error::refused(Stage::Review, "bubblewrap is not installed", hint)
    })
}

pub(super) struct Walls<'a> {
    command: Command,
    confinement: Confinement,
    /// Has the directories that the command may write to.
    disk: &'a Path,
    home: PathBuf,
    /// What has been made readable so far.
    shown: Vec<PathBuf>,
    /// How many directories have been made on `disk`.
    made: usize,
}

impl<'a> Walls<'a> {
    /// The system, the toolchains, and an empty home directory and `/tmp`.
    pub fn new(
        bubblewrap: PathBuf,
        confinement: Confinement,
        disk: &'a Path,
        surroundings: &Surroundings,
    ) -> io::Result<Self> {
        let mut command = Command::new(bubblewrap);
        // The first process inside is a copy of bubblewrap, whose variables a command could read.
        command.env_clear().args(ISOLATION);
        let home = env::home_dir().filter(|home| home.parent().is_some() && home.is_absolute());
        let home = home.unwrap_or_else(|| "/home/nobody".into());
        let mut walls = Self { command, confinement, disk, home, shown: Vec::new(), made: 0 };
        walls.add_system()?;
        walls.add_toolchains()?;
        for path in &surroundings.readable {
            walls.show(path);
        }
        for path in &surroundings.hidden {
            walls.hide(path)?;
        }
        Ok(walls)
    }

    fn add_system(&mut self) -> io::Result<()> {
        for path in SYSTEM.map(Path::new) {
            match path.read_link() {
                Ok(target) => self.option("--symlink", [&target, path]),
                Err(_) => self.show(path),
            }
        }
        for path in SETTINGS.into_iter().flat_map(private_entries) {
            if path.is_dir() {
                self.option("--tmpfs", [&path]);
                self.option("--remount-ro", [&path]);
            } else {
                self.option("--ro-bind", [Path::new("/dev/null"), &path]);
            }
        }
        self.command.args(["--proc", "/proc", "--dev", "/dev"]);
        self.add_empty(Path::new("/dev/shm"))?;
        self.command.args(["--remount-ro", "/dev"]);
        self.add_empty(Path::new("/tmp"))?;
        let home = self.home.clone();
        self.shown.retain(|shown| !shown.starts_with(&home));
        self.add_empty(&home)?;
        self.command.env("HOME", home).env("TMPDIR", "/tmp");
        Ok(())
    }

    fn add_toolchains(&mut self) -> io::Result<()> {
        for path in toolchains::readable(&self.home) {
            self.show_toolchain(&path);
        }
        if let Some((place, text)) = toolchains::cargo_settings(&self.home) {
            let copy = self.make_directory()?.join("config.toml");
            fs::write(&copy, text)?;
            self.option("--ro-bind", [&copy, &place]);
        }
        Ok(())
    }

    /// A variable may name a directory that has far more than a toolchain in it.
    fn show_toolchain(&mut self, path: &Path) {
        let real = path.canonicalize().unwrap_or_default();
        let holds_too_much = [&self.home, self.disk, Path::new("/tmp"), Path::new("/run")]
            .iter()
            .any(|private| private.starts_with(path) || private.starts_with(&real));
        let is_system = SYSTEM.iter().any(|system| path.starts_with(system));
        if !holds_too_much && (!is_system || path.starts_with(&self.home)) {
            self.show(path);
        }
    }

    fn show(&mut self, path: &Path) {
        let is_shown = |shown: &PathBuf| {
            path.starts_with(shown)
                && (shown.starts_with(&self.home) || !path.starts_with(&self.home))
        };
        if path.exists() && !self.shown.iter().any(is_shown) {
            self.option("--ro-bind", [path, path]);
            self.shown.push(path.to_owned());
        }
    }

    /// Covers `path`, if it lies inside something that is shown, and any directory of the PATH inside it.
    pub fn hide(&mut self, path: &Path) -> io::Result<()> {
        let Ok(real) = path.canonicalize() else {
            return Ok(());
        };
        for shown in self.shown.clone() {
            if let Ok(inside) = real.strip_prefix(shown.canonicalize()?)
                && (shown.starts_with(&self.home)
                    || !real.starts_with(&self.home)
                    || self.home.starts_with(&shown))
            {
                self.add_empty(&shown.join(inside))?;
            }
        }
        for directory in toolchains::installed_programs() {
            let is_inside = directory.canonicalize().is_ok_and(|found| found.starts_with(&real));
            if is_inside && self.shown.contains(&directory) && !self.home.starts_with(&real) {
                self.add_empty(&directory)?;
            }
        }
        Ok(())
    }

    /// Puts the files in `tree` at `root`, with the dependencies among them.
    pub fn add_files(
        &mut self,
        tree: &Path,
        root: &Path,
        dependencies: Option<&Dependencies>,
    ) -> io::Result<()> {
        for environment in dependencies.into_iter().flat_map(Dependencies::environments) {
            for path in toolchains::interpreter_of(&environment) {
                self.show_toolchain(&path);
            }
        }
        self.option("--bind", [tree, root]);
        self.command.envs(toolchains::variables(root));
        let sources =
            dependencies.map(|found| found.python_sources(tree, root)).unwrap_or_default();
        if !sources.is_empty() {
            self.command.env("PYTHONPATH", env::join_paths(sources).map_err(io::Error::other)?);
        }
        for directory in dependencies.into_iter().flat_map(|found| &found.directories) {
            let place = root.join(directory);
            self.lend(&place, &place)?;
        }
        Ok(())
    }

    pub fn add_build_cache(&mut self) -> io::Result<()> {
        let cache = toolchains::build_cache(&self.home);
        if cache.is_dir() {
            self.lend(&cache, &self.home.join(".cache/go-build"))?;
        }
        Ok(())
    }

    /// Shows `source` at `place`, where nothing that a command writes can reach it.
    pub fn lend(&mut self, source: &Path, place: &Path) -> io::Result<()> {
        if self.confinement != Confinement::Overlays || !is_ours(source) {
            return self.lend_read_only(source, place);
        }
        let upper = self.make_directory()?;
        let work = self.make_directory()?;
        self.option("--overlay-src", [source]);
        self.option("--overlay", [&upper, &work, place]);
        Ok(())
    }

    fn lend_read_only(&mut self, source: &Path, place: &Path) -> io::Result<()> {
        if !is_added_to(source) {
            self.option("--ro-bind", [source, place]);
            return Ok(());
        }
        // Node finds a package's own dependencies from its real path, so that keeps the directory's name.
        let seen_at = place.join(".borrowed").join(source.file_name().unwrap_or_default());
        let links = self.make_directory()?;
        mirror(source, &seen_at, &links)?;
        self.option("--bind", [&links, place]);
        self.option("--ro-bind", [source, &seen_at]);
        Ok(())
    }

    /// The command that runs `words` in `directory`. Bubblewrap says on `status_fd` whether they ran.
    pub fn finish(mut self, directory: &Path, status_fd: i32, words: &[String]) -> Command {
        self.command.args(["--remount-ro", "/", "--json-status-fd", &status_fd.to_string()]);
        self.option("--chdir", [directory]);
        // The processes are counted in here, where the user's others are not among them.
        self.command
            .args(["--", "/usr/bin/prlimit", "--core=0", &format!("--nproc={PROCESSES}")])
            .args([format!("--data={MEMORY_BYTES}"), format!("--fsize={FILE_BYTES}")])
            .arg("--")
            .args(words);
        self.command
    }

    fn add_empty(&mut self, place: &Path) -> io::Result<()> {
        let empty = self.make_directory()?;
        self.option("--bind", [&empty, place]);
        Ok(())
    }

    pub fn make_directory(&mut self) -> io::Result<PathBuf> {
        self.made += 1;
        let path = self.disk.join(self.made.to_string());
        fs::create_dir(&path)?;
        Ok(path)
    }

    fn option<const N: usize>(&mut self, name: &str, paths: [&Path; N]) {
        self.command.arg(name).args(paths.map(AsRef::<OsStr>::as_ref));
    }
}

/// The sockets below `top`, and whatever not everyone may read there. Root could read those as their owner.
fn private_entries(top: &str) -> Vec<PathBuf> {
    let mut private = Vec::new();
    let mut pending = vec![PathBuf::from(top)];
    while let Some(directory) = pending.pop() {
        for entry in directory.read_dir().into_iter().flatten().flatten() {
            let Ok(metadata) = entry.metadata() else {
                continue;
            };
            let needed = if metadata.is_dir() { 0o005 } else { 0o004 };
            if metadata.permissions().mode() & needed != needed || metadata.file_type().is_socket()
            {
                private.push(entry.path());
            } else if metadata.is_dir() {
                pending.push(entry.path());
            }
        }
    }
    private
}
