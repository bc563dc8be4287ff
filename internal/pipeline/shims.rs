//! Old names, until their users have moved.

#[deprecated(note = "use pipeline::PipelineCommand")]
pub type Command = super::PipelineCommand;

#[deprecated(note = "use pipeline::OutputTarget")]
pub type Output = super::OutputTarget;

#[deprecated(note = "use pipeline::PipelineSource")]
pub type Source = super::PipelineSource;
