//! Estimates with their uncertainty. Nothing here knows what is being counted or timed.

mod rate;
mod shift;

pub use rate::Rate;
pub use shift::{Shift, median, midmean};
