//! Estimates with their uncertainty. Nothing here knows what is being counted or timed.

mod rate;

pub use rate::Rate;
