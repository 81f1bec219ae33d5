//! The least use of the library: one call, judged by the user's own policy.

fn main() -> Result<(), callgate::Error> {
    let gate = callgate::Gate::open()?;
    let verdict = gate.inspect(&callgate::Event::call("s1", "Bash", serde_json::json!({ "command": "git push -f" })));
    if verdict.action != callgate::Action::Allow {
        println!("{}", verdict.explanation());
    }
    Ok(())
}
