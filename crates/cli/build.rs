//! Links the program statically where the C library allows it.
//!
//! A hook is started for every tool call, and loading shared libraries and relocating a position-independent binary
//! take longer than all of its own work. Doing this here and not through `RUSTFLAGS` makes it hold for any
//! `cargo install`, and for this binary alone. `CALLGATE_DYNAMIC=1` turns it off.

use std::path::Path;
use std::process::Command;
use std::{env, fs, io};

/// The shared libraries that rustc asks for, and the archives that take their place.
const STAND_INS: [(&str, &str); 3] = [
    ("libc.so", "GROUP(-l:libc.a -lgcc_eh -lgcc)"),
    ("libm.so", "INPUT(-l:libm.a)"),
    ("libgcc_s.so", "INPUT(-lgcc_eh -lgcc)"),
];

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rerun-if-env-changed=CALLGATE_DYNAMIC");
    println!("cargo::rustc-check-cfg=cfg(static_glibc)");
    let variable = |name: &str| env::var(name).unwrap_or_default();
    let is_native_glibc = variable("TARGET") == variable("HOST") && variable("TARGET").ends_with("-linux-gnu");
    let folder = variable("OUT_DIR");
    if !is_native_glibc || !variable("CALLGATE_DYNAMIC").is_empty() || !links_statically(Path::new(&folder))? {
        return Ok(());
    }
    for (name, script) in STAND_INS {
        fs::write(Path::new(&folder).join(name), script)?;
    }
    for argument in [&format!("-L{folder}"), "-static", "-no-pie"] {
        println!("cargo::rustc-link-arg-bins={argument}");
    }
    println!("cargo::rustc-cfg=static_glibc");
    Ok(())
}

/// Whether the static C library is installed, and is 2.34 or later, from which on it holds threads and DNS itself.
fn links_statically(folder: &Path) -> io::Result<bool> {
    let source = folder.join("probe.c");
    fs::write(&source, "#include <features.h>\nint main(void) { _Static_assert(__GLIBC_PREREQ(2, 34), \"\"); }\n")?;
    let built = Command::new("cc").arg(source).args(["-static", "-lm", "-o"]).arg(folder.join("probe")).output();
    Ok(built.is_ok_and(|built| built.status.success()))
}
