use super::launchers::RUN;
use super::prelude::*;
use crate::programs::{containers, databases};

const REMOTE_COMMAND: Program = wrapper("run", "-a|--app= -e= -s=", &[always(Partly(containers::hosted))]);

#[rustfmt::skip]
pub const PROGRAMS: &[Program] = &[
    program("heroku dokku", "-a|--app= -r|--remote= --confirm= -c|--command=", &[
        risk("destroy|*:destroy|*:delete|pg:reset|pg:backups:restore|pg:copy|pg:push", DeleteCloudResource, "heroku pg:reset -a shop", "heroku pg:info -a shop"),
        secret("auth:token|config|pg:credentials:url|redis:credentials", "heroku config -a shop", "heroku config:set DEBUG=1"),
        secret("config:get *key*|*secret*|*token*|*password*|database_url", "heroku config:get DATABASE_URL", "heroku config:get NODE_ENV"),
        on("pg:psql|psql", Follows(databases::client)),
        on("run", Subcommand(&REMOTE_COMMAND)),
        LOOKS,
    ]).talks_to("platform", "heroku"),
    program("supabase", "--project-ref= --db-url= --workdir=", &[
        risk("db reset", ResetDatabase, "supabase db reset", "supabase db diff"),
        risk("stop --no-backup", DeleteVolume, "supabase stop --no-backup", "supabase stop"),
        risk(".. delete|rm", DeleteCloudResource, "supabase projects delete abcd", "supabase projects list"),
        secret("projects api-keys", "supabase projects api-keys", "supabase secrets list"),
        LOOKS,
    ]),
    program("wrangler", "--command= --file= -e|--env=", &[
        on("d1 execute !--local", Follows(databases::client)).examples("wrangler d1 execute shop --remote --command 'DROP TABLE users'", "wrangler d1 execute shop --command 'SELECT 1'"),
        on("kv key", Changes),
        risk(".. delete", DeleteCloudResource, "wrangler r2 bucket delete media", "wrangler r2 bucket list"),
        LOOKS,
    ]).talks_to("platform", "cloudflare"),
    program("fly flyctl vercel netlify ntl firebase firebase-tools railway render koyeb modal turso neonctl neon pscale atlas \
             convex upstash aiven avn cf kamal databricks confluent rpk temporal eas auth0 stripe huggingface-cli hf \
             sentry-cli cloudflared cbt nhost appwrite dagster prefect aptible scalingo clever platform upsun terminus",
            "-a|--app= -C|--command=! --project|-P= -m|--message=", &[
        on("run|shell !--command", Subcommand(&RUN)),
        on("db shell", Follows(databases::last_operand)),
        risk("branches|branch|db|database reset|restore", ResetDatabase, "neonctl branches reset main --parent", "neonctl branches list"),
        risk("import --replace|--replace-all", ResetDatabase, "convex import --replace-all dump.zip", "convex import --append dump.zip"),
        risk("schema clean", ResetDatabase, "atlas schema clean --auto-approve", "atlas schema inspect"),
        secret("variables|vars|env:get|env:list !--set", "railway variables", "railway variables --set DEBUG=1"),
        secret("auth|tokens token|create", "fly auth token", "fly auth whoami"),
        risk(".. destroy|delete*|remove|rm|down|*:delete|*:remove|*:disable", DeleteCloudResource,
             "vercel remove shop --yes\nfirebase firestore:delete --all-collections\nturso db destroy shop", "vercel ls"),
        LOOKS,
    ]).talks_to("platform", "hosting platform"),
];
