use super::*;
use crate::base::{FindingId, Result};

impl Run {
    #[deprecated(note = "use run::defects(&run)")]
    pub fn defects(&self) -> Vec<Defect<'_>> {
        defects(self)
    }
    #[deprecated(note = "use marking.apply_to_review(&mut run, id)")]
    pub fn mark(&mut self, id: FindingId, marking: Marking) -> Result<()> {
        marking.apply_to_review(self, id)
    }
}
impl PipelineRun {
    #[deprecated(note = "use marking.apply_to_pipeline(&mut run, id)")]
    pub fn mark(&mut self, id: FindingId, marking: Marking) -> Result<()> {
        marking.apply_to_pipeline(self, id)
    }
}
