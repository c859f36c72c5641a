//! A case's matrix values and variables.

use std::borrow::Cow;
use std::ops::Index;
use std::sync::Arc;

use indexmap::IndexMap;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// A name and its value, in their canonical spelling. The cases of a large plan share the same few.
pub type Param = Arc<(String, String)>;

/// A small map that keeps its order. It is stored as an object.
#[derive(Clone, Debug, Default)]
pub struct Params(Vec<Param>);

impl Params {
    pub fn new() -> Self {
        Self::default()
    }

    /// No name may come twice.
    pub fn of(params: impl Iterator<Item = Param>) -> Self {
        Self(params.collect())
    }

    pub fn iter(&self) -> impl Iterator<Item = (&String, &String)> + Clone {
        self.0.iter().map(|param| (&param.0, &param.1))
    }

    pub fn get(&self, name: &str) -> Option<&String> {
        self.iter().find(|(own, _)| *own == name).map(|(_, value)| value)
    }

    pub fn contains_key(&self, name: &str) -> bool {
        self.get(name).is_some()
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// A name that is there already keeps its place.
    pub fn insert(&mut self, name: String, value: String) {
        match self.0.iter_mut().find(|param| param.0 == name) {
            Some(param) => *param = Arc::new((name, value)),
            None => self.0.push(Arc::new((name, value))),
        }
    }

    pub fn retain(&mut self, keep: impl Fn(&String, &String) -> bool) {
        self.0.retain(|param| keep(&param.0, &param.1));
    }
}

/// The order does not count.
impl PartialEq for Params {
    fn eq(&self, other: &Self) -> bool {
        self.0.len() == other.0.len()
            && self.iter().all(|(name, value)| other.get(name) == Some(value))
    }
}

impl Index<&str> for Params {
    type Output = String;

    /// A name that is not there has an empty value.
    fn index(&self, name: &str) -> &String {
        static EMPTY: String = String::new();
        self.get(name).unwrap_or(&EMPTY)
    }
}

impl FromIterator<(String, String)> for Params {
    fn from_iter<I: IntoIterator<Item = (String, String)>>(pairs: I) -> Self {
        Self::of(IndexMap::<_, _>::from_iter(pairs).into_iter().map(Arc::new))
    }
}

impl Extend<(String, String)> for Params {
    fn extend<I: IntoIterator<Item = (String, String)>>(&mut self, pairs: I) {
        pairs.into_iter().for_each(|(name, value)| self.insert(name, value));
    }
}

impl<const N: usize> From<[(String, String); N]> for Params {
    fn from(pairs: [(String, String); N]) -> Self {
        pairs.into_iter().collect()
    }
}

impl Serialize for Params {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.iter())
    }
}

impl<'de> Deserialize<'de> for Params {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let map = IndexMap::<String, String>::deserialize(deserializer)?;
        Ok(Self::of(map.into_iter().map(Arc::new)))
    }
}

impl JsonSchema for Params {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        "Params".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        IndexMap::<String, String>::json_schema(generator)
    }
}
