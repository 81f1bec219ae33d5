//! Landlock and seccomp, which this process takes on and passes to all that it starts.

use std::collections::BTreeMap;
use std::error::Error;
use std::io;
use std::os::fd::AsFd;
use std::path::PathBuf;

use landlock::{
    ABI, Access, AccessFs, CompatLevel, Compatible, LandlockStatus, PathBeneath, Ruleset, RulesetAttr,
    RulesetCreatedAttr, Scope, path_beneath_rules,
};
use rustix::fs::{OFlags, fcntl_getfl};
use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter, SeccompRule,
};

const NEWEST: ABI = ABI::V9;

/// Ways to the kernel's keyrings, to a second set of namespaces and mounts, and to its most attacked parts. `clone3`
/// is here because its flags cannot be inspected; the C library then falls back on `clone`.
#[rustfmt::skip]
const REFUSED: [libc::c_long; 25] = [
    libc::SYS_keyctl, libc::SYS_add_key, libc::SYS_request_key, libc::SYS_syslog, libc::SYS_clone3, libc::SYS_setns,
    libc::SYS_mount, libc::SYS_umount2, libc::SYS_pivot_root, libc::SYS_fsopen, libc::SYS_fsmount, libc::SYS_fspick,
    libc::SYS_move_mount, libc::SYS_open_tree, libc::SYS_mount_setattr, libc::SYS_open_by_handle_at, libc::SYS_bpf,
    libc::SYS_perf_event_open, libc::SYS_userfaultfd, libc::SYS_io_uring_setup, libc::SYS_io_uring_enter,
    libc::SYS_io_uring_register, libc::SYS_kexec_load, libc::SYS_init_module, libc::SYS_finit_module,
];

/// Set in the number of a system call of x86-64's second interface, which would otherwise get past the filter.
const X32: i64 = 0x4000_0000;
const X32_IOCTL: i64 = X32 + 514;

/// Allows writing only below `writable`, and no signal or socket connection to anything that was not started here.
pub fn apply(writable: &[PathBuf]) -> Result<(), Box<dyn Error>> {
    let writes = AccessFs::from_write(NEWEST) & !AccessFs::IoctlDev;
    let ruleset = Ruleset::default().handle_access(writes)?.scope(Scope::Signal)?.create()?;
    let mut ruleset = ruleset.add_rules(path_beneath_rules(writable, writes & !AccessFs::ResolveUnix))?;
    // `> /dev/stderr` opens the file behind the descriptor anew.
    for stream in [io::stdout().as_fd(), io::stderr().as_fd()] {
        let kind = rustix::fs::FileType::from_raw_mode(rustix::fs::fstat(stream)?.st_mode);
        if (kind.is_file() || kind.is_char_device()) && fcntl_getfl(stream)?.intersects(OFlags::WRONLY | OFlags::RDWR) {
            // A file in memory has no place to tie a rule to, and needs none.
            let _ = (&mut ruleset).add_rule(PathBeneath::new(stream, AccessFs::WriteFile | AccessFs::Truncate));
        }
    }
    let status = ruleset.restrict_self()?.landlock;
    let scopes_signals = matches!(status, LandlockStatus::Available { effective_abi, .. } if effective_abi >= ABI::V6);
    Ok(seccompiler::apply_filter(&filter(scopes_signals)?)?)
}

fn filter(scopes_signals: bool) -> Result<BpfProgram, Box<dyn Error>> {
    let when = |index, operator, value| {
        SeccompRule::new(vec![SeccompCondition::new(index, SeccompCmpArgLen::Dword, operator, value)?])
    };
    let new_user = || when(0, SeccompCmpOp::MaskedEq(libc::CLONE_NEWUSER as u64), libc::CLONE_NEWUSER as u64);
    // These would type into the user's terminal.
    let typing = vec![when(1, SeccompCmpOp::Eq, libc::TIOCSTI as _)?, when(1, SeccompCmpOp::Eq, libc::TIOCLINUX as _)?];
    let mut rules = BTreeMap::from_iter(REFUSED.map(|call| (call, Vec::new())));
    rules.extend([
        (libc::SYS_clone, vec![new_user()?]),
        (libc::SYS_unshare, vec![new_user()?]),
        (libc::SYS_ioctl, typing.clone()),
    ]);
    // The way to a virtual machine's host, which no namespace covers.
    rules.insert(libc::SYS_socket, vec![when(0, SeccompCmpOp::Eq, libc::AF_VSOCK as u64)?]);
    if !scopes_signals {
        // The command shares its process group with the supervisor, and perhaps with the user's script.
        rules.insert(libc::SYS_kill, vec![when(0, SeccompCmpOp::Eq, 0)?]);
    }
    if cfg!(target_arch = "x86_64") {
        rules.extend(rules.clone().into_iter().map(|(call, rules)| (call + X32, rules)).chain([(X32_IOCTL, typing)]));
    }
    let refusal = SeccompAction::Errno(libc::ENOSYS as u32);
    Ok(SeccompFilter::new(rules, SeccompAction::Allow, refusal, std::env::consts::ARCH.try_into()?)?.try_into()?)
}

pub fn landlock_version() -> String {
    let has = |abi: &ABI| {
        let ruleset =
            Ruleset::default().set_compatibility(CompatLevel::HardRequirement).handle_access(AccessFs::from_all(*abi));
        ruleset.and_then(|ruleset| if *abi >= ABI::V6 { ruleset.scope(Scope::Signal) } else { Ok(ruleset) }).is_ok()
    };
    match [ABI::V9, ABI::V6, ABI::V1].into_iter().find(has) {
        Some(ABI::V9) => "Landlock",
        Some(ABI::V6) => "Landlock (too old to close sockets that lie in the project)",
        Some(_) => "Landlock (too old to close sockets that lie in the project; `kill 0` is refused inside)",
        None => "no Landlock (sockets that lie in the project stay open; `kill 0` is refused inside)",
    }
    .to_owned()
}
