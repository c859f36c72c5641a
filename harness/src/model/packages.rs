//! An install's `packages`: what the inventory asks for, and what a run records of each package.

use std::fmt;

use camino::Utf8PathBuf;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Arch, Bits, ByteOrder, Target};
use crate::support::text::without_credentials;

/// The packages from which a host makes an install.
#[derive(Clone, Debug, PartialEq)]
pub struct Packages {
    pub archive: Archive,
    /// The address of Debian's archive, or a conda channel.
    pub mirror: Option<String>,
    /// More packages from the archive, such as benchmarks.
    pub extra: Vec<String>,
    /// The user's own packages, on the controller.
    pub files: Vec<Utf8PathBuf>,
}

/// Whose packages they are.
#[derive(Clone, Debug, PartialEq)]
pub enum Archive {
    Debian(DebianPackages),
    /// A match specification, such as `openmpi=4.1.*`.
    Conda(String),
}

/// One of Debian's MPIs.
#[derive(Clone, Debug, PartialEq)]
pub struct DebianPackages {
    pub suite: String,
    /// `None` for the host's own.
    pub port: Option<&'static DebianPort>,
    /// `mpich` or `openmpi`.
    pub family: String,
    /// A file on the host, with the keys that sign the archive.
    pub keyring: Option<String>,
    /// The suite that QEMU comes from.
    pub qemu: Option<String>,
}

/// One of Debian's architectures.
#[derive(Debug, PartialEq)]
pub struct DebianPort {
    pub name: &'static str,
    /// How its compilers are named.
    pub triplet: &'static str,
    /// QEMU's name for it.
    pub emulator: &'static str,
    pub target: Target,
}

/// One package that an install was made from.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Package {
    pub name: String,
    pub version: String,
    /// Of the package's file.
    pub sha256: String,
    pub origin: PackageOrigin,
}

/// Why an install has a package.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum PackageOrigin {
    /// It is the MPI, or something that the MPI needs.
    #[default]
    Archive,
    /// It is among the install's `files`.
    File,
    /// It is a compiler or the emulator, for the host.
    Tool,
}

const fn port(
    name: &'static str,
    triplet: &'static str,
    emulator: &'static str,
    (arch, bits, byte_order): (Arch, Bits, ByteOrder),
) -> DebianPort {
    DebianPort { name, triplet, emulator, target: Target { arch, bits, byte_order } }
}

/// Of two with the same target, the first is the usual one.
#[rustfmt::skip]
pub const DEBIAN_PORTS: &[DebianPort] = {
    use {Bits::*, ByteOrder::*};
    &[
        port("amd64", "x86_64-linux-gnu", "x86_64", (Arch::X86_64, B64, Little)),
        port("i386", "i686-linux-gnu", "i386", (Arch::X86_64, B32, Little)),
        port("arm64", "aarch64-linux-gnu", "aarch64", (Arch::Aarch64, B64, Little)),
        port("armhf", "arm-linux-gnueabihf", "arm", (Arch::Aarch64, B32, Little)),
        port("armel", "arm-linux-gnueabi", "arm", (Arch::Aarch64, B32, Little)),
        port("ppc64el", "powerpc64le-linux-gnu", "ppc64le", (Arch::Ppc64le, B64, Little)),
        port("s390x", "s390x-linux-gnu", "s390x", (Arch::S390x, B64, Big)),
        port("mips64el", "mips64el-linux-gnuabi64", "mips64el", (Arch::Mips64, B64, Little)),
        port("mipsel", "mipsel-linux-gnu", "mipsel", (Arch::Mips64, B32, Little)),
        port("riscv64", "riscv64-linux-gnu", "riscv64", (Arch::Riscv64, B64, Little)),
        port("loong64", "loongarch64-linux-gnu", "loongarch64", (Arch::Loongarch64, B64, Little)),
        port("ppc64", "powerpc64-linux-gnu", "ppc64", (Arch::Ppc64, B64, Big)),
        port("powerpc", "powerpc-linux-gnu", "ppc", (Arch::Ppc64, B32, Big)),
        port("sparc64", "sparc64-linux-gnu", "sparc64", (Arch::Sparc64, B64, Big)),
    ]
};

impl DebianPort {
    /// By Debian's name, or by any other spelling of the architecture.
    pub fn named(name: &str) -> Option<&'static Self> {
        let by_target = || {
            let (arch, bits) = Arch::from_name(name)?;
            let wanted = (arch, bits.unwrap_or(Bits::B64));
            DEBIAN_PORTS.iter().find(|port| (port.target.arch, port.target.bits) == wanted)
        };
        DEBIAN_PORTS.iter().find(|port| port.name.eq_ignore_ascii_case(name)).or_else(by_target)
    }

    pub fn of(target: Target) -> Option<&'static Self> {
        DEBIAN_PORTS.iter().find(|port| port.target == target)
    }

    /// The name of its folder under `/usr/lib`.
    pub fn multiarch(&self) -> String {
        self.triplet.replace("i686", "i386")
    }

    /// Not every arm64 processor can run 32-bit code, but every x86_64 one can.
    pub fn runs_natively_on(&self, host: Target) -> bool {
        self.target == host || (self.name == "i386" && host.arch == Arch::X86_64)
    }
}

impl Packages {
    pub fn debian(&self) -> Option<&DebianPackages> {
        match &self.archive {
            Archive::Debian(debian) => Some(debian),
            Archive::Conda(_) => None,
        }
    }

    /// The package that a conda specification names.
    pub fn conda_name(&self) -> Option<&str> {
        let Archive::Conda(specification) = &self.archive else { return None };
        specification.split(|c: char| "=<>!~[ ".contains(c)).next()
    }
}

impl fmt::Display for Packages {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.archive {
            Archive::Conda(specification) => write!(f, "conda's {specification}")?,
            Archive::Debian(DebianPackages { suite, port, family, .. }) => {
                write!(f, "Debian {suite}'s {family}")?;
                port.iter().try_for_each(|port| write!(f, " for {}", port.name))?;
            }
        }
        self.mirror.iter().try_for_each(|mirror| write!(f, " in {}", without_credentials(mirror)))
    }
}

impl Package {
    /// Whether it is part of the MPI itself, going by its name.
    pub fn is_of_an_mpi(&self) -> bool {
        regex::regex!("^(lib)?(openmpi|mpich|mvapich|impi)").is_match(&self.name)
    }
}

impl fmt::Display for Package {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let own = if self.origin == PackageOrigin::File { "from `files`, " } else { "" };
        write!(f, "{} {} ({own}SHA-256 {:.12})", self.name, self.version, self.sha256)
    }
}
