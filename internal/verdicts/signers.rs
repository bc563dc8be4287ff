//! Who signed a shared summary, and whether the repository accepts their signature.

use std::cell::OnceCell;
use std::rc::Rc;

use crate::base::{CommitId, Result};
use crate::git::{NAMESPACE, OwnFiles, Repo, Signed, SignedVerdicts};

const FILE: &str = ".abcd/allowed_signers";

/// The lists of signers, in OpenSSH's format.
pub(super) struct Signers {
    /// The list that counts, which is the target's.
    allowed: Option<String>,
    /// Where that list was read, as one would type it.
    revision: String,
    /// The branch's own list, which serves only to explain why a signer is refused.
    proposed: String,
}

pub(super) enum SignatureResult {
    Accepted {
        signer: String,
    },
    /// The reason follows the words "a shared summary".
    Refused {
        reason: String,
    },
}

impl Signers {
    /// Reads the lists at `target`, which the user knows as `revision`, and at `head`.
    pub fn read(repo: &Repo, target: &CommitId, revision: &str, head: &CommitId) -> Result<Self> {
        Ok(Self {
            allowed: list_at(repo, target)?,
            revision: revision.to_owned(),
            proposed: list_at(repo, head).ok().flatten().unwrap_or_default(),
        })
    }

    fn check(&self, summary: &SignedVerdicts) -> Result<SignatureResult> {
        let signature = match &summary.signature {
            Some(signature) if !signature.is_empty() => signature,
            _ => return Ok(SignatureResult::Refused { reason: "is not signed".into() }),
        };
        let signed = Signed::new(&summary.data, signature)?;
        if let Some(signer) = signed.signer(self.allowed.as_deref().unwrap_or_default())? {
            return Ok(SignatureResult::Accepted { signer });
        }
        let revision = &self.revision;
        let reason = if !signed.is_intact()? {
            "does not match its signature, so it has been altered".to_owned()
        } else if let Some(signer) = signed.signer(&self.proposed)? {
            format!(
                "is signed by {signer}, whom only the branch lists in {FILE}; a signer counts once {revision} lists them"
            )
        } else if self.allowed.is_some() {
            format!(
                "is signed with a key that is not listed in {revision}:{FILE}, or not for the namespace {NAMESPACE} today"
            )
        } else {
            format!("is signed with a key that is not listed, since {revision} has no {FILE}")
        };
        Ok(SignatureResult::Refused { reason })
    }
}

fn list_at(repo: &Repo, commit: &CommitId) -> Result<Option<String>> {
    let list = OwnFiles::at(repo, commit)?.text(FILE)?;
    Ok(list.map(|list| list.replace("\r\n", "\n")))
}

/// The signature of one summary. Checking it starts `ssh-keygen`, so that waits until one of the
/// summary's verdicts matters.
pub(super) struct SignatureCheck {
    summary: SignedVerdicts,
    signers: Rc<Signers>,
    result: OnceCell<Result<SignatureResult>>,
}

impl SignatureCheck {
    pub fn new(summary: SignedVerdicts, signers: Rc<Signers>) -> Self {
        Self { summary, signers, result: OnceCell::new() }
    }

    /// Who signed, if their signature is accepted.
    pub fn signer(&self) -> Option<&str> {
        match self.result.get_or_init(|| self.signers.check(&self.summary)) {
            Ok(SignatureResult::Accepted { signer }) => Some(signer),
            _ => None,
        }
    }

    /// `None` if the signature has not had to be checked.
    pub fn result(&self) -> Option<&Result<SignatureResult>> {
        self.result.get()
    }
}
