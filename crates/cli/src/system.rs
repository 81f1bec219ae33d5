//! The only calls into the C library.

#![expect(unsafe_code, reason = "signals, and the set-up of the allocator and the resolver, have no safe interface")]

use std::sync::OnceLock;

/// What the process prints to standard output and standard error if it is cut short.
static LAST_WORDS: OnceLock<(String, &'static str)> = OnceLock::new();

/// Has the process print these and exit with status 2 after `seconds`, or when it aborts, as it does on a stack
/// overflow or when memory runs out. A timer costs far less than a watchdog thread.
pub fn set_deadline(seconds: u32, stdout: String, stderr: &'static str) {
    extern "C" fn cut_short(_signal: libc::c_int) {
        for (descriptor, text) in
            LAST_WORDS.get().into_iter().flat_map(|(stdout, stderr)| [(1, stdout.as_str()), (2, stderr)])
        {
            // SAFETY: `write` is async-signal-safe, and the text is initialised and never freed.
            unsafe { libc::write(descriptor, text.as_ptr().cast(), text.len()) };
        }
        // SAFETY: `_exit` is async-signal-safe.
        unsafe { libc::_exit(2) }
    }
    LAST_WORDS.get_or_init(|| (stdout, stderr));
    // SAFETY: the handler makes only async-signal-safe calls.
    unsafe {
        libc::signal(libc::SIGALRM, cut_short as *const () as libc::sighandler_t);
        libc::signal(libc::SIGABRT, cut_short as *const () as libc::sighandler_t);
        libc::alarm(seconds);
    }
}

/// Ends the process as a child of it was ended, so that whoever waits for it sees the same.
pub fn end_by(signal: i32) -> std::process::ExitCode {
    let no_core = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: these take plain values, and restoring a signal's default runs no code of ours.
    unsafe {
        libc::setrlimit(libc::RLIMIT_CORE, &raw const no_core);
        libc::signal(signal, libc::SIG_DFL);
        libc::raise(signal);
    }
    (128 + signal as u8).into()
}

/// Has glibc keep a few freed megabytes. Handing them back after each message and faulting them in again for the next
/// costs a sixth of the time that a large one takes.
pub fn keep_freed_memory() {
    // SAFETY: these take plain values.
    #[cfg(target_env = "gnu")]
    unsafe {
        libc::mallopt(libc::M_TRIM_THRESHOLD, 4 << 20);
        libc::mallopt(libc::M_MMAP_THRESHOLD, 2 << 20);
    }
}

/// Turns glibc's fast bins off. A decision frees hundreds of small blocks, and every larger request would sweep them up.
pub fn skip_fast_bins() {
    // SAFETY: this takes plain values.
    #[cfg(target_env = "gnu")]
    unsafe {
        libc::mallopt(libc::M_MXFAST, 0);
    }
}

/// Has Linux read the program from disk in large pieces. They stay so in its cache, and each later start maps them faster.
pub fn load_in_large_pieces() {
    #[cfg(static_glibc)]
    {
        unsafe extern "C" {
            static __executable_start: u8;
            static etext: u8;
        }
        let (start, end) = (&raw const __executable_start, &raw const etext);
        // SAFETY: this is advice about the program's own pages, and changes none of them.
        unsafe { libc::madvise(start.cast_mut().cast(), end.addr() - start.addr(), libc::MADV_HUGEPAGE) };
    }
}

/// Keeps a static binary from loading the system's name service modules, which would crash it once the system's C
/// library is no longer the one that it was built with. That takes effect at the first look-up.
pub fn use_built_in_resolver() {
    #[cfg(static_glibc)]
    {
        unsafe extern "C" {
            fn __nss_configure_lookup(database: *const libc::c_char, services: *const libc::c_char) -> libc::c_int;
        }
        // SAFETY: both arguments are static C strings.
        unsafe { __nss_configure_lookup(c"hosts".as_ptr(), c"files dns".as_ptr()) };
    }
}
