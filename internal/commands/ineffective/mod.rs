//! Warnings about what is set up and has no effect. `doctor`, `config` and the start of a run all ask here.

mod files;
mod hook;
mod patterns;

use std::path::Path;

use crate::base::text;
use crate::config::Flags;
use crate::config::repository;
use crate::git::Repo;
use crate::verdicts;

const LONGEST_WARNING: usize = 800;

/// The warnings for a command that runs in `dir`. What cannot be read gives none, because the command
/// itself reports that.
pub(super) fn warnings(dir: &Path, repo: Option<&Repo>, config_ref: Option<&str>) -> Vec<String> {
    let mut warnings = files::of_the_machine();
    let layers = repository::layers(repo, config_ref, &Flags::default());
    if let Ok((review, _)) = layers.and_then(|layers| layers.demanded()) {
        warnings.extend(patterns::that_cannot_match(&review));
        if let Some(repo) = repo {
            warnings.extend(files::unlisted_roles(repo, config_ref, &review).unwrap_or_default());
        }
    }
    if let Some(repo) = repo {
        warnings.extend(files::of_the_repository(repo, config_ref).unwrap_or_default());
        warnings.extend(files::below_the_root(repo, dir));
        warnings.extend(hook::not_run(repo).unwrap_or_default());
        warnings.extend(verdicts::outdated_shares(repo));
    }
    warnings.iter().map(|warning| text::one_line(warning, LONGEST_WARNING)).collect()
}
