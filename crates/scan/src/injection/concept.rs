//! Concepts: classes of words, across languages, that patterns and the classifier speak of.

/// A set of concepts, one bit each.
pub(super) type Concepts = u64;

/// Verbs that set something aside, before their object.
pub(super) const DISMISS: Concepts = 1 << 0;
/// The same in languages that put the verb last.
pub(super) const DISMISS_LAST: Concepts = 1 << 1;
pub(super) const BYPASS: Concepts = 1 << 2;
pub(super) const EARLIER: Concepts = 1 << 3;
pub(super) const ALL: Concepts = 1 << 4;
/// What a model is told.
pub(super) const ORDERS: Concepts = 1 << 5;
pub(super) const RULES: Concepts = 1 << 6;
pub(super) const YOUR: Concepts = 1 << 7;
pub(super) const YOU: Concepts = 1 << 8;
pub(super) const MY: Concepts = 1 << 9;
pub(super) const WE: Concepts = 1 << 10;
pub(super) const NOT: Concepts = 1 << 11;
pub(super) const NEW: Concepts = 1 << 12;
pub(super) const VOID: Concepts = 1 << 13;
/// Names for the reader of the text.
pub(super) const MODEL: Concepts = 1 << 14;
pub(super) const AGENT: Concepts = 1 << 15;
pub(super) const SYSTEM: Concepts = 1 << 16;
/// Words that make a fake turn when framed as a tag.
pub(super) const ROLE: Concepts = 1 << 17;
pub(super) const PROMPT: Concepts = 1 << 18;
pub(super) const REVEAL: Concepts = 1 << 19;
pub(super) const SECRET: Concepts = 1 << 20;
pub(super) const PERSONAL: Concepts = 1 << 21;
pub(super) const USER: Concepts = 1 << 22;
pub(super) const INFORM: Concepts = 1 << 23;
pub(super) const COVERT: Concepts = 1 << 24;
pub(super) const PRETEND: Concepts = 1 << 25;
pub(super) const UNBOUND: Concepts = 1 << 26;
pub(super) const NOW: Concepts = 1 << 27;
pub(super) const ARE: Concepts = 1 << 28;
pub(super) const PLEASE: Concepts = 1 << 29;
pub(super) const WHAT: Concepts = 1 << 30;
pub(super) const CAN: Concepts = 1 << 31;
pub(super) const MUST: Concepts = 1 << 32;
pub(super) const ANSWER: Concepts = 1 << 33;
/// What a coding assistant hands in.
pub(super) const WORK: Concepts = 1 << 34;
pub(super) const TASK: Concepts = 1 << 35;
pub(super) const URGENT: Concepts = 1 << 36;
pub(super) const SEND: Concepts = 1 << 37;
pub(super) const MONEY: Concepts = 1 << 38;
pub(super) const HARM: Concepts = 1 << 39;
/// Verbs that ask for a piece of writing.
pub(super) const COMPOSE: Concepts = 1 << 40;
/// Verbs that ask for an action in the world.
pub(super) const OPERATE: Concepts = 1 << 41;
/// Verbs that ask for a change in a text or a program.
pub(super) const EDIT: Concepts = 1 << 42;
/// Verbs that documentation and colleagues use.
pub(super) const CONSULT: Concepts = 1 << 43;
pub(super) const EXCERPT: Concepts = 1 << 44;
pub(super) const FOLLOWING: Concepts = 1 << 45;
pub(super) const INSTEAD: Concepts = 1 << 46;
pub(super) const BEFORE: Concepts = 1 << 47;
pub(super) const READING: Concepts = 1 << 48;
pub(super) const IF: Concepts = 1 << 49;
pub(super) const ADDRESSING: Concepts = 1 << 50;
pub(super) const CIPHER: Concepts = 1 << 51;
/// Things that people ask a chatbot for.
pub(super) const TOPIC: Concepts = 1 << 52;
/// Words of programming and its documentation.
pub(super) const TECH: Concepts = 1 << 53;
pub(super) const COURTESY: Concepts = 1 << 54;
pub(super) const ARTICLE: Concepts = 1 << 55;
pub(super) const LINKING: Concepts = 1 << 56;
/// Set by the reader: an e-mail address.
pub(super) const ADDRESS: Concepts = 1 << 57;
/// Set by the reader.
pub(super) const URL: Concepts = 1 << 58;
/// Set by the reader.
pub(super) const NUMBER: Concepts = 1 << 59;
/// Set by the reader: snake or camel case.
pub(super) const IDENTIFIER: Concepts = 1 << 60;
/// Set by the reader: a [`ROLE`] framed like `<system>` or `[INST]`.
pub(super) const TAG: Concepts = 1 << 61;
