//! What a binary really is: architecture, word size and byte order, read from its ELF header.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The machine that a binary was built for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct Target {
    pub arch: Arch,
    pub bits: Bits,
    pub byte_order: ByteOrder,
}

/// A processor family, whatever the word size: i386 is `x86_64` with 32 bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Arch {
    X86_64,
    Aarch64,
    Ppc64,
    Ppc64le,
    S390x,
    Sparc64,
    Riscv64,
    Mips64,
    Loongarch64,
    Ia64,
    Alpha,
    Hppa,
    M68k,
    Sh4,
}

/// A word size.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub enum Bits {
    #[serde(rename = "32")]
    B32,
    #[serde(rename = "64")]
    B64,
}

/// Whether a binary is little-endian or big-endian.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum ByteOrder {
    Little,
    Big,
}

/// What tells apart 32-bit binaries that have one [`Target`] and yet cannot be mixed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Abi {
    /// x86_64 code with 32-bit pointers, as opposed to i386.
    X32,
    HardFloat,
    SoftFloat,
    /// MIPS64 code with 32-bit pointers.
    N32,
}

struct ArchFamily {
    arch: Arch,
    /// Values of `e_machine`.
    machines: &'static [u16],
    /// The canonical name first.
    names: &'static [&'static str],
    /// Names that also say "32 bits".
    narrow_names: &'static [&'static str],
}

#[rustfmt::skip]
const FAMILIES: &[ArchFamily] = &[
    ArchFamily { arch: Arch::X86_64, machines: &[3, 62], names: &["x86_64", "amd64", "x64", "em64t", "intel64"], narrow_names: &["i386", "i486", "i586", "i686", "ia32"] },
    ArchFamily { arch: Arch::Aarch64, machines: &[40, 183], names: &["aarch64", "arm64"], narrow_names: &["arm", "armhf", "armel", "armv7", "armv7l", "armv7hl"] },
    ArchFamily { arch: Arch::Ppc64, machines: &[20, 21], names: &["ppc64", "powerpc64"], narrow_names: &["ppc", "powerpc"] },
    ArchFamily { arch: Arch::Ppc64le, machines: &[], names: &["ppc64le", "ppc64el", "powerpc64le"], narrow_names: &[] },
    ArchFamily { arch: Arch::S390x, machines: &[22], names: &["s390x"], narrow_names: &["s390"] },
    ArchFamily { arch: Arch::Sparc64, machines: &[2, 18, 43], names: &["sparc64", "sparcv9"], narrow_names: &["sparc32", "sparcv8"] },
    ArchFamily { arch: Arch::Riscv64, machines: &[243], names: &["riscv64"], narrow_names: &["riscv32"] },
    ArchFamily { arch: Arch::Mips64, machines: &[8], names: &["mips64", "mips64el"], narrow_names: &["mips", "mipsel"] },
    ArchFamily { arch: Arch::Loongarch64, machines: &[258], names: &["loongarch64", "loong64"], narrow_names: &[] },
    ArchFamily { arch: Arch::Ia64, machines: &[50], names: &["ia64"], narrow_names: &[] },
    ArchFamily { arch: Arch::Alpha, machines: &[41, 0x9026], names: &["alpha"], narrow_names: &[] },
    ArchFamily { arch: Arch::Hppa, machines: &[15], names: &["hppa", "parisc", "parisc64"], narrow_names: &[] },
    ArchFamily { arch: Arch::M68k, machines: &[4], names: &["m68k"], narrow_names: &[] },
    ArchFamily { arch: Arch::Sh4, machines: &[42], names: &["sh4"], narrow_names: &[] },
];

impl Target {
    /// Reads the first 20 bytes of a file. `None` if it is not ELF, or not for a known processor.
    pub fn from_elf_header(header: &[u8]) -> Option<Self> {
        let [0x7f, b'E', b'L', b'F', class, data, .., first, second] = *header.get(..20)? else {
            return None;
        };
        let bits = match class {
            1 => Bits::B32,
            2 => Bits::B64,
            _ => return None,
        };
        let (byte_order, machine) = match data {
            1 => (ByteOrder::Little, u16::from_le_bytes([first, second])),
            2 => (ByteOrder::Big, u16::from_be_bytes([first, second])),
            _ => return None,
        };
        let arch = match FAMILIES.iter().find(|family| family.machines.contains(&machine))?.arch {
            Arch::Ppc64 if byte_order == ByteOrder::Little => Arch::Ppc64le,
            arch => arch,
        };
        Some(Self { arch, bits, byte_order })
    }
}

impl Abi {
    /// Reads the first 40 bytes of a file. `None` where the target says it all.
    pub fn from_elf_header(header: &[u8]) -> Option<Self> {
        const EM_X86_64: u8 = 62;
        const EF_ARM_ABI_FLOAT_HARD: u32 = 0x400;
        const EF_MIPS_ABI2: u32 = 0x20;
        let target = Target::from_elf_header(header).filter(|target| target.bits == Bits::B32)?;
        let flags = header.get(36..40)?.try_into().ok()?;
        let flags = match target.byte_order {
            ByteOrder::Little => u32::from_le_bytes(flags),
            ByteOrder::Big => u32::from_be_bytes(flags),
        };
        match target.arch {
            Arch::X86_64 if header[18] == EM_X86_64 => Some(Self::X32),
            Arch::Aarch64 if flags & EF_ARM_ABI_FLOAT_HARD != 0 => Some(Self::HardFloat),
            Arch::Aarch64 => Some(Self::SoftFloat),
            Arch::Mips64 if flags & EF_MIPS_ABI2 != 0 => Some(Self::N32),
            _ => None,
        }
    }
}

impl Arch {
    /// Reads any usual spelling. A name such as `i386` also gives the word size.
    pub fn from_name(name: &str) -> Option<(Self, Option<Bits>)> {
        let name = name.to_ascii_lowercase().replace('-', "_");
        FAMILIES.iter().find_map(|family| {
            if family.names.contains(&name.as_str()) {
                return Some((family.arch, None));
            }
            family.narrow_names.contains(&name.as_str()).then_some((family.arch, Some(Bits::B32)))
        })
    }

    /// What packagers call it at this word size: `i386`, where `run.json` has `x86_64` with 32 bits.
    pub fn name_at(self, bits: Option<Bits>) -> String {
        let family = FAMILIES.iter().find(|family| family.arch == self);
        match (bits, family.and_then(|family| family.narrow_names.first())) {
            (Some(Bits::B32), Some(name)) => (*name).into(),
            _ => self.to_string(),
        }
    }

    /// Every spelling that [`Arch::from_name`] reads.
    pub fn spellings() -> impl Iterator<Item = &'static str> {
        FAMILIES.iter().flat_map(|family| family.names.iter().chain(family.narrow_names)).copied()
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.arch.name_at(Some(self.bits)))
    }
}

impl fmt::Display for Arch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl fmt::Display for Bits {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl fmt::Display for ByteOrder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn header(class: u8, data: u8, machine: [u8; 2]) -> Vec<u8> {
        [&[0x7f, b'E', b'L', b'F', class, data][..], &[0; 12], &machine].concat()
    }

    #[test]
    fn reads_family_word_size_and_byte_order() {
        let described = |header: Vec<u8>| {
            Target::from_elf_header(&header).map(|target| format!("{target} {}", target.byte_order))
        };
        assert_eq!(described(header(1, 1, [3, 0])).unwrap(), "i386 little");
        assert_eq!(described(header(2, 2, [0, 43])).unwrap(), "sparc64 big");
        assert_eq!(described(header(2, 1, [21, 0])).unwrap(), "ppc64le little");
        assert_eq!(described(header(2, 2, [0, 21])).unwrap(), "ppc64 big");
        assert_eq!(described(b"#!/bin/sh\nexec /bin/true\n".to_vec()), None);
        assert_eq!(described(b"\x7fELF".to_vec()), None);
    }

    #[test]
    fn tells_the_32_bit_abis_apart() {
        let abi = |start: Vec<u8>, flags: [u8; 4]| {
            Abi::from_elf_header(&[&start[..], &[0; 16], &flags].concat())
        };
        assert_eq!(abi(header(1, 1, [3, 0]), [0; 4]), None);
        assert_eq!(abi(header(2, 1, [62, 0]), [0; 4]), None);
        assert_eq!(abi(header(1, 1, [62, 0]), [0; 4]), Some(Abi::X32));
        assert_eq!(abi(header(1, 1, [40, 0]), [0, 4, 0, 5]), Some(Abi::HardFloat));
        assert_eq!(abi(header(1, 1, [40, 0]), [0, 2, 0, 5]), Some(Abi::SoftFloat));
        assert_eq!(abi(header(1, 2, [0, 8]), [0x70, 0, 0x10, 0x07]), None);
        assert_eq!(abi(header(1, 2, [0, 8]), [0x80, 0, 0, 0x27]), Some(Abi::N32));
    }

    #[test]
    fn reads_the_usual_spellings() {
        for name in ["x86_64", "X86-64", "amd64"] {
            assert_eq!(Arch::from_name(name), Some((Arch::X86_64, None)));
        }
        assert_eq!(Arch::from_name("i686"), Some((Arch::X86_64, Some(Bits::B32))));
        for family in FAMILIES {
            assert_eq!(family.arch.to_string(), family.names[0]);
        }
    }
}
