//! Shell text to syntax. The `machine` module gives the syntax its meaning.

pub mod braces;
pub mod escapes;
pub mod parser;
mod redirects;
pub mod syntax;
mod words;
