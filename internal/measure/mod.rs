//! Measuring models: statistics over past runs, and calibration on labelled cases.

pub mod calibrate;
mod corpus;
mod fix_patterns;
mod fixes;
mod formulas;
mod harvest;
pub mod stats;

pub use corpus::Corpus;
pub use formulas::{Rate, Usage};
pub use harvest::Harvest;
