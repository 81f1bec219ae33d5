//! The small values of a policy. Each checks itself while it is read, so that an error carries its line and column.

use std::borrow::Cow;
use std::fmt;
use std::marker::PhantomData;
use std::ops::Deref;

use callgate_effects::wildcard;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{Error, IntoDeserializer, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};

use super::error::nearest;
use crate::{Action, Millis, rules};

const UNITS: [(&str, Millis); 6] = [
    ("ms millisecond", 1),
    ("s sec second", 1000),
    ("m min minute", 60_000),
    ("h hr hour", 3_600_000),
    ("d day", 86_400_000),
    ("w week", 604_800_000),
];

/// A list, of which a single item may be written without brackets.
#[derive(Debug, Clone)]
pub struct List<T>(pub Vec<T>);

/// The format's version.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(try_from = "u32")]
#[schemars(with = "u32")]
pub struct Version;

/// A length of time, such as `30s`, `5m` or `2 hours`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
pub struct Period(pub Millis);

/// Calls in a window, such as `100/hour` or `5/10s`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
pub struct Rate {
    /// The most calls.
    pub calls: u64,
    /// The window.
    pub window: Period,
}

/// A number, or `unlimited`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Deserialize, JsonSchema)]
#[serde(try_from = "serde_json::Value")]
pub struct Cap(pub u32);

/// A risk score, from 0 to 1.
#[derive(Debug, Clone, Copy, PartialEq, PartialOrd, Deserialize, JsonSchema)]
#[serde(try_from = "f32")]
pub struct Score(pub f32);

/// A regular expression. If it has a group named `secret`, only that is masked.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct Pattern(pub String);

/// The id of a built-in rule, or a glob over them such as `git.*`.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
pub struct RuleId(pub String);

/// The actions that take the place of a built-in rule's own.
pub type Overrides = List<Override>;

/// An action for all of a rule's targets, or for some.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, remote = "Self")]
#[schemars(rename = "ScopedOverride")]
pub struct Scoped {
    /// What happens.
    pub action: Action,
    /// Globs for the targets, as findings show them.
    #[serde(default)]
    pub targets: List<String>,
}

/// An action, or an action with `targets`.
#[derive(Debug, Clone)]
pub struct Override(pub Scoped);

/// A section whose lines are all commented out is null to YAML.
pub fn or_empty<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(deserializer: D) -> Result<T, D::Error> {
    Option::deserialize(deserializer).map(Option::unwrap_or_default)
}

/// Whether an entry of a list of domains covers a host.
pub fn covers_host(entry: &str, host: &str) -> bool {
    wildcard::matches(&entry.to_lowercase(), host)
}

impl Cap {
    /// No cap.
    pub const UNLIMITED: Self = Self(u32::MAX);
}

impl std::str::FromStr for Cap {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text {
            "unlimited" => Ok(Self::UNLIMITED),
            number => {
                number.parse().map(Self).map_err(|_| format!("`{text}` is neither a whole number nor `unlimited`"))
            }
        }
    }
}

impl TryFrom<serde_json::Value> for Cap {
    type Error = String;

    fn try_from(value: serde_json::Value) -> Result<Self, String> {
        value.as_str().map_or_else(|| value.to_string().parse(), str::parse)
    }
}

impl TryFrom<u32> for Version {
    type Error = String;

    fn try_from(version: u32) -> Result<Self, String> {
        if version == 1 { Ok(Self) } else { Err(format!("this callgate reads policies of version 1, not {version}")) }
    }
}

impl TryFrom<f32> for Score {
    type Error = String;

    fn try_from(score: f32) -> Result<Self, String> {
        if (0.0..=1.0).contains(&score) {
            Ok(Self(score))
        } else {
            Err(format!("a score lies between 0 and 1, and {score} does not"))
        }
    }
}

impl TryFrom<String> for Period {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl std::str::FromStr for Period {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let lower = text.trim().to_ascii_lowercase();
        let (count, unit) = lower.split_at(lower.bytes().take_while(u8::is_ascii_digit).count());
        let is_unit = |names: &str| {
            names
                .split(' ')
                .any(|name| unit.trim() == name || (name.len() > 2 && unit.trim().strip_suffix('s') == Some(name)))
        };
        let count = if count.is_empty() { Some(1) } else { count.parse::<u32>().ok().filter(|count| *count > 0) };
        match (count, UNITS.iter().find(|(names, _)| is_unit(names))) {
            (Some(count), Some((_, unit))) => Ok(Self(Millis::from(count) * unit)),
            _ => Err(format!("`{text}` is not a length of time; write it like `30s`, `5m`, `2h` or `1d`")),
        }
    }
}

impl serde::Serialize for Period {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl fmt::Display for Period {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (names, unit) = UNITS.iter().rfind(|(_, unit)| self.0 % unit == 0).unwrap_or(&UNITS[0]);
        write!(f, "{}{}", self.0 / unit, names.split(' ').next().unwrap_or_default())
    }
}

impl TryFrom<String> for Rate {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let parts =
            text.split_once('/').and_then(|(calls, window)| Some((calls.trim().parse().ok()?, window.parse().ok()?)));
        parts
            .map(|(calls, window)| Self { calls, window })
            .ok_or_else(|| format!("`{text}` is not a rate; write it like `100/hour` or `5/10s`"))
    }
}

impl TryFrom<String> for RuleId {
    type Error = String;

    fn try_from(id: String) -> Result<Self, String> {
        let is_text_rule = ["secret.", "personal."].iter().any(|family| id.starts_with(family));
        match is_text_rule || rules::ALL.iter().any(|rule| wildcard::matches(&id, rule.id)) {
            true => Ok(Self(id)),
            false => {
                Err(format!("no built-in rule is called `{id}`{}", nearest(&id, rules::ALL.iter().map(|rule| rule.id))))
            }
        }
    }
}

impl<T> Default for List<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T> Deref for List<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.0
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for List<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct OneOrMany<T>(PhantomData<T>);

        impl<'de, T: Deserialize<'de>> Visitor<'de> for OneOrMany<T> {
            type Value = Vec<T>;

            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("a value or a list of values")
            }

            fn visit_str<E: Error>(self, text: &str) -> Result<Vec<T>, E> {
                T::deserialize(text.into_deserializer()).map(|one| vec![one])
            }

            fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Vec<T>, A::Error> {
                T::deserialize(MapAccessDeserializer::new(map)).map(|one| vec![one])
            }

            fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<Vec<T>, A::Error> {
                Vec::deserialize(SeqAccessDeserializer::new(items))
            }

            fn visit_unit<E: Error>(self) -> Result<Vec<T>, E> {
                Ok(Vec::new())
            }
        }

        deserializer.deserialize_any(OneOrMany(PhantomData)).map(Self)
    }
}

impl<'de> Deserialize<'de> for Override {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct PlainOrScoped;

        impl<'de> Visitor<'de> for PlainOrScoped {
            type Value = Scoped;

            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("`allow`, `ask`, `deny`, or an `action` with `targets`")
            }

            fn visit_str<E: Error>(self, text: &str) -> Result<Scoped, E> {
                Action::deserialize(text.into_deserializer()).map(|action| Scoped { action, targets: List::default() })
            }

            fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Scoped, A::Error> {
                Scoped::deserialize(MapAccessDeserializer::new(map))
            }
        }

        deserializer.deserialize_any(PlainOrScoped).map(Self)
    }
}

impl<T: JsonSchema> JsonSchema for List<T> {
    fn schema_name() -> Cow<'static, str> {
        format!("ListOf{}", T::schema_name()).into()
    }

    fn inline_schema() -> bool {
        true
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        json_schema!({ "anyOf": [generator.subschema_for::<T>(), generator.subschema_for::<Vec<T>>()] })
    }
}

impl JsonSchema for Override {
    fn schema_name() -> Cow<'static, str> {
        "Override".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        json_schema!({ "anyOf": [generator.subschema_for::<Action>(), generator.subschema_for::<Scoped>()] })
    }
}
