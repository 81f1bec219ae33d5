//! The library calls that have effects, or that build the strings which those calls are given.

use super::Language;
use crate::wildcard;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Action {
    DeleteTree,
    DeleteFile,
    /// Deletes a tree if its options say `recursive`.
    DeleteByOptions,
    /// Runs a command line, or a program with a list of arguments.
    Shell,
    /// Runs code in the same language.
    Evaluate,
    /// Reads or writes, by its mode.
    Open,
    Read,
    Write,
    Append,
    Copy,
    Move,
    ChangeFolder,
    Fetch,
    Socket,
    /// Hands the standard streams to something else.
    Redirect,
    Sql,
    /// Empties a whole store.
    Wipe,
    Print,
    Decode,
    Join,
    Parent,
    /// Returns its argument, for our purposes.
    Same,
    /// Returns the paths that match a pattern.
    Glob,
    /// Returns everything in a folder.
    List,
    Import,
    Variable,
    Home,
    Folder,
    Temporary,
    Input,
}

use Action::*;

const ANY: &[Language] = &[];
const PYTHON: &[Language] = &[Language::Python];
const JAVASCRIPT: &[Language] = &[Language::JavaScript];
const OTHERS: &[Language] = &[Language::Ruby, Language::Perl, Language::Php, Language::Awk];

/// Languages, the owners of a function, its names, and what it does. An empty owner is a function called by its bare
/// name, `*` is any owner, and `.` is a method whose subject is the value that it is called on.
const CALLS: &[(&[Language], &str, &str, Action)] = &[
    (
        ANY,
        "*",
        "rmtree|rm_rf|rm_r|remove_tree|remove_dir|remove_entry|rimraf|rimrafSync|emptyDir|emptyDirSync",
        DeleteTree,
    ),
    (ANY, "rimraf", "sync", DeleteTree),
    (ANY, "*fs-extra|fse", "remove|removeSync", DeleteTree),
    (JAVASCRIPT, "*", "rmSync|rm|rmdirSync|rmdir", DeleteByOptions),
    (JAVASCRIPT, "Deno", "remove|removeSync", DeleteByOptions),
    (JAVASCRIPT, "*", "unlink|unlinkSync", DeleteFile),
    (ANY, "os|File|FileUtils|", "remove|unlink|delete|rm|rm_f", DeleteFile),
    (PYTHON, ".", "unlink", DeleteFile),
    (PYTHON, "os|subprocess|pty|asyncio|", "system|popen|run|call|check_call|check_output|Popen|getoutput", Shell),
    (
        PYTHON,
        "os|subprocess|pty|asyncio",
        "getstatusoutput|spawn|create_subprocess_shell|create_subprocess_exec",
        Shell,
    ),
    (PYTHON, "os", "execl|execlp|execv|execvp", Shell),
    (JAVASCRIPT, "*", "execSync|spawnSync|execFileSync|execFile|execa|execaSync|execAsync", Shell),
    (JAVASCRIPT, "*child_process|cp|Bun|shell|shelljs|", "exec|spawn|$", Shell),
    (OTHERS, "Kernel|IO|Open3|Process|", "system|exec|spawn|popen|capture2|capture3|shell_exec|passthru|qx", Shell),
    (ANY, "", "eval|exec|Function", Evaluate),
    (ANY, "io|codecs|File|*fs|*promises|", "open|openSync|fopen", Open),
    (PYTHON, ".", "open", Open),
    (PYTHON, ".", "read_text|read_bytes", Read),
    (ANY, "*", "readFileSync|readFile|createReadStream|readTextFile|readTextFileSync|file_get_contents|readfile", Read),
    (ANY, "File|IO|Bun", "read|readlines|binread|foreach|file", Read),
    (PYTHON, ".", "write_text|write_bytes", Write),
    (ANY, "*", "writeFileSync|writeFile|createWriteStream|writeTextFile|file_put_contents|truncateSync", Write),
    (ANY, "File|IO|Bun|os", "write|truncate", Write),
    (ANY, "*", "appendFileSync|appendFile", Append),
    (ANY, "shutil|FileUtils|*fs|*promises", "copy|copy2|copyfile|copytree|cp|cp_r|cpSync|copyFile|copyFileSync", Copy),
    (ANY, "shutil|os|FileUtils|File|*fs|*promises", "move|mv|rename|replace|renameSync", Move),
    (ANY, "os|process|Dir|", "chdir", ChangeFolder),
    (ANY, "requests|httpx|axios|got|http|https|*HTTP|session", "get|post|put|patch|delete|head", Fetch),
    (ANY, "*request|URI|", "urlopen|urlretrieve|Request|fetch", Fetch),
    (
        ANY,
        "socket|net|TCPSocket|*INET|",
        "socket|create_connection|createConnection|connect|Socket|new|fsockopen",
        Socket,
    ),
    (ANY, "os|", "dup2", Redirect),
    (ANY, "*", "execute|executescript|query|executeRawUnsafe|$executeRawUnsafe", Sql),
    (ANY, "console|*stdout|*stderr|", "print|pprint|puts|p|say|echo|log|error|write|var_dump", Print),
    (
        ANY,
        "*",
        "b64decode|urlsafe_b64decode|decodebytes|decode64|decode_base64|base64_decode|atob|fromhex|unhexlify",
        Decode,
    ),
    (ANY, "Buffer|codecs|zlib|marshal", "from|decode|decompress|loads", Decode),
    (ANY, "*path|File|pathlib|", "join|resolve|Path|PurePath|Pathname", Join),
    (PYTHON, ".", "joinpath", Join),
    (ANY, "*path|File|", "dirname", Parent),
    (ANY, "*", "expanduser|expandvars|expand_path|abspath|realpath|normpath|normalize|fspath", Same),
    (ANY, "json|JSON|shlex|", "dumps|stringify|split|quote|str|String|dict|list|sorted|repr|compile|text", Same),
    (
        ANY,
        ".",
        "read|readlines|decode|encode|strip|rstrip|trim|chomp|toString|to_s|resolve|absolute|as_posix|copy",
        Same,
    ),
    (ANY, "glob|Dir|", "glob|iglob|globSync|sync", Glob),
    (PYTHON, ".", "glob|rglob|iterdir", List),
    (ANY, "os|Dir|*fs|*promises", "listdir|scandir|walk|children|readdirSync|readdir", List),
    (ANY, "importlib|", "require|__import__|import_module|import", Import),
    (ANY, "os|*environ|ENV|*.env|", "getenv|get|fetch", Variable),
    (ANY, "*", "homedir", Home),
    (ANY, "*Path|Dir", "home", Home),
    (ANY, "*", "getcwd|cwd|pwd", Folder),
    (
        ANY,
        "*",
        "mkdtemp|mkdtempSync|mkstemp|TemporaryDirectory|NamedTemporaryFile|gettempdir|tmpdir|mktmpdir",
        Temporary,
    ),
    (ANY, "", "input|gets", Input),
    (ANY, "*", "flushall|flushAll|flushdb|flushDb|dropDatabase|drop_database|delete_bucket|terminate_instances", Wipe),
];

/// Parts of the names above that have an effect. Code with none of them is not tokenised at all.
const SIGNS: &[&str] = &[
    "rm",
    "remove",
    "unlink",
    "delete",
    "rimraf",
    "emptyDir",
    "system",
    "pen",
    "subprocess",
    "spawn",
    "exec",
    "`",
    "eval",
    "read",
    "write",
    "File",
    "file_",
    "copy",
    "move",
    "rename",
    "http",
    "fetch",
    "ocket",
    "env",
    "ENV",
    "query",
    "passthru",
    "qx",
    "getline",
    "|",
    "Function",
    "truncate",
    "flush",
    "drop",
    "terminate",
    "os.",
    ">",
];

pub fn may_matter(source: &str) -> bool {
    SIGNS.iter().any(|sign| source.contains(sign))
}

/// What the function with this dotted name does, and whether it acts on the value that it is called on.
pub fn find(language: Language, dotted: &str) -> Option<(Action, bool)> {
    let (owner, name) = dotted.rsplit_once('.').map_or((None, dotted), |(owner, name)| (Some(owner), name));
    let is_listed = |names: &str| names.contains(name) && names.split('|').any(|listed| listed == name);
    let owned = |owners: &str| match owner {
        None => owners == "*" || owners.ends_with('|') || owners.is_empty(),
        Some(owner) => {
            owners == "." || owners.split('|').any(|wanted| !wanted.is_empty() && wildcard::matches(wanted, owner))
        }
    };
    CALLS
        .iter()
        .find(|(languages, owners, names, _)| {
            (languages.is_empty() || languages.contains(&language)) && is_listed(names) && owned(owners)
        })
        .map(|(_, owners, _, action)| (*action, *owners == "."))
}
