use super::prelude::*;
use crate::effect::Change;
use crate::programs::{archives, files, find};

const SEVEN_ZIP_ADD: Row = on("a|u", Follows(archives::zip));

#[rustfmt::skip]
pub const PROGRAMS: &[Program] = &[
    program("rm unlink srm rimraf del-cli", "-r|-R|--recursive -f|--force", &[
        always(Follows(files::rm)).examples("rm -r ~/notes\nrm -r .git\nrm -rf \"$OUT\"/\ncd gone; rm -rf *", "rm -rf build\nrm notes.txt\ncd gone && rm -rf *.o"),
    ]).abbreviating().dry_run(""),
    program("shred wipe", "-n|--iterations= -s|--size=", &[always(Follows(files::shred))]),
    program("mkdir mkfifo", "-m|--mode=", &[always(Follows(files::mkdir))]),
    program("mktemp", "-d|--directory -p= --tmpdir=? --suffix=", &[always(Follows(files::mktemp))]),
    program("touch", "-d= -r= -t=", &[always(Writes(Change::Create))]),
    program("truncate", "-s|--size= -r|--reference=", &[always(Follows(files::truncate)).examples("truncate -s0 ~/Documents/tax.pdf", "truncate -s0 dev.log")]),
    program("nano vi vim nvim emacs ed ex dos2unix unix2dos", "-c= -u=", &[always(Writes(Change::Edit))]),
    program("cp mv ln ditto", "-t|--target-directory= -T|--no-target-directory -n|--no-clobber -s|--symbolic -S|--suffix=", &[
        always(Follows(files::transfer)).examples("cp .env.example .env\nmv ~/.ssh /tmp/keys\nmv ~/Documents /tmp/d && rm -r /tmp/d", "cp -n .env.example .env\nmv ~/Downloads/a.pdf docs/"),
    ]).abbreviating(),
    program("install", "-t|--target-directory= -m|--mode= -o|--owner= -g|--group= -d|--directory", &[
        on("--directory", Follows(files::mkdir)),
        always(Follows(files::transfer)),
    ]),
    program("chmod chown chgrp chattr setfacl", "-R|--recursive --reference=", &[
        always(Follows(files::permissions)).examples("chown -R dev /usr", "chmod -R u+w build"),
    ]).abbreviating().privileged(),
    program("rmdir trash trash-put sync", "", &[always(Changes)]),
    program("ls exa eza", "-I= -w=", &[always(Follows(files::ls))]),
    program("stat file du df tree lsattr getfacl namei dir", "-c|--format= -f=? -I= -L= -P= -d=?", &[always(Lists)]),
    wrapper("find gfind", "", &[
        always(Follows(find::find)).examples("find ~ -name '*.jpg' -delete\nfind . -type f -delete", "find . -name '*.o' -delete\nfind . -type d -empty -delete"),
    ]).single_dash(),
    program("fd fdfind", "-e|--extension= -t|--type= -d|--max-depth= -E|--exclude= -g|--glob -S= -j=", &[
        always(Follows(find::fd)).examples("fd . ~/Documents -x rm", "fd -e pyc -X rm"),
    ]),
    program("patch apply_patch applypatch", "-i|--input= -p= -d= -o=>", &[always(Follows(files::patch))]),

    program("tar gtar bsdtar", "-f|--file= -C|--directory= -c|--create -x|--extract -r|--append -u|--update -O|--to-stdout \
             -T|--files-from= -X= --exclude= -I|--use-compress-program=! --to-command=! -F|--info-script=! --rsh-command=! \
             --remove-files --strip-components= --transform= -b=", &[
        always(Follows(archives::tar)).examples("tar czf keys.tgz ~/.ssh\ntar xf a.tar -C /etc", "tar czf /tmp/src.tgz src"),
    ]).abbreviating(),
    program("zip", "-P= -x -@", &[always(Follows(archives::zip))]),
    program("7z 7za 7zz 7zr", "", &[SEVEN_ZIP_ADD, on("l|t", Lists)]),
    program("unzip", "-d= -P=", &[on("-l|-t|-v|-Z", Lists), on("-p|-c", Prints(0)), always(Follows(archives::unzip))]),
    program("gzip gunzip pigz bzip2 bunzip2 xz unxz zstd unzstd lz4", "-c|--stdout -d|--decompress -S=", &[
        on("-l|-t|--list|--test", Lists),
        always(Follows(archives::compress)),
    ]),

    program("dd", "", &[always(Follows(files::dd)).examples("dd if=os.img of=/dev/mmcblk0", "dd if=/dev/sda of=disk.img")]),
    program("mkfs mke2fs mkswap mkdosfs mkntfs newfs blkdiscard", "-L= -t= -b= -U= -O= -E= -i= -m= -N=", &[
        always(Follows(files::format)).examples("mkfs.btrfs /dev/vdb", "mkfs.vfat boot.img"),
    ]).privileged(),
    program("wipefs", "-o= -t=", &[on("-a|--all|-o !-n", Follows(files::format)).examples("wipefs -a /dev/sdb", "wipefs /dev/sdb"), always(Reports)]).privileged(),
    program("fdisk sfdisk gdisk sgdisk cfdisk parted", "", &[
        on("-l|--list|-d|--dump|-p|--print", Reports),
        on(".. print $", Reports),
        always(Follows(files::format)).examples("sgdisk --zap-all /dev/nvme0n1", "fdisk -l /dev/sda"),
    ]).privileged(),
    program("lvremove vgremove pvremove pvcreate lvreduce", "", &[risk("!-t|--test", WipeDisk, "lvremove -y vg0/home", "lvremove --test vg0/home")]).privileged(),
    program("lvm", "", &[risk("lvremove|vgremove|pvremove", WipeDisk, "lvm vgremove vg0", "lvm vgs")]).privileged(),
    program("cryptsetup", "", &[risk("luksformat|lukserase|erase", WipeDisk, "cryptsetup luksFormat /dev/sdb1", "cryptsetup status home")]).privileged(),
    program("mdadm", "", &[risk("--zero-superblock|--create", WipeDisk, "mdadm --zero-superblock /dev/sdb", "mdadm --detail /dev/md0")]).privileged(),
    program("nvme", "", &[risk("format|sanitize|delete-ns", WipeDisk, "nvme format /dev/nvme0n1", "nvme list")]).privileged(),
    program("diskutil", "", &[
        risk(".. erase*|zerodisk|randomdisk|secureerase|partitiondisk|reformat|deletevolume|deletecontainer", WipeDisk, "diskutil eraseDisk APFS New disk2", "diskutil list"),
    ]).privileged(),
    program("zfs zpool", "", &[risk("destroy|rollback|labelclear", DeleteSnapshot, "zfs destroy -r tank/data", "zfs destroy -n tank/data"), LOOKS]).dry_run("-n").privileged(),
    program("btrfs", "", &[risk("sub* del*", DeleteSnapshot, "btrfs subvolume delete /data/snap", "btrfs subvolume list /data")]).privileged(),
    program("tmutil", "", &[risk("delete*|disable", DeleteSnapshot, "tmutil deletelocalsnapshots /", "tmutil listbackups")]),
    program("restic borg kopia velero", "-r|--repo=", &[
        risk(".. forget|prune|delete", DeleteSnapshot, "restic forget --keep-last 1 --prune", "restic snapshots"),
    ]).dry_run("--dry-run|-n"),
];
