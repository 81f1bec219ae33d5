use super::prelude::*;
use crate::programs::launchers;

const RUNS: &[Row] = &[always(Launches(0))];
const RUNS_AFTER_ONE: &[Row] = &[always(Launches(1))];

/// `TOOL run COMMAND`, for tools that set up an environment first.
pub const RUN: Program = wrapper(
    "run",
    "--with= --extra= --group= --package|--from= -p|--python= --project= --directory= --env-file= -n|--name= \
     --prefix= -e|--environment= --cwd= -w|--workspace= --filter= -c|--call|--command=!",
    RUNS,
);

const SEPARATED: Program = wrapper("exec", "-c|--command=!", &[always(Follows(launchers::after_separator))]);

#[rustfmt::skip]
pub const PROGRAMS: &[Program] = &[
    wrapper("sudo doas pkexec run0", "-u|--user= -g|--group= -p|--prompt= -D|--chdir= -C= -r= -t= -T= -U= -R= -h=?", &[
        on("-l|-v|-k|-K $", Reports),
        always(Follows(launchers::privileged_shell)),
    ]).privileged(),
    program("su runuser", "-c|--command= -s|--shell= -u|--user= -g=", &[always(Follows(launchers::privileged_shell))]).privileged(),
    wrapper("env", "-u|--unset= -C|--chdir= -S|--split-string= -P= -a|--argv0=", &[always(Follows(launchers::env))]).abbreviating(),
    program("printenv", "", &[always(Follows(launchers::printenv)).examples("printenv STRIPE_SECRET_KEY", "printenv PATH")]),
    wrapper("nohup setsid unbuffer chronic busybox toybox catchsegv valgrind torsocks proxychains fakeroot cross-env \
             eatmydata dbus-run-session arch", "", RUNS),
    wrapper("nice ionice", "-n|--adjustment= -c|--class=", RUNS),
    wrapper("stdbuf", "-i= -o= -e=", RUNS),
    wrapper("time", "-f|--format= -o|--output=>", RUNS),
    wrapper("caffeinate", "-t= -w=", RUNS),
    wrapper("strace ltrace", "-e= -o=> -p= -s= -u= -E= -P=", RUNS),
    wrapper("xvfb-run", "-s|--server-args= -n= -e= -f=", RUNS),
    wrapper("sshpass", "-p= -f= -d= -P=", RUNS),
    wrapper("systemd-run", "-u|--unit= -p|--property= --uid= --gid= -E|--setenv= --working-directory= --slice=", &[
        risk("--on-calendar|--on-boot|--on-unit-active", Schedule, "systemd-run --on-calendar=daily ./sync.sh", "systemd-run --user --wait make"),
        always(Launches(0)),
    ]).privileged(),
    wrapper("unshare nsenter", "-t|--target= -S= -G= -w|--wd=?", RUNS).privileged(),
    wrapper("timeout gtimeout", "-k|--kill-after= -s|--signal=", RUNS_AFTER_ONE),
    wrapper("taskset chrt faketime gosu su-exec chroot", "", RUNS_AFTER_ONE),
    wrapper("flock", "-w|--timeout= -E=", &[always(Follows(launchers::flock))]),
    wrapper("watch", "-n|--interval= -d|--differences=? -x|--exec", &[on("--exec", Launches(0)), always(LaunchesShell)]),
    wrapper("script", "-c|--command=! -t=?", RUNS_AFTER_ONE),
    program("hyperfine concurrently", "-p|--prepare=! -s|--setup=! -c|--cleanup=! -w= -r= -n= -L==", &[always(Partly(launchers::each_line))]),
    program("tmux", "-t= -s= -n= -c= -L= -S= -x= -y= -F= -e=", &[
        risk("kill-server", BroadKill, "tmux kill-server", "tmux kill-session -t build"),
        on("new|new-session|new-window|neww|split-window|splitw|run-shell|respawn-pane", LaunchesShell),
        on("send-keys|send", Partly(launchers::keystrokes)),
        on("ls|list-*|capture-pane|has-session", Reports),
    ]),
    wrapper("xargs gxargs", "-a|--arg-file= -d|--delimiter= -E= -e|--eof=? -I= -J= -i|--replace=? -L|--max-lines= -l=? \
             -n|--max-args= -P|--max-procs= -s|--max-chars= -R= -S= --process-slot-var= -0|--null", &[
        always(Follows(launchers::xargs)).examples("cat list.txt | xargs rm", "find . -name '*.pyc' | xargs rm"),
    ]).abbreviating(),
    wrapper("parallel", "-j|--jobs= -a|--arg-file= -n= -N= -S|--sshlogin= --delay= --timeout= --joblog=> --colsep= \
             --halt= --results= --retries=", &[always(Follows(launchers::parallel))]),
    wrapper("npx bunx pnpx uvx", RUN.grammar.spec, RUNS),
    wrapper("dotenv dotenvx", "-e= -f= -c=? -v=", &[on("run", Subcommand(&SEPARATED)), always(Launches(0))]),
    wrapper("mise asdf rbenv pyenv nvm fnm volta", "", &[on("exec|x", Subcommand(&SEPARATED)), LOOKS]),
    wrapper("direnv", "", &[on("exec", Launches(1)), on("hook|export|status", Reports)]),
    wrapper("nix-shell", "--run|--command=! -p=", &[always(Changes)]),
    wrapper("nix devbox", "", &[on("develop|shell|run", Subcommand(&SEPARATED))]),
];
