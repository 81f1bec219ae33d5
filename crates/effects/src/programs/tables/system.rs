use super::prelude::*;
use crate::programs::processes;

#[rustfmt::skip]
pub const PROGRAMS: &[Program] = &[
    program("kill", "", &[
        always(Partly(processes::kill)).examples("kill -9 -1\nps ax | grep python | awk '{print $1}' | xargs kill", "kill -1 4711\nkill $(lsof -ti :3000)"),
    ]),
    program("pkill killall", "", &[
        always(Partly(processes::kill_by_name)).examples("pkill -KILL -f python\npkill -u dev", "pkill -f 'vite --port 5173'"),
    ]),
    program("pgrep pidof", "", &[always(Follows(processes::find_by_name))]),
    program("ps", "-p|--pid= -o=", &[always(Follows(processes::list))]),
    program("killall5", "", &[risk("", BroadKill, "killall5 -9", "killall5 --help")]),
    program("pm2", "", &[risk("kill", BroadKill, "pm2 kill", "pm2 restart api"), risk("delete|stop all", BroadKill, "pm2 delete all", "pm2 delete api"), LOOKS]),
    program("shutdown reboot halt poweroff", "", &[risk("!-c", PowerOff, "shutdown -h now", "shutdown -c")]).privileged(),
    program("init telinit", "", &[risk("0|1|6", PowerOff, "init 0", "init --help")]).privileged(),
    program("systemctl", "-t|--type= -p|--property= -H= -M=", &[
        risk("reboot|poweroff|halt|kexec|rescue|emergency|suspend|hibernate|isolate", PowerOff, "systemctl reboot", "systemctl list-units"),
        risk("stop|kill|disable|mask !--user", StopService, "sudo systemctl stop postgresql", "systemctl --user stop my-app"),
        risk("enable|link|edit", Schedule, "systemctl --user enable sync.timer", "systemctl restart nginx"),
        on("is-*|cat", Reports),
        LOOKS,
    ]).privileged(),
    program("service rc-service", "", &[risk("* stop", StopService, "service mysql stop", "service mysql status"), LOOKS]).privileged(),
    program("launchctl", "", &[
        risk("load|bootstrap|enable|submit", Schedule, "launchctl load a.plist", "launchctl list"),
        risk("unload|bootout|disable|remove", StopService, "launchctl bootout system/a", "launchctl print system"),
    ]).privileged(),
    program("crontab", "-u=", &[on("-l", Reports), risk("", Schedule, "crontab jobs.txt", "crontab -l")]),
    program("at batch", "", &[risk("!-l !-c", Schedule, "echo ./sync.sh | at midnight", "at -l")]),
    program("useradd userdel usermod adduser deluser groupdel passwd chpasswd chsh visudo gpasswd setenforce insmod rmmod \
             swapoff grub-install update-grub", "", &[risk("!-S", ChangeSystem, "sudo userdel -r dev", "passwd -S")]).privileged(),
    program("iptables ip6tables", "-t=", &[risk("-F|--flush|-X|-P|--policy", ChangeSystem, "iptables -F", "iptables -L -n")]).privileged(),
    program("ufw nft csrutil", "", &[risk("disable|reset|flush", ChangeSystem, "ufw disable", "ufw status")]).privileged(),
    program("spctl", "", &[risk("--master-disable|--global-disable", ChangeSystem, "spctl --master-disable", "spctl --status")]),
    program("sysctl", "", &[risk("-w|--write", ChangeSystem, "sysctl -w kernel.randomize_va_space=0", "sysctl vm.swappiness"), always(Reports)]),
    program("journalctl", "", &[risk("--vacuum-time|--vacuum-size|--vacuum-files", ChangeSystem, "journalctl --vacuum-time=1s", "journalctl -u api"), always(Reports)]),
    program("apt apt-get dnf yum zypper apk pacman brew snap dpkg", "", &[on("--prefix|shellenv", Reports), LOOKS]).privileged(),
    program("mount umount ip", "", &[LOOKS]).privileged(),
    program("whoami id groups uname uptime nproc free top htop vmstat iostat lsof lsblk blkid lscpu lspci lsusb dmesg w who \
             last locale getconf getent tty sw_vers lsb_release apt-cache", "", &[always(Reports)]),
];
