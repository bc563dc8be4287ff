//! A corpus: the labelled cases that models are calibrated on, one to a line of JSON.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::base::{Error, Location, Result, Stage, limits, text};

const STARTER: &str = include_str!("starter.jsonl");
const FORMAT_HINT: &str = "each line is one JSON object with name, label (bad or good), claim (file, line, text) or \
                     defects (a list of those), and either before and after or base and head";

pub struct Corpus {
    /// The file as the user named it; `None` for the starter corpus.
    pub file: Option<String>,
    pub cases: Vec<Case>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Case {
    pub name: String,
    pub label: Label,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub claim: Option<Claim>,
    /// Every defect of a bad case, where it has more than its claim.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub defects: Vec<Claim>,
    #[serde(flatten)]
    pub change: CaseChange,
    /// The label is about the claim alone: the change has other defects, so it can score a judge
    /// but not a reviewer.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub claim_only: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase", try_from = "String")]
pub enum Label {
    /// The claim is a true finding.
    Bad,
    /// The change is clean and the claim is false.
    Good,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Claim {
    pub file: String,
    pub line: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub end_line: Option<u32>,
    pub text: String,
}

impl Claim {
    pub fn new(Location { file, line }: Location, text: String) -> Self {
        Self { file, line, end_line: None, text }
    }

    pub fn at(&self) -> Location {
        Location { file: self.file.clone(), line: self.line }
    }

    /// Refuses a claim that makes no sense, and spells its path as git would.
    fn checked(self) -> Result<Self, String> {
        if self.text.trim().is_empty() {
            return Err("a claim or a defect has no text".into());
        }
        if self.end_line.is_some_and(|end| end < self.line) {
            return Err("an `end_line` comes before its `line`".into());
        }
        Ok(Self { file: checked_path(&self.file)?, ..self })
    }
}

impl Case {
    /// What a judge is asked about.
    pub fn judged_claim(&self) -> Option<&Claim> {
        self.claim.as_ref().or(self.defects.first())
    }

    /// What a reviewer should find.
    pub fn expected_defects(&self) -> &[Claim] {
        match (self.label, &self.defects[..]) {
            (Label::Good, _) => &[],
            (Label::Bad, []) => self.claim.as_slice(),
            (Label::Bad, defects) => defects,
        }
    }
}

/// Every file of one side of a case, by path.
pub type CaseFiles = BTreeMap<String, String>;

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(untagged)]
pub enum CaseChange {
    Files {
        before: CaseFiles,
        after: CaseFiles,
    },
    Commits {
        /// `None` for the repository that the command runs in.
        #[serde(skip_serializing_if = "Option::is_none")]
        repo: Option<PathBuf>,
        base: String,
        head: String,
    },
}

/// A line as it is written, before its parts are checked against each other.
#[derive(Deserialize)]
#[serde(expecting = "a case", deny_unknown_fields)]
struct CorpusLine {
    name: String,
    label: Option<Label>,
    claim: Option<Claim>,
    defects: Option<Vec<Claim>>,
    repo: Option<PathBuf>,
    before: Option<CaseFiles>,
    after: Option<CaseFiles>,
    base: Option<String>,
    head: Option<String>,
    #[serde(default)]
    claim_only: bool,
}

impl TryFrom<String> for Label {
    type Error = String;
    fn try_from(word: String) -> Result<Self, String> {
        match word.trim().to_lowercase().as_str() {
            "bad" => Ok(Self::Bad),
            "good" => Ok(Self::Good),
            _ => Err(format!("the label `{word}` is neither bad nor good")),
        }
    }
}

impl Corpus {
    /// The corpus in `file`, or else the starter corpus.
    pub fn load(file: Option<&Path>) -> Result<Self> {
        let Some(path) = file else {
            let cases = parse(STARTER, "the starter corpus")?;
            return Ok(Self { file: None, cases });
        };
        let lines = text::read_file(path, limits::CORPUS_BYTES)
            .map_err(|cause| Error::io(Stage::Corpus, "read", path, &cause))?;
        let name = path.display().to_string();
        let mut cases = parse(&lines, &name)?;
        for case in &mut cases {
            if let CaseChange::Commits { repo: Some(repo), .. } = &mut case.change {
                *repo = path.parent().unwrap_or(path).join(&repo);
            }
        }
        Ok(Self { cases, file: Some(name) })
    }
}

/// `source` is what messages call the corpus. Two cases may share a name only if they are the same.
fn parse(lines: &str, source: &str) -> Result<Vec<Case>> {
    let mut cases: Vec<Case> = Vec::new();
    // For each name, the line that has it first, and that case's position.
    let mut first_uses: HashMap<String, (usize, usize)> = HashMap::new();
    for (number, line) in (1..).zip(lines.lines()) {
        if line.trim().is_empty() {
            continue;
        }
        let case = parse_line(line).map_err(|cause| line_refusal(source, number, &cause))?;
        match first_uses.get(&case.name) {
            Some(&(first_line, position)) if cases[position] != case => {
                let cause = format!("line {first_line} already has the name `{}`", case.name);
                return Err(line_refusal(source, number, &cause));
            }
            Some(_) => {}
            None => {
                first_uses.insert(case.name.clone(), (number, cases.len()));
            }
        }
        cases.push(case);
    }
    if cases.is_empty() {
        return Err(Error::refused(Stage::Corpus, format!("{source} has no cases"), FORMAT_HINT));
    }
    Ok(cases)
}

fn line_refusal(source: &str, number: usize, cause: &str) -> Error {
    let message = format!("{source}, line {number}: {}", text::one_line(cause, 300));
    Error::refused(Stage::Corpus, message, FORMAT_HINT)
}

fn parse_line(line: &str) -> Result<Case, String> {
    // The parser sees one line at a time, so its own line number is always 1.
    let line: CorpusLine = serde_json::from_str(line)
        .map_err(|cause| cause.to_string().replace(" at line 1 column", " at column"))?;
    let change = match (line.before, line.after, line.base, line.head) {
        (Some(before), Some(after), None, None) if line.repo.is_none() => {
            CaseChange::Files { before: checked_files(before)?, after: checked_files(after)? }
        }
        (None, None, Some(base), Some(head)) => CaseChange::Commits {
            repo: line.repo,
            base: base.trim().to_owned(),
            head: head.trim().to_owned(),
        },
        _ => {
            let cause = "it needs either `before` and `after`, or `base` and `head` with an optional `repo`";
            return Err(cause.into());
        }
    };
    if line.claim.is_none() && line.defects.is_none() {
        return Err("it needs a `claim` or `defects`".into());
    }
    let label = checked_label(line.label, line.defects.as_deref())?;
    let claim = line.claim.map(Claim::checked).transpose()?;
    let mut defects = Vec::new();
    let mut seen = HashSet::new();
    for defect in line.defects.unwrap_or_default() {
        let defect = defect.checked()?;
        if seen.insert((defect.at(), defect.text.clone())) {
            defects.push(defect);
        }
    }
    let name = line.name.trim().to_owned();
    let case = Case { name, label, claim, defects, change, claim_only: line.claim_only };
    check_defects_are_in_files(&case)?;
    Ok(case)
}

/// A list of defects implies a label, and must agree with one that is written.
fn checked_label(written: Option<Label>, defects: Option<&[Claim]>) -> Result<Label, String> {
    let Some(defects) = defects else {
        return written.ok_or_else(|| "a claim needs a `label`".to_owned());
    };
    let implied = if defects.is_empty() { Label::Good } else { Label::Bad };
    match (written, implied) {
        (Some(Label::Bad), Label::Good) => Err("a bad case has at least one defect".into()),
        (Some(Label::Good), Label::Bad) => Err("a good case has no defects".into()),
        _ => Ok(implied),
    }
}

fn check_defects_are_in_files(case: &Case) -> Result<(), String> {
    let CaseChange::Files { before, after } = &case.change else {
        return Ok(());
    };
    if before == after {
        return Err("`before` and `after` are the same, so there is nothing to review".into());
    }
    for Claim { file, .. } in case.expected_defects() {
        if !after.contains_key(file) && !before.contains_key(file) {
            return Err(format!("a defect is in `{file}`, which is not in the case"));
        }
    }
    Ok(())
}

fn checked_files(written: CaseFiles) -> Result<CaseFiles, String> {
    let mut files = CaseFiles::new();
    for (path, text) in written {
        if files.insert(checked_path(&path)?, text).is_some() {
            return Err(format!("`{path}` is there twice"));
        }
    }
    for path in files.keys() {
        for (slash, _) in path.match_indices('/') {
            let dir = &path[..slash];
            if files.contains_key(dir) {
                return Err(format!("`{dir}` is both a file and a directory"));
            }
        }
    }
    Ok(files)
}

/// `path` as git spells it, if it stays inside the case. The files are written to disk for agents,
/// and one under `.git` could make git run a program.
pub fn checked_path(path: &str) -> Result<String, String> {
    let trimmed = path.trim();
    let parts: Vec<&str> = trimmed.split('/').filter(|part| !matches!(*part, "" | ".")).collect();
    let leads_out = parts.iter().any(|part| *part == ".." || part.eq_ignore_ascii_case(".git"));
    if trimmed.starts_with('/') || leads_out {
        return Err(format!("the path `{path}` escapes its case"));
    }
    if parts.is_empty() || trimmed.contains(|c: char| c == '\\' || c.is_control()) {
        return Err(format!("`{path}` is not a path such as src/main.rs"));
    }
    Ok(parts.join("/"))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn line_with(key: &str, value: Value) -> String {
        let mut case = json!({
            "name": "n", "label": "bad", "claim": {"file": "a", "line": 1, "text": "t"},
            "before": {}, "after": {"a": "x\n"},
        });
        case[key] = value;
        case.to_string()
    }

    fn claim(file: &str, text: &str) -> Value {
        json!({"file": file, "line": 1, "text": text})
    }

    /// The starter corpus's cases with `label`: their number, and the bytes of their claimed files
    /// and of their claims.
    fn starter_sizes(label: Label) -> [f64; 3] {
        let mut sizes = [0.0; 3];
        for case in Corpus::load(None).unwrap().cases.iter().filter(|case| case.label == label) {
            let CaseChange::Files { after, .. } = &case.change else {
                panic!("{} needs a repository", case.name);
            };
            let claim = case.judged_claim().unwrap();
            let file = &after[&claim.file];
            assert!(claim.line as usize <= file.lines().count());
            sizes[0] += 1.0;
            sizes[1] += file.len() as f64;
            sizes[2] += claim.text.len() as f64;
        }
        sizes
    }

    #[test]
    fn the_starter_corpus_is_balanced_and_its_size_tells_nothing() {
        let bad = starter_sizes(Label::Bad);
        let good = starter_sizes(Label::Good);
        assert!(bad[0] >= 20.0 && bad[0] == good[0]);
        assert!(bad.iter().zip(good).all(|(bad, good)| (bad / good - 1.0).abs() < 0.1));
    }

    #[test]
    fn a_line_as_people_type_it_reads_like_a_clean_one() {
        let clean = parse(&line_with("label", json!("bad")), "c").unwrap();
        let typed = line_with("label", json!(" BAD")).replace("\"a\"", "\"./a\"");
        assert_eq!(parse(&format!("\r\n {typed} \r\n"), "c").unwrap(), clean);
    }

    #[test]
    fn a_faulty_line_is_refused_by_its_number() {
        for (line, cause) in [
            ("{\"name\":".to_owned(), "EOF while parsing a value at column 8"),
            (line_with("label", json!("ugly")), "neither bad nor good"),
            (line_with("name", json!("first")).replace("\"t\"", "\"u\""), "line 1 already has"),
            (line_with("lable", json!("bad")), "unknown field `lable`"),
            (line_with("defects", json!([])), "at least one defect"),
            (
                line_with("defects", json!([{"file": "a", "line": 2, "end": 3}])),
                "unknown field `end`",
            ),
            (line_with("base", json!("main")), "either `before`"),
            (line_with("before", json!({"a": "x\n"})), "are the same"),
            (line_with("before", json!({"../a": ""})), "escapes"),
            (line_with("before", json!({"/a": ""})), "escapes"),
            (line_with("before", json!({"b/.GIT/config": ""})), "escapes"),
            (line_with("before", json!({"..\\a": ""})), "not a path"),
            (line_with("before", json!({".": ""})), "not a path"),
            (line_with("before", json!({"b": "", "./b": ""})), "twice"),
            (line_with("before", json!({"b": "", "b/c": ""})), "both a file"),
            (line_with("claim", claim("b/../../a", "t")), "escapes"),
            (line_with("claim", claim("b", "t")), "not in the case"),
            (line_with("claim", claim("a", " ")), "no text"),
        ] {
            let lines = format!("{}\n\n{line}\n", line_with("name", json!("first")));
            let message = parse(&lines, "c").unwrap_err().message;
            assert!(message.starts_with("c, line 3: "), "{message}");
            assert!(message.contains(cause), "{message}");
        }
    }
}
