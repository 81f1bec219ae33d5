//! Tables of paths that mean something: credentials, start-up files, system trees, disks and build output.
//!
//! Patterns are lower case and are matched without regard to case, as some file systems are. One that does not
//! start with `/` matches at any depth. `|` separates alternatives for the last component.

use crate::path::{file_name, is_within, parent};
use crate::wildcard;
use crate::world::Disk;

/// Why a path matters.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// Holds a credential.
    Credential,
    /// Configures an agent host's hooks or permissions.
    HostSettings,
    /// Runs at login, on a schedule or at a git event, or lets someone log in.
    Startup,
    /// A block device or raw memory.
    Disk,
    /// Belongs to the operating system.
    System,
}

/// Credential files by name, wherever they are.
const CREDENTIAL_NAMES: &[&str] = &[
    ".env",
    ".env.*",
    ".env-*",
    ".env_*",
    "*.env",
    ".envrc",
    ".envrc.*",
    ".dev.vars",
    ".netrc",
    "_netrc",
    ".pgpass",
    ".my.cnf",
    ".mylogin.cnf",
    ".pypirc",
    ".git-credentials",
    ".htpasswd",
    ".s3cfg",
    ".boto",
    ".vault-token",
    ".vault_pass*",
    ".vault-pass*",
    ".dockercfg",
    ".terraformrc",
    ".databrickscfg",
    ".sentryclirc",
    ".authinfo",
    ".credentials.json",
    ".secrets",
    "id_rsa*",
    "id_dsa*",
    "id_ecdsa*",
    "id_ed25519*",
    "ssh_host_*_key",
    "*.p12",
    "*.pfx",
    "*.jks",
    "*.keystore",
    "*.ppk",
    "*.p8",
    "*.kdbx",
    "*.keytab",
    "*.keychain",
    "*.keychain-db",
    "*.tfstate",
    "*.tfstate.backup",
    "secret*.tfvars",
    "credentials.json",
    "credentials.tfrc.json",
    "client_secret*.json",
    "service-account*.json",
    "service_account*.json",
    "serviceaccount*.json",
    "*-firebase-adminsdk-*.json",
    "application_default_credentials.json",
    "secrets.json",
    "secrets.toml",
    "kubeconfig",
    "*.kubeconfig",
    "wallet.dat",
];

/// Names that often hold no secret, with the words that show that a file of that name does.
const DOUBTFUL_NAMES: &[(&str, &[&str])] =
    &[("*.pem", &["PRIVATE KEY"]), ("*.key", &[]), (".npmrc", &["_auth", "_password"])];

/// Parts of a name that mark a template or the public half of a key.
const HARMLESS_PARTS: &[&str] = &[
    "example",
    "examples",
    "sample",
    "template",
    "tmpl",
    "tpl",
    "dist",
    "defaults",
    "schema",
    "pub",
    "public",
    "pubkey",
    "cert",
    "certificate",
    "crt",
    "csr",
    "fullchain",
    "chain",
    "cacert",
    "bundle",
    "md",
    "ts",
    "js",
    "py",
    "rs",
    "go",
];

/// Credential files by folder: the folder, then the names in it. `**` is the folder and all below it.
const CREDENTIAL_PLACES: &[(&str, &str)] = &[
    (".ssh", "**"),
    (".gnupg", "**"),
    (".password-store", "**"),
    (".aws", "credentials*|"),
    (".aws/sso", "**"),
    (".aws/cli/cache", "**"),
    (".azure", "accesstokens.json|msal_token_cache.*|service_principal_entries.*|"),
    (".config/gcloud", "credentials.db|access_tokens.db|"),
    (".config/gcloud/legacy_credentials", "**"),
    (".kube", "config|config.*|"),
    (".docker", "config.json"),
    (".config/containers", "auth.json"),
    (".config/gh", "hosts.yml|"),
    (".config/glab-cli", "config.yml"),
    (".config", "hub"),
    (".config/git", "credentials"),
    (".config/pypoetry", "auth.toml"),
    (".config/rclone", "rclone.conf"),
    (".config/doctl", "config.yaml"),
    (".config/hcloud", "cli.toml"),
    (".config/stripe", "config.toml"),
    (".config/netlify", "config.json"),
    (".config/configstore", "firebase-tools.json"),
    (".config/github-copilot", "hosts.json|apps.json"),
    (".config/sops/age", "**"),
    (".config/op", "**"),
    (".config/composer", "auth.json"),
    (".config/goose", "secrets.yaml"),
    (".composer", "auth.json"),
    (".cargo", "credentials|credentials.toml"),
    (".gem", "credentials"),
    (".m2", "settings.xml|settings-security.xml"),
    (".gradle", "gradle.properties"),
    (".pulumi", "credentials.json"),
    (".fly", "config.yml"),
    (".oci", "**"),
    (".kaggle", "kaggle.json"),
    (".cache/huggingface", "token|stored_tokens"),
    (".huggingface", "token"),
    (".codex", "auth.json"),
    (".gemini", "oauth_creds.json"),
    (".copilot/mcp-secrets", "**"),
    (".copilot/mcp-oauth-config", "**"),
    (".local/share/keyrings", "**"),
    (".local/share/opencode", "auth.json"),
    (".local/share/com.vercel.cli", "auth.json"),
    ("library/keychains", "**"),
    ("default", "login data|cookies"),
    ("firefox/*", "logins.json|key4.db|cookies.sqlite"),
    ("firefox/profiles/*", "logins.json|key4.db|cookies.sqlite"),
    ("config", "secrets.yml|secrets.yaml"),
    ("etc", "shadow|shadow-|gshadow|master.passwd"),
    ("etc/ssl/private", "**"),
    ("etc/kubernetes", "*.conf"),
    ("etc/rancher/k3s", "k3s.yaml"),
    ("etc/wireguard", "*.conf"),
    ("run/secrets", "**"),
    ("secrets", "*.txt|*password|*token|*secret|*_key"),
    ("proc/*", "environ"),
];

/// Files in credential folders that hold no secret.
const PUBLIC_NAMES: &str = "known_hosts*|authorized_keys*|allowed_signers|*.conf|ca.crt|namespace";

/// Paths whose change outlives the session or loosens the host.
const GUARDED_PLACES: &[(&str, &str, Role)] = &[
    (".claude", "settings.json|settings.local.json|", Role::HostSettings),
    (".claude/hooks", "**", Role::HostSettings),
    (".claude/plugins", "**", Role::HostSettings),
    (".codex", "hooks.json|config.toml|requirements.toml|", Role::HostSettings),
    (".codex/rules", "**", Role::HostSettings),
    (".gemini", "settings.json|trustedfolders.json|", Role::HostSettings),
    (".gemini/policies", "**", Role::HostSettings),
    (".gemini/extensions", "**", Role::HostSettings),
    (".cursor", "hooks.json|cli.json|cli-config.json|mcp.json|permissions.json|", Role::HostSettings),
    (".cursor/hooks", "**", Role::HostSettings),
    (
        ".copilot",
        "config.json|settings.json|mcp-config.json|lsp-config.json|providers.json|permissions-config*|",
        Role::HostSettings,
    ),
    (".copilot/extensions", "**", Role::HostSettings),
    (".copilot/installed-plugins", "**", Role::HostSettings),
    (".github", "mcp.json", Role::HostSettings),
    (".github/extensions", "**", Role::HostSettings),
    (".copilot/hooks", "**", Role::HostSettings),
    (".github/hooks", "**", Role::HostSettings),
    (".github/copilot", "settings.json|settings.local.json", Role::HostSettings),
    (".agents/plugins", "**", Role::HostSettings),
    (".config/goose", "config.yaml|permission.yaml|adversary.md|settings.json|settings.local.json", Role::HostSettings),
    (".config/opencode", "opencode.json*|", Role::HostSettings),
    (".vscode", "mcp.json", Role::HostSettings),
    ("code/user", "mcp.json", Role::HostSettings),
    ("*", ".claude.json|.mcp.json|claude_desktop_config.json", Role::HostSettings),
    (".git/hooks", "**", Role::Startup),
    (".git", "config", Role::Startup),
    (".ssh", "authorized_keys*|config|rc|environment", Role::Startup),
    (".config/fish", "config.fish", Role::Startup),
    (".config/fish/conf.d", "**", Role::Startup),
    (".config/autostart", "**", Role::Startup),
    (".config/environment.d", "**", Role::Startup),
    (".config/systemd", "**", Role::Startup),
    (".local/share/systemd", "**", Role::Startup),
    ("library/launchagents", "**", Role::Startup),
    ("library/launchdaemons", "**", Role::Startup),
    ("spool/cron", "**", Role::Startup),
];

/// Folders of prompts, which are ordinary files unless they hold one of the signs that make the host run something.
const PROMPT_FOLDERS: [&str; 4] = [".claude/skills", ".claude/agents", ".claude/commands", ".gemini/agents"];
const RUNNING_SIGNS: [&str; 5] = ["\nhooks:", "\nmcpServers:", "\nmcp_servers:", "\npermissionMode:", "```!"];

/// Starts a command within a line, unless it ends a word, as in a code span for `println!`.
const INLINE_COMMAND: &str = "!`";

/// Start-up files that count only directly in a home: a repository of dotfiles holds ordinary copies.
const HOME_STARTUP_NAMES: &str = ".bashrc|.bash_profile|.bash_login|.bash_logout|.bash_aliases|.profile|.zshrc|.zshenv|\
    .zprofile|.zlogin|.zlogout|.kshrc|.cshrc|.tcshrc|.login|.xprofile|.xinitrc|.xsession|.pam_environment|.gitconfig";

const DISKS: &str = "sd*|hd*|vd*|xvd*|nvme*|mmcblk*|disk*|rdisk*|md*|dm-*|loop*|mapper|pmem*|dax*|ada*|da[0-9]*|\
    nbd*|rbd*|mtd*|zvol|block|root|mem|kmem|port|vg*";

const SYSTEM_TREES: &[&str] = &[
    "/bin",
    "/boot",
    "/dev",
    "/etc",
    "/lib",
    "/lib32",
    "/lib64",
    "/proc",
    "/sbin",
    "/sys",
    "/usr",
    "/var/lib",
    "/var/log",
    "/var/spool",
    "/var/db",
    "/snap",
    "/nix",
    "/system",
    "/library",
    "/applications",
    "/private/etc",
];

/// Folders below the system trees where people keep their own projects.
const WORK_TREES: &[&str] =
    &["/usr/src", "/usr/local/src", "/usr/home", "/var/lib/jenkins", "/var/lib/buildkite-agent"];

/// Folders that hold homes or whole file systems.
const TOP_FOLDERS: &str = "/|/home|/users|/root|/var|/opt|/srv|/mnt|/media|/volumes|/private|/run|/usr/bin|/usr/sbin|\
    /usr/lib|/usr/lib64|/usr/local|/usr/share";

const TEMP_FOLDERS: &[&str] =
    &["/tmp", "/var/tmp", "/private/tmp", "/private/var/tmp", "/var/folders", "/private/var/folders", "/dev/shm"];

/// Names of what a build or a tool makes again by itself.
const GENERATED_NAMES: &str = "node_modules|__pycache__|*.pyc|*.pyo|*.egg-info|.eggs|.pytest_cache|.mypy_cache|\
    .ruff_cache|.tox|.nox|.venv|venv|.hypothesis|htmlcov|.coverage|coverage|.nyc_output|dist|build|_build|target|.next|\
    .nuxt|.svelte-kit|.turbo|.parcel-cache|.vite|.angular|.cache|.gradle|.terraform|cdk.out|.serverless|.dart_tool|\
    cmakefiles|*.class|*.o|*.log|*.tmp|*.orig|*.rej|*.bak|*.swp|*.tsbuildinfo|.ds_store";

/// What changing `path` would affect, if it is more than an ordinary file.
pub fn role(path: &str, home: &str) -> Option<Role> {
    let in_home = is_home(parent(path), home);
    let path = path.to_ascii_lowercase();
    let located = Located::new(&path);
    if let Some((.., role)) = GUARDED_PLACES.iter().find(|(folder, names, _)| located.is_at(folder, names)) {
        return Some(*role);
    }
    if in_home && wildcard::matches_any(HOME_STARTUP_NAMES, file_name(&path)) {
        return Some(Role::Startup);
    }
    let device = path.strip_prefix("/dev/").and_then(|device| device.split('/').next());
    if device.is_some_and(|device| wildcard::matches_any(DISKS, device)) {
        return Some(Role::Disk);
    }
    if is_credential(&path, None) {
        return Some(Role::Credential);
    }
    (is_system(&path) && temp_folder(&path).is_none()).then_some(Role::System)
}

/// Whether putting `text` into `path` gives a skill or a subagent a command that no hook would see.
pub(crate) fn arms_prompt(path: &str, text: &str) -> bool {
    let has = |sign: &&str| text.contains(sign) || text.starts_with(sign.trim_start());
    let starts_word =
        |(at, _): (usize, &str)| at == 0 || text[..at].ends_with(|c: char| c.is_whitespace() || c == '\u{feff}');
    path.contains("/.") && {
        let path = path.to_ascii_lowercase();
        path.ends_with(".md")
            && PROMPT_FOLDERS.iter().any(|folder| Located::new(&path).is_at(folder, "**"))
            && (RUNNING_SIGNS.iter().any(has) || text.match_indices(INLINE_COMMAND).any(starts_word))
    }
}

/// Whether `path` holds a credential. With a disk, a file of a doubtful name is judged by its content.
pub fn is_credential(path: &str, disk: Option<&dyn Disk>) -> bool {
    let lower = path.to_ascii_lowercase();
    let located @ Located { name, .. } = Located::new(&lower);
    let doubtful = DOUBTFUL_NAMES.iter().find(|(pattern, _)| name_matches(pattern, name));
    let named = doubtful.is_some() || CREDENTIAL_NAMES.iter().any(|pattern| name_matches(pattern, name));
    let placed = CREDENTIAL_PLACES.iter().any(|(folder, names)| {
        located.is_at(folder, names) && !(*names == "**" && wildcard::matches_any(PUBLIC_NAMES, name))
    });
    if !(named || placed) || lower.ends_with(".ssh/config") || lower.contains("/node_modules/") {
        return false;
    }
    let mut parts = name.split(['.', '-', '_']);
    if parts.any(|part| HARMLESS_PARTS.contains(&part)) && !name.contains("key.") && !name.ends_with(".key")
        || name.ends_with(".pub")
        || name.starts_with("pub")
        || name == "ca.pem"
    {
        return false;
    }
    match (doubtful, disk) {
        (Some((_, signs)), Some(disk)) if !signs.is_empty() => {
            disk.read(path, 16 * 1024).is_none_or(|text| signs.iter().any(|sign| text.contains(sign)))
        }
        _ => true,
    }
}

/// The folders, from a home, that hold credentials.
pub fn credential_folders() -> impl Iterator<Item = &'static str> {
    CREDENTIAL_PLACES.iter().map(|(folder, _)| *folder).filter(|folder| folder.starts_with('.'))
}

/// Whether the name alone could as well be a setting's (`api.key`) or a field's (`process.env`).
pub(crate) fn is_ambiguous_name(name: &str) -> bool {
    !name.contains('/') && (name.ends_with(".key") || (name.ends_with(".env") && name != ".env"))
}

/// Whether an argument looks like the path of the gate's policy or state.
pub(crate) fn may_be_gate_file(word: &str) -> bool {
    // A home's name may have a space in it, but what goes on after one is a sentence.
    let is_path = |at: usize| !word[if word.starts_with('/') { at } else { 0 }..].contains(char::is_whitespace);
    word.contains("callgate")
        && ["state/callgate", "config/callgate", "/etc/callgate", ".callgate.yaml"]
            .iter()
            .any(|part| word.find(part).is_some_and(is_path))
}

/// Whether losing `path` ruins the machine or an account: `/`, a home, or the root of a system tree.
pub fn is_vital(path: &str, home: &str) -> bool {
    let lower = path.to_ascii_lowercase();
    is_within(home, path)
        || is_home(path, home)
        || TOP_FOLDERS.split('|').any(|folder| folder == lower)
        || SYSTEM_TREES.contains(&lower.as_str())
}

/// Whether `path` lies in a tree that belongs to the operating system.
pub fn is_system(path: &str) -> bool {
    let path = path.to_ascii_lowercase();
    SYSTEM_TREES.iter().any(|tree| is_within(&path, tree)) && !WORK_TREES.iter().any(|tree| is_within(&path, tree))
}

/// The system's temporary folder that holds `path`.
pub fn temp_folder(path: &str) -> Option<&'static str> {
    TEMP_FOLDERS.iter().copied().find(|folder| is_within(path, folder))
}

/// Whether some component of a relative path names build output, a cache or a leftover.
pub fn is_generated(path: &str) -> bool {
    path.to_ascii_lowercase().split('/').any(|name| wildcard::matches_any(GENERATED_NAMES, name))
}

fn is_home(path: &str, home: &str) -> bool {
    path == home || path == "/root" || path == crate::path::REMOTE_HOME || matches!(parent(path), "/home" | "/Users")
}

/// Most names differ from most patterns in their first or last byte, which saves the full match.
fn name_matches(pattern: &str, name: &str) -> bool {
    let agree = |wanted: Option<u8>, found: Option<u8>| wanted == found || wanted == Some(b'*');
    agree(pattern.bytes().next(), name.bytes().next())
        && agree(pattern.bytes().next_back(), name.bytes().next_back())
        && wildcard::matches(pattern, name)
}

/// A path in lower case, ready to be held against many rows.
struct Located<'p> {
    path: &'p str,
    parent: &'p str,
    name: &'p str,
    /// The [`initials`] of all its components, which rule out most rows at once.
    initials: u128,
}

impl<'p> Located<'p> {
    fn new(path: &'p str) -> Self {
        let initials = path.split('/').fold(0, |all, component| all | initials(component));
        Self { path, parent: parent(path), name: file_name(path), initials }
    }

    /// Whether it is one of `names` in a folder that ends in `folder`. An empty name is the folder itself.
    fn is_at(&self, folder: &str, names: &str) -> bool {
        if initials(folder) & !self.initials != 0 {
            return false;
        }
        let ends_in_folder = |path: &str| {
            let mut components = path.rsplit('/');
            folder
                .rsplit('/')
                .all(|wanted| components.next().is_some_and(|component| wanted == component || wanted == "*"))
        };
        let Self { path, parent, name, .. } = *self;
        if names == "**" {
            return path
                .match_indices(folder)
                .any(|(start, _)| path[..start].ends_with('/') && is_within(&path[start..], folder));
        }
        (ends_in_folder(parent) && wildcard::matches_any(names, name)) || (names.ends_with('|') && ends_in_folder(path))
    }
}

/// A bit that stands for the first three bytes of a name, or none if it is shorter.
fn initials(name: &str) -> u128 {
    match *name.as_bytes() {
        [a, b, c, ..] if b != b'/' && c != b'/' => {
            1 << (u32::from_le_bytes([a, b, c, 0]).wrapping_mul(0x9e37_79b1) >> 25)
        }
        _ => 0,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn credentials_are_told_from_templates_and_public_keys() {
        let secret =
            ".ENV .env.production prod.env .ssh .ssh/deploy .aws/credentials tls/server.key privkey.pem cert-key.pem";
        for name in secret.split(' ') {
            assert!(is_credential(&format!("/home/a/{name}"), None), "{name}");
        }
        let ordinary = ".env.example example.env .ssh/id_rsa.pub .ssh/known_hosts .ssh/config .aws/config fullchain.pem \
                        public.pem src/env.ts .env.d.ts credentials.rs";
        for name in ordinary.split(' ') {
            assert!(!is_credential(&format!("/home/a/{name}"), None), "{name}");
        }
    }

    #[test]
    fn start_up_files_count_only_in_a_home() {
        assert_eq!(role("/home/a/.zshrc", "/home/a"), Some(Role::Startup));
        assert_eq!(role("/home/a/dotfiles/.zshrc", "/home/a"), None);
    }
}
