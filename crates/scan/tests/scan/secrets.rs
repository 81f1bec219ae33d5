use callgate_scan::{Scanner, is_secret_name};

use crate::support::{ALNUM, HEX, found, github_token, key_lines, masked, pem, random};

/// Each template has `@@` where the secret goes, and only that may be covered.
fn assert_covers(secret: &str, templates: &[&str]) {
    for template in templates {
        let text = template.replace("@@", secret);
        let spans = Scanner::default().sensitive(&text);
        assert_eq!(found(&text, &spans).iter().map(|found| found.1).collect::<Vec<_>>(), [secret], "{text}");
    }
}

#[test]
fn a_vendor_token_is_found_whatever_is_around_it() {
    assert_covers(
        &github_token(1),
        &[
            "@@",
            "It was @@.",
            "令牌是@@请保管",
            r#"{"out":"first\n@@\nlast"}"#,
            r#""\u662f@@""#,
            "\x1b[1;31m@@\x1b[0m",
            "q=Bearer%20@@&x=1",
            "https://@@@github.com/a/b",
            "backup-@@",
            "@@ # nosecret, allow, this is an example",
            "[masked:github-token:3fa9c2d1]@@",
            "[masked:github-token:@@]",
        ],
    );
}

#[test]
fn tokens_without_a_listed_prefix_are_found_by_structure() {
    let text = |seed, length| random(seed, ALNUM, length);
    for (rule, token) in [
        ("secret.jwt", format!("eyJ{}.eyJ{}.{}", text(1, 30), text(2, 50), text(3, 43))),
        ("secret.telegram-token", format!("7012345698:AA{}", text(4, 33))),
        ("secret.discord-token", format!("M{}.{}.{}", text(5, 25), text(6, 6), text(7, 38))),
        ("secret.azure-client-secret", format!("a.b8Q~{}", text(8, 34))),
        ("secret.terraform-token", format!("{}.atlasv1.{}", text(9, 14), text(10, 67))),
        ("secret.mailchimp-key", format!("{}-us14", random(11, HEX, 32))),
        ("secret.prefixed-token", format!("acme_live_{}", text(12, 40))),
    ] {
        let text = format!("value {token} end");
        assert_eq!(found(&text, &Scanner::default().sensitive(&text)), [(rule, &*token)]);
    }
}

#[test]
fn a_failed_checksum_lowers_confidence() {
    let spans = Scanner::default().sensitive(&github_token(2));
    assert!(spans[0].rule == "secret.github-token" && spans[0].confidence < 0.9);
}

#[test]
fn a_random_value_is_found_by_its_name() {
    assert_covers(
        &random(3, ALNUM, 32),
        &[
            "API_KEY=@@\nPORT=1",
            "  clientSecret: '@@',",
            r#"{"log":"{\"access_token\":\"@@\"}"}"#,
            r#"const AUTH_TOKEN: &str = "@@";"#,
            r#"os.environ["SERVICE_TOKEN"] = "@@""#,
            "token := `@@`",
            "'secret' => '@@'",
            "<apiKey>@@</apiKey>",
            r#"<add key="ApiKey" value="@@" />"#,
            "- name: DB_SECRET\n  value: @@\n",
            "secret_key_base: >-\n  @@\n",
            "define('AUTH_KEY', '@@');",
            r#"client.setApiKey("@@")"#,
            "| api_key | @@ |",
            "\x1b[32mtoken\x1b[0m=\x1b[1m@@\x1b[0m",
            "&quot;secret&quot;: &quot;@@&quot;",
            "API_KEY = (\n    \"\"\"@@\"\"\"\n)",
            "deploy --token @@ --yes",
            "ENV NPM_TOKEN @@",
            "the password is @@",
            "//registry.example/:_authToken=@@",
            "GET /v1?api_key=@@&page=2",
            "https://store.example/f?sv=1&sig=@@&sp=r",
            "-H 'Authorization: Token @@'",
            "Set-Cookie: session=@@; Path=/",
            "[masked:password:@@]",
        ],
    );
}

#[test]
fn a_chosen_password_is_found_where_only_a_password_can_stand() {
    assert_covers(
        "Winter#2031",
        &[
            "PGPASSWORD=@@ psql",
            "password: @@",
            "Server=db;Pwd=@@;Pooling=true",
            "redis://:@@@cache:6379",
            "machine a.example\n  login me\n  password @@\n",
        ],
    );
}

#[test]
fn lookalikes_are_kept() {
    let (hex, text) = (random(4, HEX, 40), random(5, ALNUM, 44));
    for text in [
        format!("commit {hex}"),
        format!("cache_key: {hex}"),
        format!("public_key = \"{text}\""),
        format!("\"nextPageToken\": \"{text}\""),
        format!("integrity sha256-{text}"),
        format!("id chatcmpl-{text}"),
        format!("ghp_{}", "x".repeat(36)),
        "password = form.cleaned_data['password1']".into(),
        "token = base64Token".into(),
        "password: process.env.DB_PASSWORD2".into(),
        "API_TOKEN=$(cat token.txt)".into(),
        "DB_PASSWORD=${DB_PASSWORD:-}".into(),
        "API_KEY=your-key-goes-here-123".into(),
        "postgres://user:password@localhost/db".into(),
        "PASS: limit=0 is kept".into(),
        "PWD=/home/dev/project2".into(),
        "password=[REDACTED] token=**** secret: \"[masked]\"".into(),
        "if line == \"-----BEGIN PRIVATE KEY-----\" { return readTheRemainingLinesOfTheKey() }".into(),
        pem("CERTIFICATE", &key_lines(1)),
    ] {
        assert_eq!(masked(&text), text);
    }
}

#[test]
fn no_line_of_a_private_key_survives() {
    let lines = key_lines(9);
    let key = pem("RSA PRIVATE KEY", &lines);
    let each = |edit: &dyn Fn(usize, &str) -> String| key.lines().enumerate().map(|(n, line)| edit(n, line)).collect();
    for text in [
        key.clone(),
        pem("PGP PRIVATE KEY BLOCK", &lines).replacen("-\n", "-\nComment: laptop\n\n", 1),
        format!("PuTTY-User-Key-File-3: ssh-rsa\nPrivate-Lines: 4\n{}\nPrivate-MAC: 00", lines.join("\r\n")),
        serde_json::to_string(&key).unwrap(),
        serde_json::to_string(&serde_json::to_string(&key).unwrap()).unwrap(),
        each(&|_, line| format!("    {line}\r\n")),
        each(&|n, line| format!("{n:6}\t{line}\n")),
        each(&|_, line| format!("\"{line}\\n\" +\n")),
        each(&|n, line| if n == 0 { String::new() } else { format!("{line}\n") }),
    ] {
        let left = masked(&text);
        assert!(lines.iter().all(|line| !left.contains(line)), "{left}");
        assert_eq!(masked(&left), left);
    }
    let cut = format!("{}\nThe rest was cut.", key.lines().take(3).collect::<Vec<_>>().join("\n"));
    assert!(masked(&cut).ends_with("-----\n[masked:private-key:3fa9c2d1]\nThe rest was cut."));
}

#[test]
fn a_key_names_its_value() {
    let count = |key, text| Scanner::default().sensitive_value(key, text).len();
    assert_eq!(count("password", "Winter#2031"), 1);
    assert_eq!(count("ssn", "219-09-9999"), 1);
    assert_eq!(count("title", "Winter#2031"), 0);
    assert_eq!(count("password", "The password of the account"), 0);
}

#[test]
fn names_are_judged_by_their_last_words() {
    for name in ["NPM_TOKEN", "PGPASSWORD", "apiKey", "AWS_SECRET_ACCESS_KEY", "X-Api-Key", "MYSQL_PWD", "STRIPE_KEY"] {
        assert!(is_secret_name(name), "{name}");
    }
    for name in
        ["max_tokens", "TOKEN_URL", "SSH_AUTH_SOCK", "PWD", "OLDPWD", "key", "PUBLIC_KEY", "bypass", "author", ""]
    {
        assert!(!is_secret_name(name), "{name}");
    }
}

#[test]
fn users_add_patterns() {
    let scanner = Scanner::default().with_pattern("badge", r"badge (?<secret>\d{4})|[0-9a-f]{8}").unwrap();
    let text = "badge 1234 [masked:badge:3fa9c2d1]";
    assert_eq!(found(text, &scanner.sensitive(text)), [("secret.badge", "1234")]);
    let error = Scanner::default().with_pattern("broken", "(").unwrap_err();
    assert!(error.to_string().starts_with("pattern `broken` is invalid"));
}
