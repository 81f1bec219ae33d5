//! The gate through its public interface. Commands and URLs in these tests are classified, never run or fetched.

#![expect(clippy::unwrap_used, reason = "a failed set-up should fail the test")]

mod accuracy;
mod approvals;
mod bash;
mod chain;
mod content;
mod learning;
mod models;
mod policy;
mod properties;
mod provenance;
mod sessions;
mod tools;
mod world;
