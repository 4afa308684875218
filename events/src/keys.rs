use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::{Map, Value};

/// A group's keys as the user wrote them. The log stores them as text, because its codec cannot
/// store JSON values.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Keys(pub Map<String, Value>);

/// A value that is not an object gives no keys.
impl From<Value> for Keys {
    fn from(value: Value) -> Self {
        if let Value::Object(keys) = value {
            Self(keys)
        } else {
            Self::default()
        }
    }
}

impl Serialize for Keys {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        if to.is_human_readable() {
            return self.0.serialize(to);
        }
        serde_json::to_string(&self.0)
            .map_err(serde::ser::Error::custom)?
            .serialize(to)
    }
}

impl<'de> Deserialize<'de> for Keys {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        if from.is_human_readable() {
            return Map::deserialize(from).map(Self);
        }
        let text = String::deserialize(from)?;
        serde_json::from_str(&text)
            .map(Self)
            .map_err(serde::de::Error::custom)
    }
}
