//! The crate's behaviour through its public API.

mod encoded;
mod injection;
mod links;
mod log;
mod personal;
mod properties;
mod secrets;
mod support;
