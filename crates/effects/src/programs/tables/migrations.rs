use super::prelude::*;
use crate::programs::databases;

/// Names that projects give to the task that empties their database.
pub const RESET_TASK: &str = ".. db:drop*|db:reset|db:wipe|db:nuke|db:purge|db-drop|db-reset|drop-db|reset-db|prisma:reset|migrate:reset|migrate:fresh";

#[rustfmt::skip]
pub const PROGRAMS: &[Program] = &[
    program("prisma", "--schema= --name= --file= --url=", &[
        risk("migrate reset", ResetDatabase, "npx prisma migrate reset --force", "npx prisma migrate deploy"),
        risk("db push --force-reset|--accept-data-loss", ResetDatabase, "prisma db push --force-reset", "prisma db push"),
        on("db execute", Follows(databases::client)),
    ]),
    program("drizzle-kit", "", &[risk("push* --force", ResetDatabase, "drizzle-kit push --force", "drizzle-kit generate")]),
    program("rails rake", "-e|--environment=", &[
        on("-T|--tasks|-D|-n", Reports),
        risk(".. db:drop*|db:reset*|db:purge*|db:truncate_all|db:schema:load*|db:structure:load|db:migrate:reset|db:seed:replant|db:setup",
             ResetDatabase, "bin/rails db:drop db:create", "bin/rails db:migrate"),
        risk("db:migrate version=0", ResetDatabase, "rake db:migrate VERSION=0", "rake db:rollback"),
        secret("credentials:show|secrets:show", "rails credentials:show", "rails credentials:help"),
        on("runner|r", Partly(databases::console)).examples("rails runner 'User.delete_all'", "rails runner 'User.where(id: 4).delete_all'"),
    ]),
    program("manage.py django-admin django", "-c|--command|--eval= --settings= --database=", &[
        risk("flush|reset_db|reset_schema", ResetDatabase, "python manage.py flush", "python manage.py sqlflush"),
        on("shell|shell_plus", Partly(databases::console)).examples(
            "python manage.py shell -c 'User.objects.all().delete()'", "python manage.py shell -c 'print(User.objects.count())'"),
    ]),
    program("alembic flask", "-c= -m= -x= --app=", &[risk(".. downgrade base", ResetDatabase, "alembic downgrade base", "alembic upgrade head")]).dry_run("--sql"),
    program("artisan", "--execute|--eval=", &[
        risk("migrate:fresh|migrate:refresh|migrate:reset|db:wipe", ResetDatabase, "php artisan db:wipe", "php artisan migrate"),
        on("tinker", Partly(databases::console)),
    ]).dry_run("--pretend"),
    program("console symfony", "", &[
        risk(".. doctrine:database:drop|doctrine:schema:drop|d:d:d|doctrine:fixtures:load !--append", ResetDatabase,
             "php bin/console doctrine:database:drop --force", "php bin/console doctrine:migrations:migrate"),
    ]),
    program("typeorm typeorm-ts-node-commonjs typeorm-ts-node-esm sequelize sequelize-cli mikro-orm ace", "", &[
        risk(".. schema:drop|schema:fresh|migration:fresh|migration:reset|db:drop|db:wipe|db:migrate:undo:all|db:seed:undo:all",
             ResetDatabase, "npx sequelize-cli db:drop", "npx sequelize-cli db:migrate"),
    ]),
    program("wp drush airflow magento hasura", "", &[
        risk("db|site reset|drop|clean|empty", ResetDatabase, "wp db reset --yes\nairflow db reset -y", "wp db export"),
        risk("sql-drop|sql:drop|site-install|site:install|setup:uninstall", ResetDatabase, "drush sql:drop -y", "drush cache:rebuild"),
        risk("migrate apply --down", ResetDatabase, "hasura migrate apply --down all", "hasura migrate apply"),
    ]),
    program("knex", "--env=", &[risk("migrate:rollback --all", ResetDatabase, "knex migrate:rollback --all", "knex migrate:latest")]),
    program("flyway liquibase dbmate sqlx diesel sea-orm-cli migrate goose sqitch db-migrate", "-path= -database= -dir= -url=", &[
        on(".. create|new|add|generate", Changes),
        risk(".. clean|drop|dropall|drop-all|reset|fresh|refresh", ResetDatabase, "flyway clean\nsqlx database drop -y", "sqlx migrate add drop"),
        risk(".. down -all", ResetDatabase, "migrate -path db down -all", "migrate -path db down 1"),
    ]).single_dash(),
];
