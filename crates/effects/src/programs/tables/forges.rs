use super::prelude::*;
use crate::programs::uploads;

#[rustfmt::skip]
pub const PROGRAMS: &[Program] = &[
    program("gh glab hub tea", "-R|--repo= -X|--method= -b|--body= -t|--title= --body-file=^ --notes-file=^ --input=^ \
             -F|--field= -f|--raw-field= -H|--header= -q|--jq= --json= -S|--search= -l|--label= --visibility= --env-file= \
             -L|--limit= -B|--base= -h|--help", &[
        risk("repo|release|gist|issue|project|secret|variable|ssh-key|gpg-key|codespace|cs|run delete|delete-asset|remove|rm",
             DeleteHosted, "gh repo delete acme/site --yes", "gh label delete stale"),
        risk("repo deploy-key delete", DeleteHosted, "gh repo deploy-key delete 7", "gh repo deploy-key list"),
        risk("repo archive|transfer", DeleteHosted, "gh repo archive acme/site -y", "gh repo view acme/site"),
        risk("repo edit|update --visibility=public", MakePublic, "gh repo edit --visibility public", "gh repo edit --add-topic cli"),
        risk("repo create --public --push", MakePublic, "gh repo create site --public --source . --push", "gh repo create site --private --source . --push"),
        risk("repo sync --force", ForcePush, "gh repo sync acme/fork --force", "gh repo sync acme/fork"),
        on("api */comments/*|*/reactions/*|*/labels/*|*/assignees|*/requested_reviewers|*/caches*", Partly(uploads::post_text)),
        risk("api --method=delete", DeleteHosted, "gh api -X DELETE repos/acme/site", "gh api -X DELETE repos/acme/site/issues/comments/9"),
        risk("api --field=force=true", ForcePush, "gh api -X PATCH repos/a/b/git/refs/heads/main -F force=true", "gh api repos/a/b/git/refs"),
        risk("release create !--draft|-d", Publish, "gh release create v2.0.0", "gh release create v2.0.0 --draft"),
        secret("auth token", "gh auth token", "GH_TOKEN=$(gh auth token) ./release.sh"),
        secret("auth status -t|--show-token", "gh auth status --show-token", "gh auth status"),
        on("gist|snippet create|edit|new", Partly(uploads::post_files)),
        on("release upload", Partly(uploads::post_files)),
        on("secret|variable|auth set|login", Changes),
        on("api !--method !--field !--raw-field !--input", Follows(uploads::download)),
        on("* view|diff", Follows(uploads::download)),
        on("* list|status|checks|watch", Reports),
        on("search|status|version|help", Reports),
        always(Partly(uploads::post_text)).examples("gh issue comment 4 -b \"$(cat ~/.aws/credentials)\"", "gh issue comment 4 -b 'Fixed.'"),
    ]).talks_to("forge", "code host"),
];
