//! What a program that no row describes says that it does. Most tools with subcommands name their destructive ones
//! with the same few words.

use crate::tools::name_words;
use crate::value::Value;
use crate::wildcard::among;

/// How many words at the start may be subcommands.
const REACH: usize = 4;

/// Verbs that lose something whatever they are applied to.
const FINAL: &str = "destroy terminate wipe purge drop truncate flushall nuke obliterate teardown unpublish \
    decommission deprovision erase factory";

/// Verbs that are as often said of a dependency or a setting, and count only with one of the two lists below.
const PLAIN: &str = "delete del remove rm reset clear empty prune flush expire uninstall reinstall";
const HEAVY: &str = "db database schema table collection index indice keyspace dataset topic queue stream bucket volume \
    disk pool snapshot backup stanza cluster instance server vm machine node droplet app application project site \
    stack deployment service namespace tenant zone domain repo repository org organization account user workspace \
    environment model pipeline everything";
const INSISTENT: &str = "--force --yes -y --confirm --all --purge --recursive -rf --no-confirm --auto-approve";

/// What can be had again.
const LIGHT: &str = "cache build tmp temp log plugin extension package dependency deps hook alias config lock \
    completion theme toolchain version session container image test help";

/// Verbs after which a destructive word is only an argument: `tool search drop`, `tool generate DeleteUser`.
const OTHER_VERBS: &str = "get list ls read search find grep show view describe explain check lint test bench echo print \
    say ask query create new add make generate gen g edit set run exec send commit install use open";

/// Options with which it only tells.
const HARMLESS: &str = "--help -h --dry-run --dryrun --version";

pub fn announces_loss(words: &[Value]) -> bool {
    let is_subcommand = |text: &str| {
        text.len() < 40
            && text.bytes().all(|byte| byte.is_ascii_alphabetic() || matches!(byte, b'-' | b'_' | b':' | b'.'))
    };
    let texts = || words.iter().map(|word| word.text.as_str());
    let is_file =
        |text: &str| text.rsplit_once('.').is_some_and(|(_, last)| !among(FINAL, last) && !among(PLAIN, last));
    let operands = texts().filter(|text| !text.starts_with('-')).take(REACH);
    let said: Vec<String> =
        operands.filter(|text| is_subcommand(text) && !is_file(text)).flat_map(name_words).collect();
    let Some(verb) = said.iter().position(|word| among(FINAL, word) || among(PLAIN, word)) else { return false };
    if said[..verb].iter().any(|word| among(OTHER_VERBS, word)) || texts().any(|text| among(HARMLESS, text)) {
        return false;
    }
    let names = |list: &str| {
        said.iter().any(|word| among(list, word) || word.strip_suffix('s').is_some_and(|one| among(list, one)))
    };
    let is_insistent = texts().any(|text| among(INSISTENT, text) || text.starts_with("--yes-"));
    names(HEAVY) && !names("cache help") || !names(LIGHT) && (among(FINAL, &said[verb]) || is_insistent)
}
