//! `implement sandbox-stage`: the process that lays a job's files out, runs its command, and reports.

use std::fs::{self, File};
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, io};

use super::dependencies::Dependencies;
use super::edits::SharedEdits;
use super::export::export;
use super::job::{Confinement, Job, Order, Report, exit_code};
use super::mirror::mirror;
use super::toolchains;
use super::walls::{Walls, bubblewrap};
use crate::base::limits::MIB;
use crate::base::{Error, FileFilter, Patterns, Result, Stage};
use crate::checkout::{self, Checkout};
use crate::git::Repo;
use crate::git::filters::has_link;

/// Does what the order in `scratch` says, and returns the command's exit code.
pub fn stage(scratch: &Path) -> Result<u8> {
    let order = Order::read(scratch).map_err(unstaged)?;
    let disk = Order::disk(scratch);
    let tree = disk.join("files");
    fs::create_dir(&tree).map_err(unstaged)?;
    let Some(job) = &order.job else {
        return try_walls(&order, scratch, &tree);
    };

    let repo = Repo::discover(&job.files.worktree)?;
    let not_secret =
        Patterns::new(job.files.not_secret.iter().map(String::as_str)).unwrap_or_default();
    let filter = FileFilter { not_secret, ..FileFilter::default() };
    let frozen = export(&repo, &job.files.commit, &tree, &filter)?;
    let mut edits = None;
    if let Some(home) = &job.files.edits {
        edits = Some(SharedEdits::copy_in(Checkout::at(&repo, home), &tree, &filter)?);
    }
    if !has_link(&tree, &job.directory) {
        // The user may be in a directory that the commit does not have.
        fs::create_dir_all(tree.join(&job.directory)).map_err(unstaged)?;
    }
    let mut dependencies = Dependencies::find(&job.files.lenders, &tree)?;
    if let Some(found) = &mut dependencies {
        found.leave_out_read_only_builds(order.confinement == Confinement::Overlays);
    }

    let mut report = Report::default();
    let code = if order.confinement == Confinement::None {
        let mut command = unconfined(job, &disk, &tree, dependencies.as_ref()).map_err(unstaged)?;
        report.has_started = true;
        exit_code(command.status().map_err(unstaged)?)
    } else {
        let root = dependencies.as_ref().map_or(&repo.root, |found| &found.lender);
        let mut walls = Walls::new(bubblewrap()?, order.confinement, &disk, &order.surroundings)
            .map_err(unstaged)?;
        for private in repo.worktrees()?.iter().chain([&repo.common_dir]) {
            walls.hide(private).map_err(unstaged)?;
        }
        if !job.files.lenders.is_empty() {
            walls.add_build_cache().map_err(unstaged)?;
        }
        walls.add_files(&tree, root, dependencies.as_ref()).map_err(unstaged)?;
        run_within(walls, &root.join(&job.directory), &job.words, scratch, &mut report)
            .map_err(unstaged)?
    };

    let room = rustix::fs::statvfs(&tree).map(|disk| disk.f_bavail * disk.f_frsize);
    if room.is_ok_and(|bytes| bytes < MIB as u64) {
        // Files that it was writing then are cut short.
        report
            .notes
            .push("it reached the limit of its disk, so none of its changes is kept".into());
    } else if let Some(edits) = edits {
        report.notes.extend(edits.copy_back(&frozen)?);
    }
    report.write(scratch).map_err(unstaged)?;
    Ok(code)
}

fn unstaged(cause: io::Error) -> Error {
    Error::refused(
        Stage::State,
        format!("cannot set the sandbox up: {cause}"),
        "see `implement doctor`",
    )
}

/// Runs a command that does nothing, within walls that have one of each kind of mount.
fn try_walls(order: &Order, scratch: &Path, tree: &Path) -> Result<u8> {
    let disk = Order::disk(scratch);
    let mut walls = Walls::new(bubblewrap()?, order.confinement, &disk, &order.surroundings)
        .map_err(unstaged)?;
    let mut report = Report::default();
    walls.lend(tree, Path::new("/tmp/borrowed")).map_err(unstaged)?;
    let words = ["/bin/sh", "-c", ":"].map(String::from);
    let code = run_within(walls, Path::new("/"), &words, scratch, &mut report).map_err(unstaged)?;
    report.write(scratch).map_err(unstaged)?;
    Ok(code)
}

fn run_within(
    walls: Walls,
    directory: &Path,
    words: &[String],
    scratch: &Path,
    report: &mut Report,
) -> io::Result<u8> {
    let status_file = scratch.join("status.json");
    let status = File::create(&status_file)?;
    rustix::io::fcntl_setfd(&status, rustix::io::FdFlags::empty())?;
    let exit = walls.finish(directory, status.as_raw_fd(), words).status()?;
    // Bubblewrap's own failures exit with 1, like many commands, but leave no such entry.
    report.has_started = fs::read_to_string(status_file)?.contains("\"exit-code\"");
    Ok(exit_code(exit))
}

/// The command in the copy of the files, with links to the dependencies and nothing to hold it in.
fn unconfined(
    job: &Job,
    disk: &Path,
    tree: &Path,
    dependencies: Option<&Dependencies>,
) -> io::Result<Command> {
    let temporary = disk.join("tmp");
    fs::create_dir(&temporary)?;
    let mut command = Command::new("/bin/sh");
    command
        .args(["-c", r#"exec "$@""#, "sh"])
        .args(&job.words)
        .current_dir(tree.join(&job.directory));
    command.env_clear().envs(toolchains::variables(tree)).env("TMPDIR", temporary);
    command.envs(std::env::var_os("HOME").map(|home| ("HOME", home)));
    let mut lender: &PathBuf = &job.files.worktree;
    if let Some(found) = dependencies {
        lender = &found.lender;
        for directory in &found.directories {
            let source = lender.join(directory);
            mirror(&source, &source, &tree.join(directory))?;
        }
    }
    let hook = disk.join("python");
    checkout::write_python_hook(&hook, lender, tree)?;
    let sources = dependencies.map(|found| found.python_sources(tree, tree)).unwrap_or_default();
    command.env(
        "PYTHONPATH",
        env::join_paths([hook].iter().chain(&sources)).map_err(io::Error::other)?,
    );
    Ok(command)
}
