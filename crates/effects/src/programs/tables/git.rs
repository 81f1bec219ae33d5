use super::prelude::*;
use crate::effect::Discarded;
use crate::programs::{files, git, launchers};

const fn subcommand(spec: &'static str, rows: &'static [Row]) -> Program {
    program("git", spec, rows).abbreviating()
}

#[rustfmt::skip]
const COMMANDS: Program = wrapper("git", "", &[
    on("status|ls-files|ls-tree|rev-list|describe|shortlog|show-ref|for-each-ref|merge-base|name-rev|check-ignore|\
        check-attr|count-objects|version|help|var|fsck|cherry|range-diff|whatchanged|diff-tree|diff-index|diff-files|\
        show-branch|verify-commit|verify-tag", Reports),
    on("rev-parse", Subcommand(&subcommand("", &[on("--show-toplevel", Follows(git::top_level)), always(Reports)]))),
    on("log", Subcommand(&subcommand("-p|-u|--patch -S= -G= -L= --output=>", &[on("--patch", Follows(git::show)), always(Reports)]))),
    on("show|diff|blame|cat-file|grep", Subcommand(&subcommand("--output=> -e=", &[
        always(Follows(git::show)).examples("git show HEAD~2:.env", "git diff --stat -- .env"),
    ]))),
    on("add|stage", Subcommand(&subcommand("-n|--dry-run", &[always(Partly(git::add)).examples("git add -f .env", "git add -A")]))),
    on("commit|merge|tag|revert|cherry-pick|mv|init|am|notes|archive|bundle|format-patch|maintenance|lfs|sparse-checkout|\
        symbolic-ref|update-index|hash-object|write-tree|commit-tree|repack|rerere|mergetool|difftool|subtree", Changes),
    on("reset", Subcommand(&subcommand("--hard --soft --mixed --keep --merge -h|--help", &[
        on("--hard", Discards(Discarded::Changes)).examples("git reset --hard origin/main", "git reset --soft HEAD~1"),
    ]))),
    on("checkout", Subcommand(&subcommand("-f|--force -b= -B= --orphan= -d|--detach -t --track=? -U|--unified= --conflict= \
        --ours --theirs --pathspec-from-file= -h|--help", &[
        always(Partly(git::checkout)).examples("git checkout file.txt\ngit checkout main -- .", "git checkout -b topic\ngit checkout -- README.md"),
    ]))),
    on("switch", Subcommand(&subcommand("-f|--force|--discard-changes -c|--create= -C|--force-create= -h|--help", &[
        on("--force", Discards(Discarded::Changes)).examples("git switch -f topic", "git switch -C topic"),
    ]))),
    on("restore", Subcommand(&subcommand("-S|--staged -W|--worktree -s|--source= --pathspec-from-file= --ours --theirs \
        -h|--help|--version", &[always(Partly(git::restore)).examples("git restore -SW file.txt", "git restore --staged .")]))),
    on("checkout-index|read-tree", Subcommand(&subcommand("-f|--force --reset -u", &[
        on("--force|--reset", Discards(Discarded::Changes)).examples("git read-tree --reset -u HEAD", "git read-tree HEAD"),
    ]))),
    on("rm", Subcommand(&subcommand("-f|--force --cached -n|--dry-run", &[
        on("--force !--cached", Partly(git::discard_operands)).examples("git rm -f file.txt", "git rm -f --cached file.txt"),
    ]))),
    on("clean", Subcommand(&subcommand("-n|--dry-run -f|--force -e|--exclude= -h|--help", &[
        always(Partly(git::clean)).examples("git clean -fd\ngit clean -fX", "git clean -nd\ngit clean -fd src"),
    ]))),
    on("stash", Subcommand(&subcommand("-m|--message=", &[
        on("drop|clear", Discards(Discarded::Stash)).examples("git stash clear", "git stash push -m drop"),
        on("list|show", Reports),
    ]))),
    on("branch", Subcommand(&subcommand("-d|--delete -f|--force -D -r|--remotes --format= --contains= --sort=", &[
        on("-r", Changes),
        on("-D", Partly(git::delete_branches)).examples("git branch -D spike", "git branch -d spike"),
        on("--delete --force", Partly(git::delete_branches)),
        on("$", Reports),
    ]))),
    on("push", Subcommand(&subcommand("-f|--force --force-with-lease=? --force-if-includes --mirror -d|--delete --prune \
        -n|--dry-run -o|--push-option= --repo= --receive-pack=! --follow-tags -h|--help", &[
        always(Partly(git::push)).examples("git push -uf origin topic\ngit push origin :topic", "git push --force-with-lease\ngit push -nf"),
    ]))),
    on("fetch|pull|ls-remote", Subcommand(&subcommand("--depth= --upload-pack=! -X= -s= -j=", &[always(Partly(git::fetch))]))),
    on("clone", Subcommand(&subcommand("--depth= -b|--branch= -o|--origin= -c|--config= --filter= -u|--upload-pack=! \
        --reference= -j=", &[always(Partly(git::clone))]))),
    on("remote", Subcommand(&subcommand("", &[on("show|get-url", Reports), on("$", Reports)]))),
    on("worktree", Subcommand(&subcommand("-f|--force", &[
        on("remove --force", Partly(git::remove_worktree)).examples("git worktree remove -f ../wip", "git worktree remove ../wip"),
        on("list", Reports),
    ]))),
    on("reflog", Subcommand(&subcommand("-n|--dry-run", &[
        on("expire|delete|drop", Discards(Discarded::History)).examples("git reflog expire --expire=now --all", "git reflog show"),
        always(Reports),
    ]))),
    on("gc", Subcommand(&subcommand("--prune=?", &[
        on("--prune=now|all|0*", Discards(Discarded::History)).examples("git gc --prune=now", "git gc --aggressive"),
    ]))),
    on("prune|filter-branch|filter-repo", Subcommand(&subcommand("-n|--dry-run|--analyze", &[
        always(Discards(Discarded::History)).examples("git filter-repo --path big.bin --invert-paths", "git filter-repo --analyze"),
    ]))),
    on("update-ref", Subcommand(&subcommand("-m=", &[
        on("-d", Discards(Discarded::History)).examples("git update-ref -d refs/heads/main", "git update-ref refs/notes/x HEAD"),
    ]))),
    on("rebase", Subcommand(&subcommand("-x|--exec=! --onto=", &[]))),
    on("bisect", Subcommand(&wrapper("git", "", &[on("run", Launches(0))]))),
    on("submodule", Subcommand(&wrapper("git", "", &[
        on("foreach", Subcommand(&wrapper("git", "", &[always(LaunchesShell)]))),
        on("deinit", Subcommand(&subcommand("-f|--force", &[on("--force", Partly(git::discard_operands))]))),
    ]))),
    on("apply", Subcommand(&subcommand("-p= --directory=", &[on("--check|--stat", Reports), always(Partly(files::patch))]))),
    on("config", Subcommand(&subcommand("-f|--file= --type=", &[
        on("-l|--list|--get|--get-all|--get-regexp", Reports),
        always(Partly(git::config)).examples("git config core.hooksPath /dev/null", "git config user.name Dev"),
    ]))),
    on("credential*", Subcommand(&subcommand("", &[secret("fill|get", "git credential fill", "git credential-cache exit")]))),
    on("$", Reports),
    always(Partly(git::alias)).examples("git -c alias.undo='reset --hard' undo", "git -c alias.st=status st"),
]);

#[rustfmt::skip]
pub const PROGRAMS: &[Program] = &[
    wrapper("git", "-C= -c= --git-dir= --work-tree= --namespace= --config-env= --exec-path=?", &[always(Subcommand(&COMMANDS))])
        .prepared_by(git::prepare),
    program("git-filter-repo bfg", "", &[
        on("!--analyze", Discards(Discarded::History)).examples("bfg --delete-files big.bin", "git-filter-repo --analyze"),
    ]),
    program("hg sl", "-R=", &[
        on("purge|clean !--print", Discards(Discarded::Untracked)),
        on("revert|strip", Discards(Discarded::Changes)).examples("hg revert --all", "hg status"),
        on("update|up -C|--clean", Discards(Discarded::Changes)),
        LOOKS,
    ]),
    program("svn", "", &[on("revert", Discards(Discarded::Changes)).examples("svn revert -R .", "svn update"), LOOKS]),
    program("dvc", "", &[risk("destroy|gc", DeleteSnapshot, "dvc gc --workspace --cloud", "dvc pull")]).dry_run("--dry"),
    program("jj", "", &[on("util exec", Follows(launchers::after_separator)), LOOKS]),
];
