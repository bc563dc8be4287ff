//! Old names, until their users have moved.

#[deprecated(note = "use calibrate::CalibrationSetup")]
pub type Setup<'a> = super::CalibrationSetup<'a>;

#[deprecated(note = "use calibrate::CalibrationProgress")]
pub type Progress<T> = super::CalibrationProgress<T>;
