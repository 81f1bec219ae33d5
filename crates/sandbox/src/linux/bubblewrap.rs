//! bubblewrap's command line, and what this machine can do.

use std::ffi::OsString;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::layout::Mount;
use crate::{Plan, SandboxError};

const ISOLATION: [&str; 5] = ["--unshare-all", "--unshare-user", "--die-with-parent", "--cap-drop", "ALL"];

/// Where a system has its own copy. One that is only on `PATH` comes after.
const USUAL_FOLDERS: [&str; 3] = ["/usr/bin", "/usr/local/bin", "/bin"];

const MISSING: &str =
    "the sandbox needs bubblewrap; install it, as with `sudo apt install bubblewrap` or `sudo dnf install bubblewrap`";

const BLOCKED: &str = "Unprivileged user namespaces seem to be blocked. On Ubuntu, enable AppArmor's `bwrap-userns-restrict` \
    profile; elsewhere check `sysctl user.max_user_namespaces kernel.unprivileged_userns_clone`; a container must be \
    allowed to make namespaces and to mount /proc";

/// What this machine's sandbox can do, in words.
pub fn support() -> Result<String, SandboxError> {
    let program = program(|_| true)?;
    probe(&program, &[]).map_err(|said| SandboxError::Unavailable(format!("{said}\n{BLOCKED}")))?;
    let caches =
        if has_overlays(&program) { "sees your build caches" } else { "keeps build caches of its own (no overlays)" };
    Ok(format!("bubblewrap, seccomp and {}; it {caches}", super::restrict::landlock_version()))
}

/// An earlier command may have left a `bwrap` of its own in a folder that it could write to.
pub fn trusted_program(plan: &Plan) -> Result<PathBuf, SandboxError> {
    program(|path| !plan.layout.is_writable(path))
}

pub fn options(program: &Path, plan: &Plan) -> Vec<OsString> {
    let overlays = plan.layout.0.values().any(|mount| *mount == Mount::Overlay)
        && remembers_overlays(program, &plan.places.caches);
    let mut words = Vec::from(ISOLATION.map(OsString::from));
    let mut add =
        |parts: &[&dyn AsRef<std::ffi::OsStr>]| words.extend(parts.iter().map(|part| part.as_ref().to_owned()));
    let (size, mut closed) = (super::usage::memory_limit(&plan.limits).to_string(), Vec::new());
    // bubblewrap reads the whole table of mounts again for each one that it binds. So the nine of `/dev` and `/proc`
    // follow only what they must cover, and the many of `/sys` come last.
    let is_covered = |path: &Path| path == "/" || path.starts_with("/dev") || path.starts_with("/proc");
    let mut mounts = Vec::from_iter(&plan.layout.0);
    mounts.sort_by_cached_key(|(path, _)| (!is_covered(path), path.starts_with("/sys")));
    let covered = mounts.partition_point(|(path, _)| is_covered(path));
    for (index, (path, mount)) in mounts.into_iter().enumerate() {
        if index == covered {
            add(&[&"--dev", &"/dev", &"--proc", &"/proc"]);
        }
        match mount {
            Mount::Read => add(&[&"--ro-bind", path, path]),
            Mount::Write => add(&[&"--bind", path, path]),
            Mount::From(source) => add(&[&"--bind", source, path]),
            Mount::Overlay if overlays => add(&[&"--overlay-src", path, &"--tmp-overlay", path]),
            Mount::Overlay => {}
            Mount::Scratch if plan.limits.memory.is_some() => add(&[&"--size", &size, &"--tmpfs", path]),
            Mount::Scratch | Mount::Home => add(&[&"--tmpfs", path]),
            // Devices do not work in such a mount, so reading is refused and not just empty.
            Mount::Hidden { is_folder: false } => add(&[&"--ro-bind", &"/dev/null", path]),
            Mount::Hidden { is_folder: true } => {
                add(&[&"--tmpfs", path]);
                // Elsewhere Landlock refuses the writes, which would be lost unnoticed.
                closed.extend(path.parent().filter(|above| plan.layout.is_writable(above)).map(|_| path));
            }
            Mount::Link(target) => add(&[&"--symlink", target, path]),
        }
    }
    closed.into_iter().for_each(|path| add(&[&"--remount-ro", path]));
    if !plan.layout.is_writable(Path::new("/")) {
        add(&[&"--remount-ro", &"/"]);
    }
    words
}

/// Why bubblewrap gave up, which it has already said in its own words.
pub fn failure() -> SandboxError {
    match program(|_| true).map(|program| probe(&program, &[])) {
        Ok(Err(_)) => SandboxError::Unavailable(format!("nothing was run. {BLOCKED}")),
        _ => SandboxError::Unavailable("the sandbox could not be set up, so nothing was run".to_owned()),
    }
}

fn program(is_trusted: impl Fn(&Path) -> bool) -> Result<PathBuf, SandboxError> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let folders = USUAL_FOLDERS.map(PathBuf::from).into_iter().chain(std::env::split_paths(&path));
    let mut found =
        folders.filter_map(|folder| Some((folder.join("bwrap").canonicalize().ok()?, folder.canonicalize().ok()?)));
    let found = found.find(|(program, folder)| program.is_file() && is_trusted(program) && is_trusted(folder));
    found.map(|(program, _)| program).ok_or_else(|| SandboxError::Unavailable(MISSING.to_owned()))
}

fn probe(program: &Path, more: &[&str]) -> Result<(), String> {
    let mut probe = Command::new(program);
    probe.args(ISOLATION).args(["--ro-bind", "/", "/", "--proc", "/proc"]).args(more).args(["/bin/sh", "-c", ":"]);
    let output = probe.output().map_err(|error| error.to_string())?;
    output.status.success().then_some(()).ok_or_else(|| String::from_utf8_lossy(&output.stderr).trim().to_owned())
}

fn has_overlays(program: &Path) -> bool {
    probe(program, &["--overlay-src", "/usr/share", "--tmp-overlay", "/usr/share"]).is_ok()
}

/// Finding out takes as long as a whole start, so it is done once for each bubblewrap and kernel.
fn remembers_overlays(program: &Path, folder: &Path) -> bool {
    let kernel = rustix::system::uname().release().to_string_lossy().into_owned();
    let (file, stamp) =
        (folder.join("overlays"), format!("{kernel} {}", fs::metadata(program).map_or(0, |file| file.ctime())));
    let known = fs::read_to_string(&file).ok().and_then(|text| text.strip_prefix(&stamp)?.trim().parse().ok());
    known.unwrap_or_else(|| {
        let has = has_overlays(program);
        // If it cannot be kept, it is found out again.
        let _ = fs::write(file, format!("{stamp} {has}"));
        has
    })
}
