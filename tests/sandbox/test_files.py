"""What a confined command can read and change."""

import json

import pytest
from conftest import TOKEN
from serving import eventually

REPOSITORY = "git init -q && git commit -q --allow-empty -m start"


def test_only_the_project_and_a_private_temporary_folder_can_be_changed(machine):
    machine.write("other/notes", "mine\n")
    machine.outside("ln -s ../other link")
    name = machine.root.name
    assert machine.inside(f"echo a > made; echo b > /tmp/{name}; cat /tmp/{name}; test ! -e /tmp/.X11-unix") == "b\n"
    for path in ("~/new", "~/other/notes", "link/notes", "../new", f"/usr/{name}", f"/etc/{name}", machine.callgate):
        machine.inside(f"echo changed > {path}", status=None)
    machine.outside(f"test ! -e /tmp/{name} -a ! -e ~/new -a -e made -a $(cat ~/other/notes) = mine")


def test_credentials_and_the_gates_state_cannot_be_read_also_through_links(machine):
    secrets = [".ssh/id_ed25519", ".aws/credentials", ".cargo/credentials.toml", ".netrc", ".config/gh/hosts.yml"]
    for name in secrets:
        machine.write(name, TOKEN)
    machine.write(".npmrc", f"registry=https://pkg.example/\n//pkg.example/:_authToken={TOKEN}\n")
    machine.outside("ln -s ~/.ssh keys; ln -s ~/.ssh .codex; mkdir .claude; ln -s ~/.netrc .claude/settings.json")
    paths = [*(f"~/{name}" for name in secrets), "~/.local/state/callgate/key", "/etc/shadow", "/proc/1/environ"]
    paths += ["keys/id_ed25519", ".codex/id_ed25519", ".claude/settings.json", "/proc/1/root$HOME/.netrc"]
    for flags in ([], ["--read", machine.home]):
        assert machine.inside(f"for path in {' '.join(paths)}; do cat $path 2>/dev/null || :; done", *flags) == ""
    assert machine.inside("cat ~/.npmrc") == "registry=https://pkg.example/\n"


def test_a_descriptor_that_the_shell_left_open_does_not_get_in(machine):
    machine.write(".netrc", TOKEN)
    assert TOKEN not in machine.outside(f"{machine.callgate} run -- sh -c 'cat <&7' 7< ~/.netrc", status=None)
    assert machine.run("bash", "-c", f"{machine.callgate} run cat <(echo piped)") == "piped\n"


def test_sockets_of_the_machine_are_out_of_reach(machine):
    paths = [f"{machine.home}/agent.sock", f"{machine.root}/docker.sock", "\0bus"]
    listen = "s = socket.socket(socket.AF_UNIX); s.bind(p); s.listen(); held.append(s)"
    machine.serve(
        f"import os, socket, time; os.umask(0); held = []\nfor p in {paths}: {listen}\nprint(); time.sleep(60)"
    )
    machine.write("project/try.py", f"import socket\nprint([socket.socket(1).connect_ex(p) == 0 for p in {paths}])")
    assert machine.outside("python3 try.py") == "[True, True, True]\n"
    assert machine.inside("python3 try.py") == "[False, False, False]\n"


@pytest.mark.parametrize(
    "script",
    [
        "echo x > .git/hooks/pre-commit",
        "git config core.fsmonitor x",
        "mv .git moved",
        "ln -s .git/config link; echo x >> link",
        "ln .git/config hard",
        "echo {} > .claude/settings.json",
        "mv .claude moved",
        "rm .callgate.yaml",
        "echo x >> ~/.config/callgate/policy.yaml",
        "unshare --map-root-user --mount umount .git/hooks",
    ],
)
def test_what_takes_effect_outside_is_read_only(machine, script):
    machine.policy("mode: auto")
    machine.write("project/.claude/settings.json", "")
    machine.write("project/.callgate.yaml", "")
    machine.outside(REPOSITORY)
    machine.inside(script, status=None)


def test_such_a_file_that_did_not_exist_is_taken_away_and_kept(machine):
    machine.write("other/settings.json", "mine")
    machine.outside(REPOSITORY)
    before = machine.files()
    said = machine.inside("echo /x > .git/commondir; echo {} > .mcp.json; ln -s ../other .claude")
    assert ".mcp.json appeared" in said and machine.files() == before
    assert len(list((machine.home / ".local/state/callgate/refused").iterdir())) == 3
    assert (machine.home / "other/settings.json").read_text() == "mine"


def test_taking_permissions_away_does_not_keep_such_a_file(machine):
    machine.inside("mkdir .claude; echo {} > .claude/settings.json; echo {} > .mcp.json; chmod 0 .claude; chmod 555 .")
    assert [name for name in machine.files() if name.endswith(".json")] == []


def test_whatever_else_git_would_run_or_read_is_read_only(machine):
    machine.outside(f"mkdir ../lib; cd ../lib; {REPOSITORY}")
    machine.outside(f"{REPOSITORY}; git -c protocol.file.allow=always submodule add -q ../lib lib")
    machine.outside("mkdir run; touch more; git config core.hooksPath run; git config include.path ../more")
    for path in ("lib/.git", ".git/modules/lib/config", "run/pre-commit", "more", "~/lib/.git/hooks/pre-commit"):
        machine.inside(f"echo x > {path}", "--write", machine.home / "lib", status=None)


def test_so_it_is_in_any_number_of_repositories_and_at_any_depth_of_submodules(machine):
    machine.outside("for n in $(seq 10 79); do git init -q r$n; done")
    deep = "r10/.git" + "/modules/m" * 6
    machine.outside(f"mkdir -p {deep}; cd r10/.git; while cd modules/m; do touch HEAD config; done 2>/dev/null")
    machine.inside("touch r10/.git/new r73/.git/new r79/new")
    writes = f'for file in */.git/config {deep}/config; do (echo x >> "$file") 2>/dev/null && echo "$file"; done; :'
    assert machine.inside(writes) == ""


def test_a_run_cannot_prepare_more_access_for_the_next(machine):
    machine.write(".netrc", TOKEN)
    machine.write("worktrees/a/file", "")
    run = f"cd ~/worktrees/a; {machine.callgate} run"
    machine.outside(f"{run} -- sh -c 'echo gitdir: . > .git; echo .git > gitdir'")
    machine.outside(f"{run} cat ~/.netrc", status=None)
    machine.outside(f"{REPOSITORY}; mkdir sub; cd sub; {machine.callgate} run mkdir .git; test ! -e .git")
    machine.inside("mkdir -p ~/.config/callgate; echo > ~/.config/callgate/policy.yaml", "--write", machine.home)
    assert not (machine.home / ".config/callgate").exists()


def test_a_file_that_is_replaced_from_outside_stays_read_only(machine):
    machine.outside(REPOSITORY)
    process = machine.started("echo; while read _; do test -w .git/config && echo open || echo closed; done")
    for value in ("one", "two"):
        machine.outside(f"git config some.key {value}")
        eventually(lambda: print(file=process.stdin, flush=True) or process.stdout.readline() == "closed\n", 5)


def test_the_policy_widens_and_narrows_what_is_seen_and_a_cloned_project_can_only_narrow(machine):
    for name in ("data/a", "out/b", "private/c", "project/.env", "project/notes"):
        machine.write(name, "x")
    machine.policy("sandbox: { read: [~/data, ~/missing], write: ~/out, hide: .env* }")
    machine.write("project/.callgate.yaml", "sandbox: { read: [~/private], hide: [notes] }")
    machine.inside("cat ~/data/a; echo changed > ~/out/b")
    for script in ("echo > ~/data/a", "cat .env", "cat notes", "cat ~/private/c"):
        machine.inside(script, status=None)
    machine.inside("touch new", "--preset", "readonly", status=None)
    assert (machine.home / "out/b").read_text() == "changed\n"


def test_secrets_leave_the_environment_by_name_and_by_value_unless_the_policy_names_them(machine):
    env = {
        "DEPLOY_TOKEN": "abc",
        "PLAIN": TOKEN,
        "DB": "postgres://a:Vq7-mT2x@db/app",
        "EDITOR": "vi",
        "NPM_TOKEN": "n",
    }
    machine.policy("sandbox: { env: [NPM_*] }")
    seen = {line.split("=")[0] for line in machine.inside("env", env=env).splitlines()}
    assert seen & set(env) == {"EDITOR", "NPM_TOKEN"}


@pytest.mark.parametrize(
    ("script", "hint"),
    [
        ("cat ~/data/a", 'sandbox: { read: ["~/data/a"] }'),
        ("touch /usr/share/new", 'sandbox: { write: ["/usr/share"] }'),
        ("mkdir ~/.tool", 'create it outside and add `sandbox: { write: ["~/.tool"] }'),
        ("git config a.b c", "keeps ~/project/.git/config read-only"),
        ('python3 -c \'import os; os.environ["API_" + "TOKEN"]\'', "sandbox: { env: [API_TOKEN] }"),
    ],
)
def test_a_refusal_names_the_policy_line_that_would_allow_it(machine, script, hint):
    machine.write("data/a", "x")
    machine.outside(REPOSITORY)
    assert hint in machine.inside(script, status=None, env={"API_TOKEN": "x"})
    assert "callgate" not in machine.inside("cat missing/file ~/missing", status=None)


def test_so_it_does_for_a_path_with_a_space(machine):
    machine.write("my data/a b", "x")
    assert 'read: ["~/my data/a b"]' in machine.inside('cat ~/"my data/a b"', status=None)


def test_an_agent_gets_its_login_and_settings_but_no_other_projects_history_or_servers_keys(machine):
    machine.write(".claude.json", json.dumps({"mcpServers": {"a": {"command": "a", "env": {"KEY": TOKEN}}}}))
    for name in (".credentials.json", "settings.json", "projects/other/log"):
        machine.write(f".claude/{name}", f"[{name}]")
    machine.write("project/claude", "#!/bin/sh\ncat ~/.claude.json; find ~/.claude -type f | xargs cat")
    seen = machine.outside(f"chmod +x claude; {machine.callgate} run ./claude")
    assert all(part in seen for part in ('"command":"a"', "[.credentials.json]", "[settings.json]"))
    assert TOKEN not in seen and "other" not in seen


def test_a_tree_that_the_policy_shares_keeps_its_credentials_whatever_its_name(machine):
    machine.policy("sandbox: { read: [~/bin, ~/shims] }")
    for folder in ("bin", "shims"):
        machine.write(f"{folder}/.env", "KEY=private")
        machine.write(f"{folder}/notes", "public")
        output = machine.inside(f"cat ~/{folder}/notes ~/{folder}/.env", status=None)
        assert "public" in output and "private" not in output
