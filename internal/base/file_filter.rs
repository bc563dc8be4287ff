//! Which of a repository's files no model and no report is shown, and the lists of patterns that
//! say so.

use std::path::Path;

use ignore::gitignore::{Gitignore, GitignoreBuilder};

/// A list of files, written as in `.gitignore`.
#[derive(Clone, Debug, Default)]
pub struct Patterns(Option<Gitignore>);

impl Patterns {
    pub fn new<'p>(patterns: impl IntoIterator<Item = &'p str>) -> Result<Self, ignore::Error> {
        let mut list = GitignoreBuilder::new(".");
        list.allow_unclosed_class(false);
        for pattern in patterns {
            // People write `./src` for `/src`, and mean no comment by a `#`.
            let line = match pattern.split_once("./") {
                Some((sign @ ("" | "!"), path)) => format!("{sign}/{path}"),
                _ if pattern.starts_with('#') => format!("\\{pattern}"),
                _ => pattern.to_owned(),
            };
            list.add_line(None, &line)?;
        }
        Ok(Self(Some(list.build()?)))
    }

    /// `path` is a file's, from the repository's root.
    pub fn is_match(&self, path: &str) -> bool {
        let Some(list) = &self.0 else { return false };
        // The library's own walk takes the root for a directory, so that `*/` would match every file.
        let path = Path::new(path.trim_start_matches('/'));
        for step in path.ancestors().filter(|step| step.parent().is_some()) {
            let is_dir = step != path;
            let matched = list.matched(step, is_dir);
            if !matched.is_none() {
                return matched.is_ignore();
            }
        }
        false
    }
}

#[derive(Clone, Debug, Default)]
pub struct FileFilter {
    /// `review.exclude`.
    pub excluded: Patterns,
    /// `review.not_secret`.
    pub not_secret: Patterns,
}

impl FileFilter {
    pub fn withholds(&self, path: &str) -> bool {
        is_named_like_a_secret(path) && !self.not_secret.is_match(path)
    }

    /// The filter for what an agent wrote, of which nothing is excluded.
    pub fn without_exclusions(&self) -> Self {
        Self { excluded: Patterns::default(), not_secret: self.not_secret.clone() }
    }
}

const SECRET_NAMES: [&str; 8] = [
    ".envrc",
    ".netrc",
    ".npmrc",
    ".pypirc",
    ".pgpass",
    ".htpasswd",
    ".git-credentials",
    "credentials",
];
const SECRET_ENDINGS: [&str; 10] =
    [".env", ".pem", ".key", ".p12", ".pfx", ".p8", ".ppk", ".jks", ".keystore", ".tfvars"];
const SECRET_BEGINNINGS: [&str; 7] =
    [".env.", ".env-", ".env_", "id_rsa", "id_dsa", "id_ecdsa", "id_ed25519"];
/// These are secret with one of the [`DATA_EXTENSIONS`].
const SECRET_STEMS: [&str; 4] = ["credentials", "secret", "secrets", "service-account"];
const DATA_EXTENSIONS: [&str; 6] = ["json", "yaml", "yml", "toml", "ini", "txt"];
/// A name with one of these words in it is that of a template or a public key.
const PUBLIC_WORDS: [&str; 6] = ["example", "sample", "template", "tmpl", "dist", "pub"];
const CODE_EXTENSIONS: [&str; 12] =
    ["c", "go", "java", "js", "md", "mjs", "php", "py", "rb", "rs", "ts", "tsx"];

pub fn is_named_like_a_secret(path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or(path).to_lowercase();
    let (stem, extension) = name.rsplit_once('.').unwrap_or_default();
    let looks_secret = SECRET_NAMES.contains(&name.as_str())
        || SECRET_ENDINGS.iter().any(|ending| name.ends_with(ending))
        || SECRET_BEGINNINGS.iter().any(|beginning| name.starts_with(beginning))
        || (SECRET_STEMS.contains(&stem) && DATA_EXTENSIONS.contains(&extension));
    looks_secret
        && !name.split(['.', '-', '_']).any(|word| PUBLIC_WORDS.contains(&word))
        && !CODE_EXTENSIONS.contains(&extension)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_are_known_by_name_and_source_files_are_not() {
        for secret in
            [".env", "api/.env.local", "prod.env", "tls/Server.KEY", "id_ed25519", "secrets.yml"]
        {
            assert!(is_named_like_a_secret(secret), "{secret}");
        }
        for plain in [
            ".env.example",
            "id_rsa.pub",
            "src/secrets.rs",
            "keys.py",
            "id_rsa.py",
            "sample.env",
            "environment.ts",
        ] {
            assert!(!is_named_like_a_secret(plain), "{plain}");
        }
    }

    #[test]
    fn a_pattern_for_directories_matches_no_file_at_the_root() {
        for directories in ["*/", "/*/", "**/", "/**/"] {
            let list = Patterns::new([directories, "!src/"]).unwrap();
            let matched =
                ["app.txt", "src/a.c", "lib/a.c", "/lib/a.c"].map(|path| list.is_match(path));
            assert_eq!(matched, [false, false, true, true], "{directories}");
        }
    }
}
