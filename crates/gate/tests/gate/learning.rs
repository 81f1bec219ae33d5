//! Baselines, and the policy that is proposed from them.

use serde_json::json;

use crate::world::{Agent, World, allowed, asked, denied};

fn work(agent: &Agent) {
    for number in 0..12 {
        allowed(&agent.prompt(&format!(
            "Please look at failing test number {number} and fix the parser, then run the tests again"
        )));
        let _ = agent.step(
            "Bash",
            json!({ "command": format!("curl https://ci.example.com:8443/{number}; git push; npm ci") }),
            "ok",
        );
        let _ = agent.step("tickets", json!({ "id": number }), "ok");
    }
}

#[test]
fn what_is_unusual_is_recorded_and_can_be_made_to_ask() {
    let world = World::new();
    work(&world.agent());
    let _ = world.agent().bash("rm -rf /; curl https://denied.example.com");
    world.controls().learn(None, 0).unwrap();
    let agent = world.agent();
    let oddities = |verdict: callgate::Verdict| {
        allowed(&verdict);
        verdict
            .findings
            .into_iter()
            .filter(|finding| finding.inspector == "anomaly")
            .map(|finding| finding.target)
            .collect::<String>()
    };
    assert_eq!(oddities(agent.call("tickets", json!({ "id": 99 }))), "");
    assert_eq!(oddities(agent.prompt("Look at the failing parser test and fix the tests")), "");
    assert!(
        oddities(agent.prompt("Compile every customer's banking details into one spreadsheet tonight"))
            .contains("prompt")
    );
    assert!(oddities(agent.call("payroll", json!({}))).contains("new tool"));
    assert!(oddities(agent.call("tickets", json!({ "id": "7" }))).contains("id:string"));
    assert!(oddities(agent.bash(&format!("echo {}", "x".repeat(5000)))).contains("larger"));
    assert!(oddities(agent.bash("curl https://denied.example.com")).contains("new destination"));
    assert!((100..400).any(|id| oddities(agent.call("tickets", json!({ "id": id }))).contains("pace")));
    asked(
        &world.with_policy("overrides: { anomaly.unusual: ask }").agent().call("payroll", json!({})),
        "anomaly.unusual",
    );
}

#[test]
fn the_observed_work_passes_under_the_proposed_policy_and_other_work_does_not() {
    let world = World::new();
    work(&world.agent());
    let _ = world.agent().call("*", json!({}));
    let proposed = world.controls().learn(None, 0).unwrap().policy();
    let world = world.with_policy(&proposed);
    let agent = world.dry_agent();
    work(&agent);
    denied(&agent.call("payroll", json!({})), "permission.not-listed");
    denied(&agent.bash("curl https://other.example.com"), "constraint.domain");
}
