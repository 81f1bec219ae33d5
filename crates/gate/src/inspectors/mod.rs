//! The built-in inspectors that need the disk or the network.

mod anomaly;
mod classifier;
mod definitions;
mod dns;
mod endpoint;
mod reviewer;

pub use anomaly::{Anomaly, BASELINES, key_mark};
pub use classifier::Classifier;
pub use definitions::Definitions;
pub use dns::{Dns, Resolver, system_resolver};
pub use reviewer::Reviewer;
