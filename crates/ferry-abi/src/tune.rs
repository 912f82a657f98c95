//! What `ferry tune` learns from a run, and the file in which it hands that to a link.

use serde::{Deserialize, Serialize};

pub const VERSION: u32 = 1;
/// In a trial on a GPU: the size of a block, wherever a grid covers a loop.
pub const THREADS_VARIABLE: &str = "FERRY_TUNE_THREADS";
/// In a trial on a GPU: the most registers for each thread.
pub const REGISTERS_VARIABLE: &str = "FERRY_TUNE_REGISTERS";

/// A number that a kernel gets by value.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Scalar {
    pub argument: u32,
    pub name: String,
    pub ty: ScalarType,
    /// What it decides, in order.
    pub feeds: Vec<Sink>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ScalarType {
    I8,
    I16,
    I32,
    I64,
    F32,
    F64,
}

/// A use of a value for which a constant gives other code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Sink {
    /// The length of a loop that teams or threads share, or another bound on an index.
    Extent,
    /// A factor of an index.
    Stride,
    /// That of a loop which one thread runs.
    TripCount,
    ArraySize,
    Divisor,
    Branch,
    Exponent,
    /// Any other arithmetic.
    Operand,
}

/// The arguments that have been the same in all of a kernel's launches so far.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Steady {
    pub kernel: String,
    /// Each with the bits of its value.
    pub values: Vec<(Scalar, u64)>,
}

/// The contents of a tune file, which is JSON.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Tuning {
    pub ferry_tune_version: u32,
    pub kernels: Vec<TunedKernel>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TunedKernel {
    /// That of its offload entry.
    pub name: String,
    /// `file:line`, for readers and messages.
    pub location: String,
    pub arguments: Vec<TunedArgument>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub threads: Option<u32>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub registers: Option<u32>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TunedArgument {
    pub name: String,
    pub index: u32,
    #[serde(rename = "type")]
    pub ty: ScalarType,
    /// In decimal.
    pub value: String,
    /// For readers: the link works it out again.
    #[serde(default)]
    pub feeds: Vec<Sink>,
}

#[derive(Debug, thiserror::Error)]
pub enum TuningError {
    #[error("it is not a file that `ferry tune` wrote")]
    Foreign,
    #[error("it is damaged: {0}")]
    Damaged(String),
    #[error("it has format version {0}, but this Ferry reads version {VERSION}")]
    UnknownVersion(u64),
}

impl Scalar {
    /// Whether code for this value is likely to be faster. A known extent saves only a comparison,
    /// and a long loop of known length is at best as fast as one of any length.
    pub fn pays(&self, bits: u64) -> bool {
        const LONGEST_UNROLLED: u64 = 256;
        self.feeds.iter().any(|sink| match sink {
            Sink::Extent | Sink::Operand => false,
            Sink::TripCount => bits <= LONGEST_UNROLLED,
            _ => true,
        })
    }

    /// Whether it is worth a variant of a kernel that is known to be hot.
    pub fn helps(&self, bits: u64) -> bool {
        self.pays(bits) || !self.feeds.contains(&Sink::TripCount)
    }
}

impl ScalarType {
    pub fn bits(self) -> u8 {
        match self {
            Self::I8 => 8,
            Self::I16 => 16,
            Self::I32 | Self::F32 => 32,
            Self::I64 | Self::F64 => 64,
        }
    }

    /// The part of an argument's word that holds the value.
    pub fn cut(self, word: u64) -> u64 {
        word & (u64::MAX >> (64 - self.bits()))
    }

    pub fn show(self, bits: u64) -> String {
        let spare = 64 - self.bits();
        match self {
            Self::F32 => format!("{:?}", f32::from_bits(bits as u32)),
            Self::F64 => format!("{:?}", f64::from_bits(bits)),
            _ => ((bits << spare) as i64 >> spare).to_string(),
        }
    }

    /// The inverse of [`Self::show`], except for a NaN.
    pub fn parse(self, text: &str) -> Option<u64> {
        match self {
            Self::F32 => text.parse().ok().map(|real: f32| real.to_bits().into()),
            Self::F64 => text.parse().ok().map(f64::to_bits),
            _ => {
                let (number, end) = (text.parse::<i128>().ok()?, 1_i128 << self.bits());
                (-end / 2..end).contains(&number).then(|| self.cut(number as u64))
            }
        }
    }
}

impl Tuning {
    pub fn to_json(&self) -> String {
        serde_json::to_string_pretty(self).expect("it is plain data") + "\n"
    }

    pub fn from_json(json: &[u8]) -> Result<Self, TuningError> {
        const KEY: &str = "ferry_tune_version";
        let json = json.strip_prefix("\u{feff}".as_bytes()).unwrap_or(json);
        if !String::from_utf8_lossy(json).contains(KEY) {
            return Err(TuningError::Foreign);
        }
        let damaged = |error: serde_json::Error| TuningError::Damaged(error.to_string());
        let tree: serde_json::Value = serde_json::from_slice(json).map_err(damaged)?;
        if let Some(version) = tree[KEY].as_u64().filter(|&it| it != u64::from(VERSION)) {
            return Err(TuningError::UnknownVersion(version));
        }
        let tuning: Self = serde_json::from_slice(json).map_err(damaged)?;
        tuning.kernels.iter().try_for_each(TunedKernel::check).map_err(TuningError::Damaged)?;
        Ok(tuning)
    }
}

impl TunedKernel {
    fn check(&self) -> Result<(), String> {
        let at = &self.location;
        if let Some(bad) = self.arguments.iter().find(|it| it.ty.parse(&it.value).is_none()) {
            return Err(format!("`{}` is no value for `{}` at {at}", bad.value, bad.name));
        }
        let settings =
            [("threads", self.threads, 32..=1024), ("registers", self.registers, 24..=255)];
        for (name, value, range) in settings {
            if value.is_some_and(|value| !range.contains(&value)) {
                let (least, most) = range.into_inner();
                return Err(format!("`{name}` at {at} must be from {least} to {most}"));
            }
        }
        Ok(())
    }
}
