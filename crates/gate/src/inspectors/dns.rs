//! Looks up the names that a fetch tool is aimed at. A look-up can itself carry data out, so it comes last, and only
//! for a call that nothing else objects to.

use std::net::{IpAddr, ToSocketAddrs};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use callgate_core::inspectors::judge_destination;
use callgate_effects::{Destination, Effect, Network};

use crate::{Action, InspectError, Inspector, Report, Stage, Subject};

/// For all the names of one call together.
const PATIENCE: Duration = Duration::from_secs(3);

/// Finds the addresses of a name. One that has none is no danger: the fetch will fail, or go through a proxy.
pub type Resolver = Arc<dyn Fn(&str) -> Vec<IpAddr> + Send + Sync>;

/// Holds no resolver in a dry run.
pub struct Dns(pub Option<Resolver>);

pub fn system_resolver() -> Resolver {
    Arc::new(|name| (name, 0).to_socket_addrs().into_iter().flatten().map(|address| address.ip()).collect())
}

impl Inspector for Dns {
    fn name(&self) -> &'static str {
        "dns"
    }

    fn stage(&self) -> Stage {
        Stage::Slow
    }

    fn inspect(&self, subject: &Subject, report: &mut Report) -> Result<(), InspectError> {
        let Some(resolver) = &self.0 else { return Ok(()) };
        let mut deadline = None;
        for effect in subject.effects {
            let Effect::Connect { destination, fetch_tool: true, .. } = effect else { continue };
            if report.action() > Action::Allow
                || destination.network != Network::Public
                || destination.host.parse::<IpAddr>().is_ok()
            {
                continue;
            }
            let (resolve, name, (sender, receiver)) = (Arc::clone(resolver), destination.host.clone(), mpsc::channel());
            std::thread::spawn(move || sender.send(resolve(&name)));
            let left =
                deadline.get_or_insert_with(|| Instant::now() + PATIENCE).saturating_duration_since(Instant::now());
            let addresses =
                receiver.recv_timeout(left).map_err(|_| format!("looking up {} took too long", destination.host))?;
            if let Some(network) = addresses.into_iter().map(Network::of).max() {
                report.add(judge_destination(subject, &Destination { network, ..destination.clone() }, true));
            }
        }
        Ok(())
    }
}
