use callgate_scan::Scanner;

#[test]
fn weak_passwords_in_commands_are_masked() {
    for template in [
        "tool --password @@ run",
        "tool --token=@@ run",
        "tool --client-secret '@@'",
        "curl -u me:@@ https://a.example",
        "curl --user \"me:@@\" https://a.example",
        "curl -H 'X-Api-Key: @@' https://a.example",
        "curl -H 'Authorization: Bearer @@' https://a.example",
        "curl 'https://a.example/?token=@@&page=2'",
        "curl -d '{\"password\": \"@@\"}' a.example",
        "/usr/bin/mysql -uroot -p@@ shop",
        "ssh db 'mysql -p@@ shop'",
        "sshpass -p @@ ssh me@host",
        "redis-cli -a @@ ping",
        "docker login -u me -p @@",
        "PGPASSWORD=@@ psql",
        "export MAPS_KEY=@@; run",
        "psql postgres://me:@@@db/shop",
        "aws configure set aws_secret_access_key @@",
    ] {
        let text = template.replace("@@", "cat");
        assert_eq!(Scanner::default().for_log("command", &text), template.replace("@@", "[masked]"));
    }
}

#[test]
fn ordinary_commands_are_logged_as_they_are() {
    for text in [
        "mkdir -p src && ssh -p 22 host",
        "mysql -p shop",
        "docker run -u 1000:1000 -p 80:80 app",
        "docker login --password-stdin registry",
        "tool --token \"$TOKEN\" --max-tokens 5",
        "git commit -m 'Fix the token refresh'",
        "sort --key=2 -u list",
    ] {
        assert_eq!(Scanner::default().for_log("command", text), text);
    }
}

#[test]
fn any_value_under_a_secret_key_is_masked() {
    assert_eq!(Scanner::default().for_log("password", "my cat"), "[masked]");
    assert_eq!(Scanner::default().for_log("key", "Enter"), "Enter");
}
