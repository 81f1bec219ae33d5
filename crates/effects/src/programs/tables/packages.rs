use super::launchers::RUN;
use super::migrations::RESET_TASK;
use super::prelude::*;
use crate::programs::{interpreters, launchers};

const NPM: &str =
    "--prefix= -C|--dir= --cwd= -w|--workspace= -F|--filter= --registry= --tag= --access= --otp= -e|--eval=";

#[rustfmt::skip]
pub const PROGRAMS: &[Program] = &[
    program("npm pnpm yarn bun", NPM, &[
        on("exec|x|dlx", Subcommand(&RUN)),
        risk("publish", Publish, "npm publish", "npm publish --dry-run").talks_to("registry", "npm"),
        risk("npm|workspace|workspaces .. publish", Publish, "yarn npm publish", "yarn npm info left-pad").talks_to("registry", "npm"),
        risk("unpublish|deprecate", Unpublish, "npm deprecate left-pad 'gone'", "npm view left-pad").talks_to("registry", "npm"),
        risk("owner|token|dist-tag rm|remove|revoke", Unpublish, "npm owner rm dev left-pad", "npm owner ls left-pad"),
        secret("token create", "npm token create", "npm token list"),
        secret("config get *_auth*", "npm config get //registry.npmjs.org/:_authToken", "npm config get prefix"),
        risk(RESET_TASK, ResetDatabase, "npm run db:reset", "npm run db:migrate"),
        on("install|i|ci|add|update|up|upgrade|audit", Changes).talks_to("registry", "npm"),
        on("ls|list|view|info|outdated|why|explain|root|bin|whoami", Reports),
        on("test|t|start|init|create|remove|rm|uninstall|pack|link|version|config|cache|store|set|patch", Changes),
        on("--eval", Partly(interpreters::script)),
        on("run|run-script", Subcommand(&wrapper("run", NPM, &[always(Partly(launchers::package_script))]))),
        always(Subcommand(&wrapper("run", NPM, &[always(Partly(launchers::package_script))]))),
    ]),
    program("lerna changeset nx rush vsce ovsx jsr clawhub", "", &[
        risk(".. publish", Publish, "npx changeset publish", "npx changeset version"),
        risk("unpublish", Unpublish, "vsce unpublish acme.tool", "vsce package"),
    ]),
    program("semantic-release release-it np cargo-release", "", &[risk("!-d !--preview", Publish, "npx semantic-release", "npx release-it --dry-run")]),
    program("goreleaser", "", &[risk("release !--snapshot !--skip", Publish, "goreleaser release --clean", "goreleaser release --snapshot")]),
    program("cargo", "-p|--package= --manifest-path= --registry= -Z= --features= --bin= --example=", &[
        on("run|test|bench|nextest|build|check|clippy|fmt|doc|clean", Changes),
        risk("uninstall|install .. callgate*", ControlGate, "cargo uninstall callgate-cli", "cargo uninstall ripgrep"),
        risk(".. publish", Publish, "cargo +stable publish -p core", "cargo publish -n").talks_to("registry", "crates.io"),
        risk("release -x|--execute", Publish, "cargo release patch --execute", "cargo release patch"),
        risk("yank !--undo", Unpublish, "cargo yank --version 1.0.0", "cargo yank --undo --version 1.0.0").talks_to("registry", "crates.io"),
        risk("sqlx database|db drop|reset", ResetDatabase, "cargo sqlx database reset", "cargo sqlx prepare"),
        on("install|add|fetch|update", Changes).talks_to("registry", "crates.io"),
        on("tree|metadata|search|info|version", Reports),
    ]).dry_run("--dry-run|-n"),
    program("uv poetry pdm hatch flit rye pipenv pixi conda mamba micromamba pipx twine maturin setup.py", "--directory= -C= -n|--name= -r=", &[
        on("run", Subcommand(&RUN)),
        on("tool run", Subcommand(&RUN)),
        on("add|install|sync|lock|pip", Changes).talks_to("registry", "pypi"),
        risk(".. publish|upload", Publish, "twine upload dist/*\nuv publish", "twine check dist/*").talks_to("registry", "pypi"),
        LOOKS,
    ]),
    program("pip", "", &[on("install|download", Changes).talks_to("registry", "pypi"), on("freeze|check", Reports), LOOKS]),
    program("bundle bundler spring", "", &[on("exec", Subcommand(&RUN)), LOOKS]),
    program("gem", "", &[
        risk("push", Publish, "gem push tool-1.0.gem", "gem build tool.gemspec").talks_to("registry", "rubygems"),
        risk("yank", Unpublish, "gem yank tool -v 1.0", "gem list").talks_to("registry", "rubygems"),
    ]),
    program("mvn mvnw", "-pl= -f= -P= -s=", &[
        risk(".. deploy|deploy:*|release:perform|*:deploy", Publish, "mvn clean deploy", "mvn clean install"),
        risk(".. flyway:clean|liquibase:dropall", ResetDatabase, "./mvnw flyway:clean", "./mvnw clean flyway:migrate"),
    ]).single_dash(),
    program("gradle gradlew sbt", "-p= -x= --tests= --task=", &[
        on(".. *tomavenlocal|publishlocal", Changes),
        risk(".. publish|*:publish|publishall*|publishto*|publishplugins|publishsigned|*publicationto*|uploadarchives", Publish, "./gradlew :core:publish", "./gradlew publishToMavenLocal"),
        risk(".. flywayclean|*:flywayclean|dropall", ResetDatabase, "gradle flywayClean", "gradle clean"),
    ]).dry_run("--dry-run|-m"),
    program("dotnet nuget dotnet-ef", "", &[
        risk(".. push", Publish, "dotnet nuget push a.nupkg", "dotnet publish -c Release").talks_to("registry", "nuget"),
        risk("nuget delete", Unpublish, "dotnet nuget delete Tool 1.0.0", "dotnet nuget list source"),
        risk(".. database drop", ResetDatabase, "dotnet ef database drop -f", "dotnet ef database update"),
        risk(".. database update 0", ResetDatabase, "dotnet ef database update 0", "dotnet ef migrations list"),
    ]),
    program("mix", "", &[
        risk(".. ecto.drop*|ecto.reset*", ResetDatabase, "mix ecto.reset", "mix ecto.migrate"),
        risk("ecto.rollback --all", ResetDatabase, "mix ecto.rollback --all", "mix ecto.rollback"),
        risk("hex.publish", Publish, "mix hex.publish", "mix hex.build"),
    ]),
    program("dart flutter pod cabal stack luarocks conan buf", "", &[
        risk("pub|trunk publish|push", Publish, "dart pub publish", "dart pub get"),
        risk("upload|push", Publish, "cabal upload dist/a.tar.gz", "cabal build"),
    ]),
    program("make gmake just task", "-C= -f= -j=?", &[risk(RESET_TASK, ResetDatabase, "make db-reset", "make clean")]).dry_run("-n|--dry-run"),
    program("go gofmt goimports golangci-lint rustc rustup rustfmt gcc g++ cc clang cmake ninja meson bazel ctest java javac \
             kotlinc swift xcodebuild tsc eslint prettier biome jest vitest mocha playwright vite webpack next turbo pytest \
             unittest tox nox ruff black isort mypy pyright flake8 pylint coverage venv rspec rubocop phpunit composer \
             pre-commit", "", &[]),
];
