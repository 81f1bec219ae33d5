//! The state of the whole: figures, the chain, the policy, and the kill switch.

use axum::extract::Query;
use axum::extract::rejection::QueryRejection;
use callgate::{Controls, Error, locked};
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::json;

use super::Service;
use super::access::Approver;
use super::body::Received;
use super::problem::{Answer, Shared, reply};

#[derive(Deserialize)]
pub struct Range {
    minutes: Option<i64>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Switch {
    session: Option<String>,
}

pub async fn status(service: Shared, Approver(token): Approver) -> Answer {
    let describe = move |service: &Service| {
        let checkpoint = service.controls.log()?.checkpoint();
        reply(&json!({
            "you": token.name,
            "store": if service.controls.is_remote() { "postgres" } else { "files" },
            "policy": { "hash": service.gate().policy().hash(), "error": *locked(&service.policy_error) },
            "stopped": service.controls.halts()?,
            "chain": { "checkpoint": checkpoint.as_ref().ok(), "error": checkpoint.as_ref().err().map(ToString::to_string) },
        }))
    };
    service.off_thread(describe).await
}

pub async fn overview(service: Shared, _: Approver, range: Result<Query<Range>, QueryRejection>) -> Answer {
    let minutes = range?.minutes.unwrap_or(60);
    service.off_thread(move |service| reply(&locked(&service.tally).overview(minutes, Timestamp::now()))).await
}

pub async fn verify(service: Shared, _: Approver) -> Answer {
    let verify = |service: &Service| {
        let found = service.controls.log()?.verify(&[], &mut |_, _| ())?;
        reply(
            &json!({ "records": found.records, "damage": found.damage.iter().map(|damage| &damage.what).collect::<Vec<_>>() }),
        )
    };
    service.off_thread(verify).await
}

pub async fn stop(service: Shared, approver: Approver, body: Received) -> Answer {
    switch(service, approver, &body, Controls::stop).await
}

pub async fn resume(service: Shared, approver: Approver, body: Received) -> Answer {
    switch(service, approver, &body, Controls::resume).await
}

async fn switch(
    service: Shared,
    Approver(token): Approver,
    body: &Received,
    change: fn(&Controls, Option<&str>) -> Result<(), Error>,
) -> Answer {
    let Switch { session } = body.parse(&service)?;
    let switch = move |service: &Service| {
        change(&service.controls.used_by(&token.name), session.as_deref())?;
        service.changes.send_replace(());
        reply(&service.controls.halts()?)
    };
    service.off_thread(switch).await
}
