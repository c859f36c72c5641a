//! What follows from many results taken together. Nothing here touches a host or prints.

pub mod bisect;
pub mod compare;
pub mod conclusion;
pub mod narrow;
pub mod patterns;
pub mod signoff;
pub mod trends;
