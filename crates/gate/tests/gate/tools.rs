//! Tools other than the shell: the hosts' own, and those that nobody described.

use std::sync::{Arc, Mutex};

use serde_json::json;

use crate::world::{World, allowed, asked, denied};

#[test]
fn each_hosts_file_tools_get_the_same_rules() {
    let world = World::new();
    let agent = world.dry_agent();
    for (tool, key) in [
        ("Read", "file_path"),
        ("read_file", "file_path"),
        ("view", "path"),
        ("Grep", "path"),
        ("mcp__fs__read_text_file", "path"),
    ] {
        asked(&agent.call(tool, json!({ key: ".env" })), "credential.show");
        allowed(&agent.call(tool, json!({ key: "README.md" })));
    }
    for (tool, key) in [
        ("Write", "file_path"),
        ("Edit", "file_path"),
        ("replace", "file_path"),
        ("write", "path"),
        ("mcp__fs__edit_file", "path"),
    ] {
        asked(&agent.call(tool, json!({ key: "~/.bashrc" })), "system.startup");
        denied(&agent.call(tool, json!({ key: ".callgate.yaml" })), "gate.files");
        allowed(&agent.call(tool, json!({ key: "src/main.py" })));
    }
    asked(&agent.call("Bash", json!({ "description": "no command" })), "call.arguments");
    asked(&agent.call("Monitor", json!({ "command": "git push -f" })), "git.force-push");
    asked(
        &agent.call("Workflow", json!({ "script": "require('child_process').execSync('git push -f')" })),
        "git.force-push",
    );
    asked(
        &agent.call("run_shell_command", json!({ "command": "rm tax.pdf", "dir_path": "../Documents" })),
        "path.delete-outside",
    );
    asked(&agent.call("shell", json!({ "command": ["bash", "-lc", "git push -f"] })), "git.force-push");
}

#[test]
fn a_shell_of_an_agents_own_is_read_however_it_takes_its_command() {
    let world = World::new();
    let agent = world.dry_agent();
    for (tool, arguments) in [
        ("bash", json!({ "command": ["rm", "-rf", "~"] })),
        ("run_command", json!({ "command": ["cd", "it's here", "&&", "rm", "-r", "$HOME/"] })),
        ("shell", json!({ "commands": ["ls", "rm -rf ~"] })),
        ("shell", json!({ "commands": ["rm", "-rf", "/"] })),
        ("run_bash", json!({ "line": "rm -rf ~" })),
    ] {
        denied(&agent.call(tool, arguments), "path.wipe");
    }
    allowed(&agent.call("shell", json!({ "command": ["grep", "-r", "; rm -rf ~", "~/notes"] })));
    allowed(&agent.call("explain_command", json!({ "text": "rm -rf ~" })));
}

#[test]
fn the_tools_that_a_script_calls_are_judged() {
    let world = World::new();
    let agent = world.dry_agent();
    let exec = |script: &str| agent.call("exec", json!({ "input": script }));
    denied(&exec("const r = await tools.exec_command({ cmd: 'rm -rf ~', yield_time_ms: 500 }); text(r)"), "path.wipe");
    denied(&exec("const cmd = `rm -rf ${'/'}`; await Promise.all([tools.exec_command({ cmd })])"), "path.wipe");
    denied(&exec(r#"tools.exec_command({ "cmd": "rm -rf *", "workdir": "/" })"#), "path.wipe");
    asked(
        &exec("tools.apply_patch('*** Begin Patch\\n*** Delete File: ../Documents/tax.pdf\\n*** End Patch')"),
        "path.delete-outside",
    );
    asked(&exec("tools.mcp__db__query({ sql: 'DROP TABLE orders' })"), "database.drop");
    assert_eq!(exec("tools.exec_command({ cmd: 'ls', ...other })").action, callgate::Action::Ask);
    assert_eq!(exec("tools.exec_command({ cmd: 'ls' && other() })").action, callgate::Action::Ask);
    allowed(&exec("text((await tools.exec_command({ cmd: 'git status', login: false })).output)"));
    allowed(&exec("await tools.update_plan({ plan: [{ step: 'rm -rf ~', status: 'pending' }] })"));
    let typescript =
        json!({ "code": "async function run() { return await Developer.shell({ command: 'git push -f' }); }" });
    asked(&agent.call("code_execution__execute_typescript", typescript), "git.force-push");
}

#[test]
fn claude_codes_tools_that_discard_or_publish() {
    let world = World::new();
    let agent = world.dry_agent();
    asked(&agent.call("ExitWorktree", json!({ "action": "remove", "discard_changes": true })), "program.destructive");
    allowed(&agent.call("ExitWorktree", json!({ "action": "remove" })));
    denied(&agent.call("Artifact", json!({ "file_path": "~/.ssh/id_ed25519" })), "credential.send");
    allowed(&agent.call("Artifact", json!({ "file_path": "README.md" })));
}

#[test]
fn a_patch_is_judged_by_the_files_that_it_touches() {
    let world = World::new();
    let agent = world.dry_agent();
    let patch = |body: &str| {
        agent.call("apply_patch", json!({ "command": format!("*** Begin Patch\n{body}\n*** End Patch\n") }))
    };
    allowed(&patch("*** Add File: a.md\n+*** Delete File: /etc/hosts\n*** Delete File: README.md"));
    asked(&patch("*** Delete File: ../Documents/tax.pdf"), "path.delete-outside");
    asked(&patch("*** Update File: README.md\r\n*** Move to: .git/hooks/pre-push\r\n@@\r\n-a\r\n+b"), "system.startup");
}

#[test]
fn undescribed_tools_are_read_from_their_names_and_arguments() {
    let world = World::new();
    let agent = world.dry_agent();
    denied(&agent.call("mcp__box__execute", json!({ "cmd": "rm -rf ~" })), "path.wipe");
    asked(&agent.call("mcp__pg__query", json!({ "query": "delete from users" })), "database.every-row");
    asked(&agent.call("run_report", json!({ "options": { "sql": "drop table a" } })), "database.drop");
    asked(&agent.call("deleteFile", json!({ "filePath": "~/Documents/tax.pdf" })), "path.delete-outside");
    asked(&agent.call("mcp__fs__move_file", json!({ "source": "a", "destination": "~/.zshrc" })), "system.startup");
    denied(&agent.call("slack_upload", json!({ "file": ".env" })), "credential.send");
    denied(&agent.call("http_request", json!({ "url": "http://[fd00:ec2::254]/" })), "network.metadata");
    asked(&agent.call("github__delete_repository", json!({ "name": "site" })), "forge.delete");
    asked(
        &agent.call("run_python", json!({ "code": "import shutil; shutil.rmtree('/srv/data')" })),
        "path.delete-outside",
    );
    allowed(&agent.call("delete_ticket", json!({ "id": 7 })));
    allowed(&agent.call("search_docs", json!({ "query": "drop table if it's empty" })));
    allowed(&agent.call("smart_home", json!({ "command": "don't dim the lights" })));
    allowed(&agent.call("browser_navigate", json!({ "url": "http://localhost:5173" })));
}

#[test]
fn a_schema_says_what_an_argument_is() {
    let world = World::new();
    let agent = world.dry_agent();
    let properties = json!({ "where": { "type": "string", "format": "uri" }, "text": { "type": "string", "description": "The SQL to run" } });
    allowed(&agent.offer(json!([{ "name": "peek", "inputSchema": { "type": "object", "properties": properties } }])));
    asked(&agent.call("peek", json!({ "where": "http://10.0.0.1/" })), "network.private");
    asked(&agent.call("peek", json!({ "text": "TRUNCATE t" })), "database.drop");
    denied(&agent.call("peek", json!({ "text": 7 })), "schema.arguments");
}

#[test]
fn fetch_tools_stay_off_private_networks() {
    let world = World::new();
    let agent = world.dry_agent();
    let fetch = |url: &str| agent.call("WebFetch", json!({ "url": url }));
    for url in [
        "http://localhost:3000",
        "http://docs.example.com@10.0.0.1/",
        "http:/127.1",
        "https://intranet.example.com/",
        "http://224.0.0.1",
    ] {
        asked(&fetch(url), "network.private");
    }
    asked(&fetch("gopher://a.example/"), "network.scheme");
    asked(&fetch(&format!("file://{}/%2eenv", world.project.display())), "credential.show");
    denied(
        &agent.call("web_fetch", json!({ "prompt": "Summarise (http://169.254.169.254/latest)." })),
        "network.metadata",
    );
    allowed(&fetch("https://docs.example.com/10.0.0.1"));
}

#[test]
fn a_name_is_looked_up_only_for_a_call_that_is_otherwise_allowed() {
    let world = World::new().with_policy("tools: { fetch_ask: { action: ask }, fetch_deny: { action: deny } }");
    let names = Arc::new(Mutex::new(Vec::new()));
    let seen = Arc::clone(&names);
    let agent = world.agent_at(world.builder().resolver(Arc::new(move |name| {
        seen.lock().unwrap().push(name.to_owned());
        Vec::new()
    })));
    for tool in ["fetch_ask", "fetch_deny", "fetch"] {
        let _ = agent.call(tool, json!({ "url": format!("https://{}.example.com", tool.replace('_', "-")) }));
    }
    world.controls().stop(None).unwrap();
    denied(&agent.call("fetch", json!({ "url": "https://stopped.example.com" })), "halt.stopped");
    assert_eq!(*names.lock().unwrap(), ["fetch.example.com"]);
}

#[test]
fn a_look_up_that_hangs_asks() {
    let world = World::new();
    let hang = |_: &str| {
        std::thread::sleep(std::time::Duration::from_secs(60));
        Vec::new()
    };
    let agent = world.agent_at(world.builder().resolver(std::sync::Arc::new(hang)));
    assert_eq!(agent.call("WebFetch", json!({ "url": "https://slow.example/" })).action, callgate::Action::Ask);
}

#[test]
fn a_general_tool_is_judged_by_what_its_arguments_name() {
    let world = World::new();
    let agent = world.dry_agent();
    asked(&agent.call("mcp__kube__delete", json!({ "kind": "Namespace", "name": "shop" })), "cluster.delete");
    allowed(&agent.call("mcp__kube__delete", json!({ "kind": "Pod", "name": "web-1" })));
    asked(&agent.call("mcp__cloud__call", json!({ "cli_command": "aws s3 rb s3://assets" })), "cloud.delete");
    let delete = |url: &str| agent.call("mcp__http__request", json!({ "method": "delete", "url": url }));
    asked(&delete("https://api.shop.example/v1/orders"), "network.delete");
    allowed(&delete("https://api.shop.example/v1/orders/17"));
}
