//! Which of a repository's files no model and no report is shown.

use super::Patterns;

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

    /// The screen for what an agent wrote, of which nothing is excluded.
    pub fn without_exclusions(&self) -> Self {
        Self { excluded: Patterns::default(), not_secret: self.not_secret.clone() }
    }
}

pub fn is_named_like_a_secret(path: &str) -> bool {
    const NAMES: [&str; 8] = [
        ".envrc",
        ".netrc",
        ".npmrc",
        ".pypirc",
        ".pgpass",
        ".htpasswd",
        ".git-credentials",
        "credentials",
    ];
    const ENDINGS: [&str; 10] =
        [".env", ".pem", ".key", ".p12", ".pfx", ".p8", ".ppk", ".jks", ".keystore", ".tfvars"];
    const BEGINNINGS: [&str; 7] =
        [".env.", ".env-", ".env_", "id_rsa", "id_dsa", "id_ecdsa", "id_ed25519"];
    const TEMPLATES: [&str; 6] = ["example", "sample", "template", "tmpl", "dist", "pub"];
    const CODE: [&str; 12] =
        ["c", "go", "java", "js", "md", "mjs", "php", "py", "rb", "rs", "ts", "tsx"];
    let name = path.rsplit('/').next().unwrap_or(path).to_lowercase();
    let is_data = |stem: &str| {
        let ending = name.strip_prefix(stem).and_then(|rest| rest.strip_prefix('.'));
        matches!(ending, Some("json" | "yaml" | "yml" | "toml" | "ini" | "txt"))
    };
    let is_secret = NAMES.contains(&name.as_str())
        || ENDINGS.iter().any(|ending| name.ends_with(ending))
        || BEGINNINGS.iter().any(|beginning| name.starts_with(beginning))
        || ["credentials", "secret", "secrets", "service-account"].into_iter().any(is_data);
    is_secret
        && !name.split(['.', '-', '_']).any(|part| TEMPLATES.contains(&part))
        && !name.rsplit_once('.').is_some_and(|(_, ending)| CODE.contains(&ending))
}

#[cfg(test)]
mod tests {
    use super::is_named_like_a_secret;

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
}
