//! Questions to a person, and the answers that stand.
//!
//! A grant answers an ask and never a denial. It is bound to the rule and target that the person saw, in that project.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{Action, Finding, Hasher, Millis, Verdict};

/// Questions that wait at once, in all, for one owner and for one session. The oldest makes way for a new one.
const PENDING_LIMIT: usize = 500;
const PENDING_PER_OWNER: usize = 100;
const PENDING_PER_SESSION: usize = 50;

/// How long an answer for a session is kept.
const SESSION_GRANT_LIFE: Millis = 30 * 24 * 3600 * 1000;

/// Every open question and standing answer.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Approvals {
    /// Oldest first.
    pub pending: Vec<Approval>,
    /// Oldest first.
    pub grants: Vec<Grant>,
}

/// A question.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Approval {
    /// What `callgate approve` takes.
    pub id: String,
    /// The session that asks.
    pub session: String,
    /// The subagent of that session that made the call.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub subagent: Option<String>,
    /// Its project.
    pub project: Option<String>,
    /// The agent whose token it came with.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub owner: Option<String>,
    /// The tool.
    pub tool: String,
    /// The arguments, masked.
    pub arguments: Value,
    /// What the call would do, in words.
    pub effects: Vec<String>,
    /// What is asked, each with the hash that an answer is bound to.
    pub asks: Vec<(Finding, u64)>,
    /// The exact call.
    pub fingerprint: u64,
    /// When it was first asked.
    pub created: Millis,
    /// When no answer becomes a denial.
    pub expires: Millis,
}

/// An answer to one finding.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Grant {
    /// The id of the approval that it answers.
    pub id: String,
    /// Yes or no.
    pub allows: bool,
    /// How far it reaches.
    pub scope: Scope,
    /// The rule.
    pub rule: String,
    /// The target, as it was shown.
    pub target: String,
    /// The session that asked.
    pub session: String,
    /// Its project.
    pub project: Option<String>,
    /// The agent whose token it came with.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub owner: Option<String>,
    /// When it ends.
    pub expires: Option<Millis>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    given: Option<Millis>,
    binding: u64,
    fingerprint: u64,
}

/// How far an answer reaches.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Scope {
    /// The exact call, one time.
    Once,
    /// The same rule and target, in that session.
    Session,
    /// The same rule and target, in that project.
    Always,
}

/// The call that findings are about.
pub struct Asker<'a> {
    /// Its session.
    pub session: &'a str,
    /// Its project.
    pub project: Option<&'a str>,
    /// Who is proven to have sent it.
    pub owner: Option<&'a str>,
    /// A hash of the exact call.
    pub fingerprint: u64,
    /// The same without its session, for an answer that outlasts that.
    pub lasting_fingerprint: u64,
    /// Hashes under the store's key, which all sessions share.
    pub hasher: Hasher,
    /// The time.
    pub now: Millis,
}

impl Asker<'_> {
    /// What an answer to `finding` is bound to. Where the target was not shown in full, that is the exact call.
    pub fn binding(&self, finding: &Finding) -> u64 {
        self.binding_by(finding, self.lasting_fingerprint)
    }

    /// Stored answers may also be bound to the call within its session.
    fn is_bound(&self, finding: &Finding, binding: u64) -> bool {
        [self.lasting_fingerprint, self.fingerprint].iter().any(|call| self.binding_by(finding, *call) == binding)
    }

    fn binding_by(&self, finding: &Finding, fingerprint: u64) -> u64 {
        let partial = finding.target.contains('…') || finding.target.contains("[masked");
        let exact = if partial { fingerprint.to_string() } else { String::new() };
        let hasher = self.owner.map_or(self.hasher, |owner| self.hasher.scoped(owner));
        hasher.of(&[&finding.rule, &finding.target, self.project.unwrap_or_default(), &exact])
    }
}

impl Approvals {
    /// Applies the standing answers to a verdict that asks, and returns whether one was used up.
    pub fn settle(&mut self, verdict: &mut Verdict, asker: &Asker) -> bool {
        let mut refusals = Vec::new();
        for finding in verdict.findings.iter_mut().filter(|finding| finding.standing_action() == Action::Ask) {
            let is_answer = |grant: &&Grant| {
                grant.rule == finding.rule && grant.reaches(asker) && asker.is_bound(finding, grant.binding)
            };
            let answers = || self.grants.iter().filter(is_answer);
            match answers()
                .find(|grant| !grant.allows)
                .or_else(|| answers().max_by_key(|grant| grant.scope != Scope::Once))
            {
                Some(grant) if grant.allows => finding.grant = Some(grant.id.clone()),
                Some(grant) => refusals.push(refusal(grant, finding)),
                None => {}
            }
        }
        verdict.findings.append(&mut refusals);
        verdict.action = verdict.findings.iter().map(Finding::standing_action).max().unwrap_or_default();
        let before = self.grants.len();
        if verdict.action == Action::Allow {
            let used = |grant: &Grant| verdict.findings.iter().any(|finding| finding.grant.as_ref() == Some(&grant.id));
            self.grants.retain(|grant| grant.scope != Scope::Once || !used(grant));
        }
        self.grants.len() != before
    }

    /// The open question about this very call, which a retry shares.
    pub fn find_open(&self, verdict: &Verdict, asker: &Asker) -> Option<&Approval> {
        self.open(asker.now).find(|approval| {
            (approval.fingerprint, approval.session.as_str()) == (asker.fingerprint, asker.session)
                && verdict
                    .objections()
                    .all(|finding| approval.asks.iter().any(|(_, bound)| asker.is_bound(finding, *bound)))
        })
    }

    /// The questions that can still be answered.
    pub fn open(&self, now: Millis) -> impl Iterator<Item = &Approval> {
        self.pending.iter().filter(move |approval| approval.is_open(now))
    }

    /// The answers that still stand.
    pub fn standing(&self, now: Millis) -> impl Iterator<Item = &Grant> {
        self.grants.iter().filter(move |grant| grant.is_live(now))
    }

    /// Adds a question, and drops what has expired.
    pub fn ask(&mut self, approval: Approval) {
        self.pending.retain(|pending| pending.is_open(approval.created));
        self.grants.retain(|grant| grant.is_live(approval.created));
        let of_owner = |pending: &Approval| pending.owner == approval.owner;
        type Crowd<'a> = (usize, &'a dyn Fn(&Approval) -> bool);
        let crowds: [Crowd; 3] = [
            (PENDING_PER_SESSION, &|pending| of_owner(pending) && pending.session == approval.session),
            (PENDING_PER_OWNER, &|pending| of_owner(pending) && approval.owner.is_some()),
            (PENDING_LIMIT, &|_| true),
        ];
        let full =
            crowds.iter().find(|(limit, is_in)| self.pending.iter().filter(|open| is_in(open)).count() >= *limit);
        if let Some(oldest) = full.and_then(|(_, is_in)| self.pending.iter().position(is_in)) {
            self.pending.remove(oldest);
        }
        self.pending.push(approval);
    }

    /// Answers a question and returns it, unless it is unknown or has expired.
    pub fn answer(&mut self, id: &str, allows: bool, scope: Scope, now: Millis) -> Option<Approval> {
        let index =
            self.pending.iter().position(|approval| approval.id.eq_ignore_ascii_case(id) && approval.is_open(now))?;
        let approval = self.pending.remove(index);
        let expires = match scope {
            Scope::Once => Some(now + (approval.expires - approval.created)),
            Scope::Session => Some(now + SESSION_GRANT_LIFE),
            Scope::Always => None,
        };
        self.grants.extend(approval.asks.iter().map(|(finding, binding)| Grant {
            id: approval.id.clone(),
            allows,
            scope,
            rule: finding.rule.to_string(),
            target: finding.target.clone(),
            session: approval.session.clone(),
            project: approval.project.clone(),
            owner: approval.owner.clone(),
            expires,
            given: Some(now),
            binding: *binding,
            fingerprint: approval.fingerprint,
        }));
        Some(approval)
    }

    /// Takes back an answer, and returns whether there was one.
    pub fn revoke(&mut self, id: &str) -> bool {
        let before = self.grants.len();
        self.grants.retain(|grant| !grant.id.eq_ignore_ascii_case(id));
        self.grants.len() != before
    }
}

impl Approval {
    /// A clock that was set back must not keep it open.
    fn is_open(&self, now: Millis) -> bool {
        now.abs_diff(self.created) < self.expires.abs_diff(self.created)
    }

    /// What a person or a program is shown of it.
    pub fn shown(&self) -> Value {
        let Self { id, session, project, owner, tool, arguments, effects, asks, expires, .. } = self;
        let (findings, expires) =
            (Vec::from_iter(asks.iter().map(|(finding, _)| finding)), Timestamp::from_millisecond(*expires).ok());
        json!({ "id": id, "session": session, "agent": owner, "project": project, "tool": tool, "arguments": arguments,
            "effects": effects, "findings": findings, "expires": expires })
    }
}

impl Grant {
    /// What a person or a program is shown of it.
    pub fn shown(&self) -> Value {
        let Self { id, allows, scope, rule, target, session, owner, project, .. } = self;
        json!({ "id": id, "allows": allows, "scope": scope, "rule": rule, "target": target, "session": session,
            "agent": owner, "project": project })
    }

    /// A clock that was set far back must not keep a yes alive.
    fn is_live(&self, now: Millis) -> bool {
        let given = self.given.filter(|_| self.allows);
        self.expires.is_none_or(|expires| now < expires && given.is_none_or(|given| given - now < expires - given))
    }

    fn reaches(&self, asker: &Asker) -> bool {
        self.is_live(asker.now)
            && match self.scope {
                Scope::Once => self.session == asker.session && self.fingerprint == asker.fingerprint,
                Scope::Session => self.session == asker.session,
                Scope::Always => true,
            }
    }
}

fn refusal(grant: &Grant, finding: &Finding) -> Finding {
    let refusal = Finding::new("permission.refused", Action::Deny, finding.target.clone())
        .because(format!("The user was asked about this ({}, approval {}) and said no.", finding.rule, grant.id))
        .instead("Do not try it another way; carry on without it.");
    Finding { id: finding.id.clone(), inspector: "permission".into(), ..refusal }
}
