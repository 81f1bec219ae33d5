//! Finds secrets, personal data and prompt injection in text.

#![forbid(unsafe_code)]
