//! The command line. The comments here are the `--help` texts.

use std::ffi::OsString;
use std::path::PathBuf;

use callgate::policy::{Cap, Limits, List, PRESETS, Period, Sandbox, Size};
use callgate::{Builder, Controls, Folders, Gate};
use clap::{Args, Parser, Subcommand, ValueEnum};

use crate::host::Host;

/// Checks an AI agent's tool calls before they run, and their results before the model reads them.
#[derive(Parser)]
#[command(
    name = "callgate",
    version,
    after_help = "Start with `callgate install`, or try `callgate check 'rm -rf ~'`."
)]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Add callgate's hooks to your agents' settings
    Install {
        /// Only this host [default: every one that is found]
        host: Option<Host>,
        /// Put the proxy in front of their MCP servers, in place of adding hooks
        #[arg(long)]
        mcp: bool,
        #[command(flatten)]
        policy: PolicyOptions,
    },
    /// Take callgate's hooks and proxies out again
    Uninstall {
        /// Only this host [default: all]
        host: Option<Host>,
    },
    /// Prove that the hooks are live, and report whatever turns them off
    Doctor,
    /// Explain what a shell command would get; nothing is run
    ///
    /// It goes by the policy alone: approvals, the kill switch and options given to `install` are left out.
    /// Exits with 0 if it is allowed, 1 if it is asked about or denied, and 2 on an error.
    Check {
        /// The command, in quotes
        command: String,
        /// Print the verdict and the effects as JSON
        #[arg(long)]
        json: bool,
        #[command(flatten)]
        policy: PolicyOptions,
    },
    /// Show what a policy would have done with past events; nothing is run or stored
    ///
    /// Reads events, audit logs, and the transcripts of Claude Code, Codex and Gemini CLI.
    Replay {
        /// Files or folders [default: standard input, or your agents' history if that is a terminal]
        files: Vec<PathBuf>,
        /// Read the transcripts that your agents keep in your home
        #[arg(long, conflicts_with = "files")]
        history: bool,
        /// Print one verdict line for each event, in place of a summary
        #[arg(long)]
        json: bool,
        #[command(flatten)]
        policy: PolicyOptions,
    },
    /// Find secrets, personal data and prompt injection in files
    ///
    /// Exits with 0 if there are none, 1 if there are, and 2 on an error.
    Scan {
        /// Files or folders [default: standard input]
        files: Vec<PathBuf>,
        /// Print one JSON line for each finding
        #[arg(long)]
        json: bool,
        /// Print the text with its secrets masked; the files stay as they are
        #[arg(long, conflicts_with = "json")]
        redact: bool,
        /// Skip the search for injections
        #[arg(long)]
        secrets_only: bool,
        #[command(flatten)]
        policy: PolicyOptions,
    },
    /// Stand in front of an MCP server, and check its tools, calls and results
    #[command(args_conflicts_with_subcommands = true, subcommand_negates_reqs = true)]
    Mcp {
        #[command(subcommand)]
        command: Option<McpCommand>,
        #[command(flatten)]
        proxy: Box<McpProxy>,
    },
    /// Run a command, or a whole agent, in the sandbox
    ///
    /// Exits as the command does; with 124 on a timeout, 137 at another limit, and 125 if there is no sandbox.
    Run(Box<Run>),
    /// Serve verdicts over HTTP, and the console in which people approve
    Serve(Box<Serve>),
    /// Make, list and revoke the server's tokens
    Token {
        #[command(subcommand)]
        command: TokenCommand,
        #[command(flatten)]
        store: StoreOptions,
    },
    /// Read or verify the audit log
    Log {
        #[command(subcommand)]
        command: Option<LogCommand>,
        #[command(flatten)]
        view: LogView,
        #[command(flatten)]
        store: StoreOptions,
    },
    /// Work through the calls that wait for your answer
    Approvals {
        /// Only list them, also in a terminal
        #[arg(long)]
        list: bool,
        /// List them as JSON lines
        #[arg(long)]
        json: bool,
        #[command(flatten)]
        store: StoreOptions,
    },
    /// Let a waiting call through when the agent repeats it
    Approve(Answer),
    /// Refuse a waiting call
    Deny(Answer),
    /// List the answers that still stand
    Grants {
        /// List them as JSON lines
        #[arg(long)]
        json: bool,
        #[command(flatten)]
        store: StoreOptions,
    },
    /// Take back an answer
    Revoke {
        /// Its id, from `callgate grants`
        id: String,
        #[command(flatten)]
        store: StoreOptions,
    },
    /// Kill switch: deny everything from the next event on
    Stop {
        /// Only this session and its subagents; four or more characters of its id will do [default: all]
        session: Option<String>,
        #[command(flatten)]
        store: StoreOptions,
    },
    /// Lift the kill switch
    Resume {
        /// Only for this session [default: all]
        session: Option<String>,
        #[command(flatten)]
        store: StoreOptions,
    },
    /// Write, check and test policies
    #[command(subcommand)]
    Policy(PolicyCommand),
    /// Learn each agent's usual behaviour from the audit log, and print a least-privilege policy for it
    ///
    /// From then on, what is unusual for an agent is recorded as `anomaly.unusual`; an override makes that ask.
    Learn {
        /// Only this agent
        #[arg(long)]
        agent: Option<String>,
        /// Only from this long ago, such as `30d`
        #[arg(long, value_name = "AGE")]
        since: Option<Period>,
        #[command(flatten)]
        store: StoreOptions,
    },
    /// List the built-in rules
    Rules {
        /// Print the whole reference as Markdown
        #[arg(long)]
        markdown: bool,
    },
    /// Answer one hook event from standard input; this is what hosts run
    Hook {
        /// Whose format to speak
        host: Host,
        #[command(flatten)]
        policy: PolicyOptions,
    },
    /// Print a completion script
    Completions {
        /// For this shell
        shell: clap_complete::Shell,
    },
}

#[derive(Args, Default)]
#[command(next_help_heading = "Policy")]
pub struct PolicyOptions {
    /// Start from this preset
    #[arg(long, value_name = "NAME", value_parser = PRESETS)]
    pub preset: Option<String>,
    /// Use this file in place of your own policy
    #[arg(long, value_name = "FILE")]
    pub policy: Option<PathBuf>,
    /// Allow only these tools (globs, separated by commas)
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    pub tools: Option<Vec<String>>,
    /// Ask whether to go on after this many rounds of calls for one prompt, or `unlimited`
    #[arg(long, value_name = "N")]
    pub max_turns: Option<Cap>,
    /// Ask whether to go on after this many calls, or `unlimited`
    #[arg(long, value_name = "N")]
    pub max_tool_calls: Option<Cap>,
    /// `install` writes these two, for hosts that start hooks and servers without the XDG variables.
    #[arg(long, hide = true)]
    pub config_folder: Option<PathBuf>,
    #[arg(long, hide = true)]
    pub state_folder: Option<PathBuf>,
}

#[derive(Args)]
pub struct StoreOptions {
    /// Use this PostgreSQL database in place of the local files
    #[arg(long, value_name = "URL", env = "CALLGATE_STORE", hide_env_values = true, global = true)]
    pub store: Option<String>,
}

#[derive(Args)]
pub struct Run {
    /// In a terminal too, read the command's errors to say what the sandbox refused
    #[arg(long)]
    pub explain: bool,
    /// The command and its arguments
    #[arg(required = true, trailing_var_arg = true)]
    pub command: Vec<OsString>,
    #[command(flatten)]
    pub allowed: Allowed,
    #[command(flatten)]
    pub policy: PolicyOptions,
}

#[derive(Args)]
#[command(next_help_heading = "Beyond the policy's `sandbox`")]
pub struct Allowed {
    /// Let it read this file or folder
    #[arg(long, value_name = "PATH")]
    read: Vec<PathBuf>,
    /// Let it change this one
    #[arg(long, value_name = "PATH")]
    write: Vec<PathBuf>,
    /// Pass this variable, though it holds a secret
    #[arg(long, value_name = "NAME")]
    env: Vec<String>,
    /// Let it reach this public host
    #[arg(long, value_name = "HOST[:PORT]")]
    domain: Vec<String>,
    /// Let it reach this host on this machine or in a private network
    #[arg(long, value_name = "HOST[:PORT]")]
    private: Vec<String>,
    /// End it after this long, such as `10m`
    #[arg(long, value_name = "TIME")]
    timeout: Option<Period>,
    /// End it at this much memory, such as `2GB`
    #[arg(long, value_name = "SIZE")]
    memory: Option<Size>,
}

#[derive(Args)]
pub struct Serve {
    /// The port or address
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:7878")]
    pub listen: String,
    /// An address that the server is reached at, such as https://gate.example.com; notices link to the first
    #[arg(long)]
    pub url: Vec<String>,
    /// The agents' files are not on this machine [default: so with --url, or when not on loopback]
    #[arg(long)]
    pub remote_agents: bool,
    #[command(flatten)]
    pub store: StoreOptions,
    #[command(flatten)]
    pub policy: PolicyOptions,
}

#[derive(Subcommand)]
pub enum TokenCommand {
    /// Make a token and print it; only its hash is kept
    Create {
        /// The agent or person that it stands for
        name: String,
        /// For a person, who answers questions and reads the log [default: for an agent]
        #[arg(long)]
        approver: bool,
        /// The agent's role in the policy
        #[arg(long, conflicts_with = "approver")]
        role: Option<String>,
        /// Whom the agent works for
        #[arg(long, conflicts_with = "approver")]
        user: Option<String>,
    },
    /// List the tokens
    List,
    /// Make a token stop working
    Revoke {
        /// Its name
        name: String,
    },
}

#[derive(Args)]
pub struct McpProxy {
    /// Serve HTTP on this port or address, in place of standard input and output
    #[arg(long, value_name = "ADDR")]
    pub listen: Option<String>,
    /// The client's role in the policy
    #[arg(long)]
    pub role: Option<String>,
    /// Marks a command line that `install --mcp` wrote, and `uninstall` may undo
    #[arg(long, hide = true)]
    pub installed: bool,
    #[command(flatten)]
    pub server: McpServer,
    #[command(flatten)]
    pub policy: PolicyOptions,
}

#[derive(Args)]
pub struct McpServer {
    /// What the policy and the log call the server [default: from its command or address]
    #[arg(long, allow_hyphen_values = true)]
    pub name: Option<String>,
    /// The address of a Streamable HTTP server, in place of a command
    #[arg(long, conflicts_with = "server")]
    pub url: Option<String>,
    /// Send that server a header whose value is in an environment variable
    #[arg(long, value_name = "NAME=VARIABLE", requires = "url")]
    pub header: Vec<String>,
    /// Give up on a request when the server has been silent about it for this long
    #[arg(long, value_name = "TIME", default_value = "10m")]
    pub timeout: Period,
    /// Run the server in the sandbox
    #[arg(long, conflicts_with = "url")]
    pub sandbox: bool,
    /// The command that starts the server
    #[arg(id = "server", last = true, value_name = "COMMAND", required_unless_present = "url")]
    pub command: Vec<String>,
}

#[derive(Subcommand)]
pub enum McpCommand {
    /// Start a server and report what is suspect in its tools' definitions; no tool is called
    ///
    /// Exits with 0 if nothing is, 1 if something is, and 2 on an error.
    Vet {
        /// Print the verdict as JSON
        #[arg(long)]
        json: bool,
        #[command(flatten)]
        server: McpServer,
        #[command(flatten)]
        policy: Box<PolicyOptions>,
    },
    /// Show how tools have changed since their first use, and let them be used again
    Accept {
        /// Only this server [default: all]
        name: Option<String>,
        /// Do not ask
        #[arg(long, short)]
        yes: bool,
    },
}

#[derive(Args)]
pub struct Answer {
    /// The id that the agent was given, from `callgate approvals`
    pub id: String,
    /// For the same rule and target, for the rest of that session
    #[arg(long, conflicts_with = "always")]
    pub session: bool,
    /// For the same rule and target, in that project from now on
    #[arg(long)]
    pub always: bool,
    #[command(flatten)]
    pub store: StoreOptions,
}

#[derive(Subcommand)]
pub enum LogCommand {
    /// Recompute the hash chain; exits with 1 on any damage
    Verify {
        /// Also check against the checkpoints in this file
        #[arg(long, value_name = "FILE")]
        checkpoints: Option<PathBuf>,
    },
    /// Print a signed checkpoint, to keep on another machine
    Checkpoint,
    /// Delete old files of the log, in a way that `verify` accepts
    Prune {
        /// Keep what is younger than this, such as `90d`
        #[arg(long, value_name = "AGE")]
        keep: Period,
    },
}

#[derive(Args)]
pub struct LogView {
    /// Print the records as they are stored
    #[arg(long)]
    pub json: bool,
    /// Go on printing new records
    #[arg(long, short)]
    pub follow: bool,
    /// Show the latest N [default: 50 in the table, all with --json]
    #[arg(long, short = 'n', value_name = "N")]
    pub limit: Option<usize>,
    /// In the table, also show prompts and results that nothing was found in
    #[arg(long, short)]
    pub all: bool,
    /// Only with these verdicts
    #[arg(long, value_delimiter = ',')]
    pub action: Vec<ActionName>,
    /// Only sessions whose id starts like this
    #[arg(long)]
    pub session: Option<String>,
    /// Only tools that match this glob
    #[arg(long, value_name = "GLOB")]
    pub tool: Option<String>,
    /// Only with a finding whose rule matches this glob, such as `git.*` or `egress.*`
    #[arg(long, value_name = "GLOB")]
    pub rule: Option<String>,
    /// Only from this long ago, such as `2h`
    #[arg(long, value_name = "AGE")]
    pub since: Option<Period>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum ActionName {
    Allow,
    Ask,
    Deny,
}

#[derive(Subcommand)]
pub enum PolicyCommand {
    /// Write a short policy to start from
    Init {
        /// Where [default: your own policy file]
        file: Option<PathBuf>,
        /// Write `.callgate.yaml` in this project
        #[arg(long, conflicts_with = "file")]
        project: bool,
    },
    /// Report errors, and rules that can never take effect
    ///
    /// Exits with 0 if there are none, 1 if the policy is valid but suspect, and 2 if it cannot be used.
    Check(PolicyTarget),
    /// Run the policy's `tests`; exits with 1 if one fails
    Test(PolicyTarget),
    /// Print the JSON Schema of policy files, for editors
    Schema,
    /// Let this project's `.callgate.yaml`, as it is now, loosen the policy too
    Trust {
        /// The project or its file [default: the current one]
        path: Option<PathBuf>,
        /// Take the trust back
        #[arg(long)]
        revoke: bool,
    },
    /// Print another tool's permissions as a policy
    Import {
        /// The tool
        #[arg(value_parser = ["goose"])]
        from: String,
        /// Its file [default: ~/.config/goose/permission.yaml]
        file: Option<PathBuf>,
    },
}

#[derive(Args)]
pub struct PolicyTarget {
    /// A policy file [default: every layer that applies here]
    #[arg(conflicts_with = "policy")]
    pub file: Option<PathBuf>,
    #[command(flatten)]
    pub options: PolicyOptions,
}

impl Allowed {
    /// As a section of a policy, if anything is given.
    pub fn section(self) -> anyhow::Result<Option<Sandbox>> {
        let Self { read, write, env, domain, private, timeout, memory } = self;
        let locate = |path: &PathBuf| match path.canonicalize() {
            Ok(_) => Ok(std::path::absolute(path)?.to_string_lossy().into_owned()),
            Err(error) => Err(anyhow::anyhow!("cannot use {}: {error}", path.display())),
        };
        let paths = |paths: &[PathBuf]| paths.iter().map(locate).collect::<Result<_, _>>().map(List);
        let limits = Limits { timeout, memory, ..Limits::default() };
        let is_given =
            read.len() + write.len() + env.len() + domain.len() + private.len() > 0 || limits != Limits::default();
        let (env, domains, private) = (List(env), List(domain), List(private));
        Ok(is_given.then_some(Sandbox {
            read: paths(&read)?,
            write: paths(&write)?,
            hide: List::default(),
            env,
            domains,
            private,
            limits,
        }))
    }
}

impl StoreOptions {
    pub fn controls(&self) -> anyhow::Result<Controls> {
        anyhow::ensure!(
            callgate_sandbox::gate_outside().is_none(),
            "the gate's state is out of the sandbox's reach; run this outside"
        );
        Ok(match self.store.as_deref().filter(|url| !url.is_empty()) {
            Some(url) => Controls::connect(url, std::env::var("CALLGATE_STORE_KEY").ok().as_deref())?,
            None => Controls::open(&Folders::from_environment()?)?,
        })
    }
}

impl PolicyOptions {
    pub fn builder(&self) -> Builder {
        self.applied_to(Gate::builder())
    }

    pub fn applied_to(&self, mut builder: Builder) -> Builder {
        builder = self.moved_folders().into_iter().fold(builder, Builder::folders);
        builder = self.preset.iter().fold(builder, |builder, preset| builder.preset(preset));
        builder = self.policy.iter().fold(builder, Builder::policy);
        builder = self.tools.iter().cloned().fold(builder, Builder::only_tools);
        builder = self.max_turns.into_iter().fold(builder, Builder::max_turns);
        self.max_tool_calls.into_iter().fold(builder, Builder::max_tool_calls)
    }

    fn moved_folders(&self) -> Option<Folders> {
        self.config_folder.as_ref().or(self.state_folder.as_ref())?;
        let usual = Folders::from_environment().ok()?;
        let state = self.state_folder.clone().filter(|_| callgate_sandbox::gate_outside().is_none());
        Some(Folders {
            config: self.config_folder.clone().unwrap_or(usual.config),
            state: state.unwrap_or(usual.state),
            ..usual
        })
    }

    /// The same options as words, for a command that runs in another folder and environment.
    pub fn words(&self) -> anyhow::Result<Vec<String>> {
        let folders = self.moved_folders().map_or_else(Folders::from_environment, Ok)?;
        let usual = Folders::in_home(&folders.home);
        let moved = |folder: PathBuf, usual: PathBuf| (folder != usual).then(|| folder.to_string_lossy().into_owned());
        let policy = self.policy.as_ref().map(std::path::absolute).transpose()?;
        let options = [
            ("--preset", self.preset.clone()),
            ("--policy", policy.map(|file| file.to_string_lossy().into_owned())),
            ("--config-folder", moved(folders.config, usual.config)),
            ("--state-folder", moved(folders.state, usual.state)),
            ("--tools", self.tools.as_ref().map(|tools| tools.join(","))),
            ("--max-turns", self.max_turns.map(|cap| cap.0.to_string())),
            ("--max-tool-calls", self.max_tool_calls.map(|cap| cap.0.to_string())),
        ];
        Ok(options.into_iter().filter_map(|(name, value)| Some([name.to_owned(), value?])).flatten().collect())
    }
}
