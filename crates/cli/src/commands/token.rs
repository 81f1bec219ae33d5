//! `callgate token`

use std::io::Write;

use anyhow::{Result, ensure};
use callgate::{Controls, Token};

use crate::arguments::TokenCommand;
use crate::network::random_id;
use crate::terminal::{self, FAINT, STRONG, one_line, paint};

/// Those of the token in the environment, and of the one that `serve` prints.
const RESERVED: [&str; 2] = ["agent", "terminal"];

pub fn run(controls: &Controls, command: TokenCommand) -> Result<()> {
    let mut out = terminal::stdout();
    match command {
        TokenCommand::Create { name, approver, role, user } => {
            let is_plain = name.chars().all(|c| c.is_alphanumeric() || "-_.@".contains(c));
            ensure!(
                is_plain && (1..=64).contains(&name.len()),
                "a name has up to 64 letters, digits and signs of `-_.@`"
            );
            ensure!(!RESERVED.contains(&name.as_str()), "`{name}` is the name of a built-in token; choose another");
            let secret = format!("cg_{}_{}{}", if approver { "approver" } else { "agent" }, random_id()?, random_id()?);
            controls.add_token(Token { role, user, ..Token::new(&name, approver, &secret) })?;
            writeln!(out, "{secret}")?;
            anstream::eprintln!("This is the only time that it is shown.");
        }
        TokenCommand::List => {
            let tokens = controls.tokens()?;
            for Token { name, approver, role, user, created, .. } in tokens.iter() {
                let facts =
                    [role.as_ref().map(|role| format!("role {role}")), user.as_ref().map(|user| format!("for {user}"))];
                let facts = one_line(&facts.into_iter().flatten().collect::<Vec<_>>().join(", "));
                let (name, kind) =
                    (paint(STRONG, format_args!("{name:24}")), if *approver { "approver" } else { "agent" });
                writeln!(out, "{name} {kind:8} {}  {facts}", paint(FAINT, created.strftime("%F")))?;
            }
            if tokens.is_empty() {
                writeln!(out, "No tokens. `callgate token create NAME` makes one.")?;
            }
        }
        TokenCommand::Revoke { name } => {
            controls.revoke_token(&name)?;
            writeln!(out, "Revoked {}.", one_line(&name))?;
            let grants = controls.grants()?.iter().filter(|grant| grant.owner.as_ref() == Some(&name)).count() as u64;
            if grants > 0 {
                writeln!(
                    out,
                    "A new token of that name would inherit {}; see `callgate grants`.",
                    terminal::counted(grants, "grant")
                )?;
            }
        }
    }
    Ok(out.flush()?)
}
