//! The names that one tool goes by.

use callgate_effects::{host_tool, wildcard};

/// A tool's names, so that a policy can say `db_query` or `github__*` whichever host makes the call.
#[derive(Debug, Default)]
pub struct ToolName {
    /// As called, then with and without its server, or the name that stands for its kind of host tool.
    spellings: Vec<String>,
    /// It is one of the hosts' own tools.
    pub built_in: bool,
}

impl ToolName {
    /// The names of `tool`, which belongs to `server` if the door knows of one.
    pub fn new(tool: &str, server: Option<&str>) -> Self {
        let mut spellings = vec![tool.to_owned()];
        if let Some(kind) = server.is_none().then(|| host_tool(tool)).flatten() {
            spellings.extend((kind != tool).then(|| kind.to_owned()));
            return Self { spellings, built_in: true };
        }
        let qualified = tool.strip_prefix("mcp__").unwrap_or(tool).split_once("__");
        // Gemini CLI joins with single underscores, which only the server's name can take apart.
        let by_server = server.map(|server| (server, tool.strip_prefix(&format!("mcp_{server}_")).unwrap_or(tool)));
        if let Some((server, own)) = qualified.or(by_server) {
            spellings.push(format!("{server}__{own}"));
            // A server must not gain what the policy allows `Read` by calling a tool that.
            spellings.extend((host_tool(own) != Some(own)).then(|| own.to_owned()));
        }
        Self { spellings, built_in: false }
    }

    /// The name that it was called by.
    pub fn as_called(&self) -> &str {
        self.spellings.first().map_or("", String::as_str)
    }

    /// One name that is the same at every door.
    pub fn canonical(&self) -> &str {
        self.spellings.get(1).map_or(self.as_called(), String::as_str)
    }

    /// Whether one of its names matches a glob.
    pub fn matches(&self, pattern: &str) -> bool {
        match pattern.bytes().any(|byte| matches!(byte, b'*' | b'?' | b'[')) {
            true => self.spellings.iter().any(|name| wildcard::matches(pattern, name)),
            false => self.spellings.iter().any(|name| name == pattern),
        }
    }

    /// Whether one of its names matches one of the globs.
    pub fn matches_any(&self, patterns: &[String]) -> bool {
        patterns.iter().any(|pattern| self.matches(pattern))
    }
}
