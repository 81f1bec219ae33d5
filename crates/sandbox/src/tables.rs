//! What the sandbox knows about systems, toolchains and agents. Lists are separated by spaces.

/// Readable. `/var`, `/run`, `/tmp` and other people's homes are left out, and with them every socket of the machine.
pub const SYSTEM: &str = "/usr /etc /opt /sys /bin /sbin /lib /lib32 /lib64 /libx32 /nix/store /gnu/store /snap \
    /run/current-system /home/linuxbrew";

/// Secrets in those trees, which root could read. For root, so is anything directly in `/etc` that others cannot.
pub const SYSTEM_SECRETS: &str = "/etc/ssh /etc/ssl/private /etc/pki/tls/private /etc/letsencrypt /etc/kubernetes \
    /etc/rancher /etc/wireguard /etc/NetworkManager/system-connections /etc/security/opasswd /etc/mysql/debian.cnf \
    /etc/apt/auth.conf.d /etc/docker /etc/ipsec.d /etc/openvpn";

/// Readable, in the home.
pub const TOOLCHAINS: &str = ".rustup .cargo/bin .pyenv .nvm .volta .bun/bin .deno/bin .rbenv .sdkman .asdf .ghcup .opam \
    .dotnet .local/bin .local/lib .local/pipx .local/share/pipx .local/share/uv/python .local/share/uv/tools \
    .local/share/mise .local/share/fnm .local/share/pnpm .local/share/claude .npm-global .nix-profile go/bin \
    miniconda3 miniforge3 anaconda3 micromamba";

/// Variables that name a toolchain.
pub const TOOLCHAIN_VARIABLES: &str = "RUSTUP_HOME JAVA_HOME GOROOT VIRTUAL_ENV CONDA_PREFIX NVM_DIR PYENV_ROOT \
    SSL_CERT_FILE SSL_CERT_DIR NODE_EXTRA_CA_CERTS REQUESTS_CA_BUNDLE";

/// Settings in the home, of which the sandbox gets copies without the lines that hold secrets.
pub const SETTINGS: &str = ".gitconfig .config/git/config .config/git/ignore .gitignore_global .cargo/config.toml .npmrc \
    .yarnrc.yml .config/pip/pip.conf .pip/pip.conf .config/uv/uv.toml .config/go/env .tool-versions .inputrc";

/// Folders in the home that tools write to. They start empty and are thrown away.
pub const SCRATCH: &str = ".config .local .cargo .npm .gradle .m2 .bun .yarn .gem .nuget .ivy2 .java go";

/// Caches in the home, each with the files that show that a project needs what the user has in it already.
///
/// Code in a shared cache would later run outside, so the sandbox never writes to the user's. It gets a view of it
/// whose changes are thrown away, or else a cache of the project's own that lasts.
pub const CACHES: [(&str, &str); 10] = [
    (".cargo/registry", "Cargo.toml"),
    (".cargo/git", "Cargo.toml"),
    (".npm/_cacache", "package.json"),
    ("go/pkg", "go.mod"),
    (".m2/repository", "pom.xml"),
    (".gradle/caches", "settings.gradle settings.gradle.kts"),
    (".gradle/wrapper", "settings.gradle settings.gradle.kts"),
    (".npm/_npx", ""),
    (".bun/install", ""),
    (".cache", ""),
];

/// Files in a project that would run, or loosen a check, outside the sandbox.
pub const GUARDED: &str = ".callgate.yaml .mcp.json .claude/settings.json .claude/settings.local.json .claude/hooks \
    .claude/skills .claude/agents .claude/commands .claude/plugins .codex .gemini/settings.json .gemini/policies \
    .gemini/agents .gemini/extensions .cursor/hooks.json .cursor/hooks .cursor/cli.json .cursor/mcp.json \
    .cursor/permissions.json .github/hooks .github/copilot .github/extensions .github/mcp.json .agents/plugins \
    .config/goose .vscode/mcp.json";

/// The same in the home, should the policy make that writable.
pub const GUARDED_IN_HOME: &str = ".claude.json .gitconfig .config/git .bashrc .bash_profile .profile .zshrc .zshenv .zprofile \
    .config/fish .config/systemd .config/autostart";

/// The same in a repository's own folder. `commondir` would have git take the others from somewhere else.
pub const GUARDED_IN_GIT: &str = "config config.worktree hooks commondir";

/// Variables that point at something that is not there inside.
pub const OUTSIDE_VARIABLES: &str = "SSH_AUTH_SOCK SSH_AGENT_PID GPG_AGENT_INFO DBUS_SESSION_BUS_ADDRESS DOCKER_HOST \
    DISPLAY WAYLAND_DISPLAY XAUTHORITY TMUX XDG_RUNTIME_DIR XDG_CACHE_HOME XDG_STATE_HOME XDG_DATA_HOME CARGO_HOME \
    CALLGATE_STORE TMPDIR TMP TEMP ALL_PROXY all_proxy FTP_PROXY ftp_proxy";

/// Variables that hold secrets, though neither their names' last words nor their values need show it.
pub const SECRET_VARIABLES: &str = "BW_SESSION|OP_SESSION*|*_DSN|*WEBHOOK*";

/// Reachable, unless the policy has `domains` or is `strict`.
pub const REGISTRIES: &str = "crates.io *.crates.io static.rust-lang.org registry.npmjs.org registry.yarnpkg.com nodejs.org \
    pypi.org files.pythonhosted.org proxy.golang.org sum.golang.org repo.maven.apache.org repo1.maven.org \
    services.gradle.org plugins.gradle.org plugins-artifacts.gradle.org rubygems.org index.rubygems.org api.nuget.org \
    repo.packagist.org conda.anaconda.org jsr.io github.com codeload.github.com *.githubusercontent.com";

/// What an agent needs when it is the command itself. Paths are in its folder, which is otherwise thrown away.
pub struct Agent {
    pub program: &'static str,
    pub folder: &'static str,
    pub readable: &'static str,
    /// Its login, which it renews.
    pub writable: &'static str,
    /// Its transcripts. The user's own tell of other projects, so it gets a lasting folder for this one.
    pub history: &'static str,
    /// In the home. It is written all the time and also lists MCP servers, so the agent gets a copy.
    pub copied: &'static str,
    pub domains: &'static str,
    pub variables: &'static str,
}

pub const AGENTS: [Agent; 3] = [
    Agent {
        program: "claude",
        folder: ".claude",
        readable: "settings.json settings.local.json CLAUDE.md keybindings.json agents commands hooks plugins rules skills local",
        writable: ".credentials.json",
        history: "projects",
        copied: ".claude.json",
        domains: "api.anthropic.com console.anthropic.com platform.claude.com claude.ai",
        variables: "ANTHROPIC_API_KEY ANTHROPIC_AUTH_TOKEN CLAUDE_CODE_OAUTH_TOKEN",
    },
    Agent {
        program: "codex",
        folder: ".codex",
        readable: "config.toml hooks.json AGENTS.md prompts rules skills",
        writable: "auth.json",
        history: "sessions",
        copied: "",
        domains: "api.openai.com auth.openai.com chatgpt.com",
        variables: "OPENAI_API_KEY CODEX_API_KEY",
    },
    Agent {
        program: "gemini",
        folder: ".gemini",
        readable: "settings.json trustedFolders.json google_accounts.json GEMINI.md commands extensions policies",
        writable: "oauth_creds.json",
        history: "tmp",
        copied: "",
        domains: "generativelanguage.googleapis.com cloudcode-pa.googleapis.com oauth2.googleapis.com",
        variables: "GEMINI_API_KEY GOOGLE_API_KEY",
    },
];

pub fn each(list: &str) -> impl Iterator<Item = &str> {
    list.split_ascii_whitespace()
}
