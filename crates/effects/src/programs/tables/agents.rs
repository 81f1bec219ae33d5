use super::prelude::*;

#[rustfmt::skip]
pub const PROGRAMS: &[Program] = &[
    program("callgate", "--preset= --policy= -h|--help", &[
        risk("log prune", ControlGate, "callgate log prune --keep 1s", "callgate log verify"),
        on("check|replay|scan|doctor|log|rules|grants|completions|help", Reports),
        on("policy check|test|schema|import", Reports),
        // In a terminal, which an agent can fake, the bare command takes answers.
        on("approvals --list|--json", Reports),
        on("stop", Changes),
        on("token list", Reports),
        on("run", Subcommand(&wrapper("run", "--read= --write= --env= --domain= --private= --timeout= --memory= --preset= --policy=", &[always(Launches(0))]))),
        on("$", Reports),
        risk("", ControlGate, "callgate approve 5f2a\ncallgate resume\ncallgate uninstall\ncallgate hook claude < forged.json\ncallgate token create a --approver\ncallgate run --write ~ -- callgate resume", "callgate check 'ls'\ncallgate log\ncallgate run --timeout 1m -- cargo test"),
    ]).dry_run(""),
    program("claude codex gemini", "-p|--print=? --settings= -c|--config=?", &[
        risk("--bare|--safe-mode|--dangerously-bypass-hook-trust", DisableHooks, "claude --bare -p 'tidy up'", "claude -p 'tidy up'"),
        risk("--settings=*disableallhooks*", DisableHooks, "claude --settings '{\"disableAllHooks\":true}'", "claude --version"),
    ]),
];
