//! The programs that the harness knows: where to find each, its arguments, and what its output says.

mod locations;
mod reading;
mod request;

pub use locations::{Origin, SYSTEM_WIDE, UNDER_PREFIX};
pub use reading::{Measurement, RankOutput, Reading, WrongData};
pub use request::{Invocation, Request};

pub const DIALECT_MARKERS: &[&str] = &["[MIN:]MAX"];

#[derive(Clone, Debug, PartialEq)]
pub struct Known(&'static str);

pub fn names() -> impl Iterator<Item = &'static str> {
    ["osu_bw", "osu_latency", "IMB-MPI1", "netpipe", "latency", "bandwidth"].into_iter()
}

impl Known {
    pub fn named(name: &str) -> Option<Known> {
        let plain = |name: &str| name.to_ascii_lowercase().replace('-', "_");
        names().find(|known| plain(known) == plain(name)).map(Known)
    }

    pub fn name(&self) -> &str {
        self.0
    }

    pub fn is_timed(&self) -> bool {
        true
    }

    pub fn origin(&self) -> Origin {
        Origin::Installed { file_names: locations::packaged_names(self.0) }
    }

    pub fn invocation(&self, _: &Request, _: &[String]) -> Result<Invocation, String> {
        Err(format!("the harness cannot start {} yet", self.0))
    }

    pub fn read(&self, _: &Request, _: &[String], _: &[RankOutput]) -> Reading {
        Reading {
            incomplete: Some(format!("the harness cannot read {} yet", self.0)),
            ..Reading::default()
        }
    }
}
