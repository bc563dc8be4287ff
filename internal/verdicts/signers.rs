//! Who vouches for a shared summary, and whether the repository lets them.

use std::cell::OnceCell;
use std::rc::Rc;

use super::policy::Policy;
use crate::base::{CommitId, Result};
use crate::git::{NAMESPACE, OwnFiles, Repo, Signed, SignedVerdicts};

const FILE: &str = ".abcd/allowed_signers";

/// The lists of signers, in OpenSSH's format.
pub(super) struct Signers {
    /// The one that counts: the target's.
    allowed: Option<String>,
    revision: String,
    /// The branch's own, which serves only to say why a signer is refused.
    proposed: String,
}

impl Signers {
    pub fn read(repo: &Repo, policy: &Policy, head: &CommitId) -> Result<Self> {
        let at = |commit| {
            Ok(OwnFiles::at(repo, commit)?.text(FILE)?.map(|text| text.replace("\r\n", "\n")))
        };
        let proposed: Result<_> = at(head);
        Ok(Self {
            allowed: at(&policy.commit)?,
            revision: policy.revision.clone(),
            proposed: proposed.ok().flatten().unwrap_or_default(),
        })
    }

    fn admit(&self, parcel: &SignedVerdicts) -> Result<Admission> {
        let refused = |why: String| Ok(Admission::Refused(why));
        let Some(signature) = parcel.signature.as_ref().filter(|it| !it.is_empty()) else {
            return refused("is not signed".into());
        };
        let (signed, revision) = (Signed::new(&parcel.data, signature)?, &self.revision);
        if let Some(signer) = signed.signer(self.allowed.as_deref().unwrap_or_default())? {
            return Ok(Admission::Signer(signer));
        }
        if !signed.is_intact()? {
            return refused("does not match its signature, so it has been altered".into());
        }
        refused(match (signed.signer(&self.proposed)?, &self.allowed) {
            (Some(signer), _) => format!(
                "is signed by {signer}, whom only the branch lists in {FILE}; a signer counts once {revision} lists them"
            ),
            (None, Some(_)) => format!(
                "is signed with a key that is not listed in {revision}:{FILE}, or not for the namespace {NAMESPACE} today"
            ),
            (None, None) => {
                format!("is signed with a key that is not listed, since {revision} has no {FILE}")
            }
        })
    }
}

pub(super) enum Admission {
    Signer(String),
    /// It follows the words "a shared summary".
    Refused(String),
}

/// A summary's signature, which is checked when one of its verdicts first matters.
pub(super) struct SignatureCheck {
    parcel: SignedVerdicts,
    signers: Rc<Signers>,
    admission: OnceCell<Result<Admission>>,
}

impl SignatureCheck {
    pub fn new(parcel: SignedVerdicts, signers: Rc<Signers>) -> Self {
        Self { parcel, signers, admission: OnceCell::new() }
    }

    /// Who signed, if they may.
    pub fn signer(&self) -> Option<&str> {
        match self.admission.get_or_init(|| self.signers.admit(&self.parcel)) {
            Ok(Admission::Signer(signer)) => Some(signer),
            _ => None,
        }
    }

    /// What came of checking it, if it has mattered.
    pub fn admission(&self) -> Option<&Result<Admission>> {
        self.admission.get()
    }
}
