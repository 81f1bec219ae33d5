//! Turns text into spans: secrets, personal data, prompt injection and encoded runs.
//!
//! The crate does no I/O, and every built-in table is laid out at compile time, so a process that scans one text and
//! exits pays for that text only.
//!
//! ```
//! use callgate_scan::{Scanner, mask};
//!
//! let text = "postgres://app:Vq7-mT2x@db.internal/app";
//! let spans = Scanner::default().sensitive(text);
//! assert_eq!(mask(text, &spans, |_, _| "[masked]".into()), "postgres://app:[masked]@db.internal/app");
//! ```

#![forbid(unsafe_code)]

mod bytes;
mod contact;
mod encoding;
mod injection;
#[doc(hidden)]
pub mod lanes;
mod link;
mod log;
mod mask;
mod number;
mod scanner;
mod secret;
mod sieve;
mod span;
mod stream;

pub use encoding::decodings;
#[doc(hidden)]
pub use injection::training;
pub use injection::{Channel, Injection, Intent, injection};
pub use link::leaking_links;
pub use mask::{mask, mask_bytes};
pub use scanner::{PatternError, Personal, Scanner};
pub use secret::is_secret_name;
pub use span::Span;
