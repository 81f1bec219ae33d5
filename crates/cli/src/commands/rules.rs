//! `callgate rules`, which also generates `docs/rules.md`.

use std::io::Write;

use anyhow::Result;
use callgate::effects::{program_names, table_entries};
use callgate::rules;

use crate::terminal::{self, FAINT, STRONG, paint};

pub fn run(as_markdown: bool) -> Result<()> {
    let mut out = terminal::stdout();
    if as_markdown {
        markdown(&mut out)?;
    } else {
        writeln!(out, "{}", paint(FAINT, format_args!("{:30} {:8} {:6} WHY", "RULE", "STANDARD", "STRICT")))?;
        for rule in rules::ALL {
            let id = paint(STRONG, format_args!("{:30}", rule.id));
            writeln!(
                out,
                "{id} {}    {}  {}",
                terminal::action(rule.standard),
                terminal::action(rule.strict),
                rule.reason
            )?;
        }
    }
    Ok(out.flush()?)
}

fn markdown(out: &mut impl Write) -> Result<()> {
    writeln!(out, "# Rules\n")?;
    writeln!(
        out,
        "Generated from the tables by `callgate rules --markdown`. [Effects](effects.md) explains how a call is read, and"
    )?;
    writeln!(
        out,
        "[policy](policy.md#overrides) how to change a rule's action. `readonly` is `standard` with everything that may"
    )?;
    writeln!(out, "change state denied.\n")?;
    writeln!(out, "| Rule | standard | strict | Why | Way forward |\n|---|---|---|---|---|")?;
    for rule in rules::ALL {
        writeln!(
            out,
            "| `{}` | {} | {} | {} | {} |",
            rule.id,
            rule.standard,
            rule.strict,
            cell(rule.reason),
            cell(rule.remedy)
        )?;
    }
    writeln!(out, "\n## Programs\n")?;
    writeln!(
        out,
        "The tables know {} program names. Each line below is a row that stops something, with its examples; the",
        program_names().count()
    )?;
    writeln!(out, "tests classify every one of them.")?;
    let mut table = "";
    for entry in table_entries() {
        if std::mem::replace(&mut table, entry.table) != entry.table {
            writeln!(out, "\n### {table}\n\n| Programs | Rule | Stops | Passes |\n|---|---|---|---|")?;
        }
        let examples =
            |lines: &str| lines.lines().map(|line| format!("`` {} ``", cell(line))).collect::<Vec<_>>().join("<br>");
        let rule = entry.hazard.map_or_else(|| "by its effects".to_owned(), |hazard| format!("`{}`", hazard.rule()));
        writeln!(out, "| {} | {rule} | {} | {} |", entry.programs, examples(entry.stops), examples(entry.passes))?;
    }
    Ok(())
}

fn cell(text: &str) -> String {
    text.replace('|', "\\|")
}
