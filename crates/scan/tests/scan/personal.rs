use callgate_scan::{Personal, Scanner};

use crate::support::{card, found, masked};

#[test]
fn numbers_need_their_check_or_their_name() {
    let visa = card("453201511283036");
    let grouped = [&visa[..4], &visa[4..8], &visa[8..12], &visa[12..]].join(" ");
    for (text, expected) in [
        (format!("paid with {visa}."), Some("personal.card")),
        (format!("paid with {grouped} today"), Some("personal.card")),
        (format!("trace_id={visa}"), None),
        (format!("x = 0.{visa}"), None),
        (format!("card {}", visa.replace("45", "46")), None),
        ("SSN: 219-09-9999".into(), Some("personal.us-ssn")),
        (format!("name,ssn\n{},219-09-9999", "Ann ".repeat(20)), Some("personal.us-ssn")),
        ("part 219-09-9999".into(), None),
        ("ssn 000-09-9999".into(), None),
        ("证件11010519491231002X。".into(), Some("personal.cn-resident-id")),
        ("证件110105194912310021。".into(), None),
    ] {
        assert_eq!(Scanner::default().sensitive(&text).first().map(|span| &*span.rule), expected, "{text}");
    }
}

#[test]
fn a_json_number_becomes_a_string() {
    let text = format!(r#"{{"card": {0}, "note": "card: [{0}]"}}"#, card("453201511283036"));
    assert_eq!(masked(&text), r#"{"card": "[masked:card:3fa9c2d1]", "note": "card: [[masked:card:3fa9c2d1]]"}"#);
}

#[test]
fn contact_details_are_found_on_request() {
    for (kind, value, lookalike) in [
        (Personal::Email, "ann.lee+shop@mail.example.org", "git@example.org:a/b logo@2x.png"),
        (Personal::Phone, "+44 20 7946 0958", "2031-04-05 10:11:12 +0100"),
        (Personal::Phone, "(212) 555-0143", "212.555.0143.7"),
        (Personal::Phone, "13800138000", "1380013800012"),
        (Personal::Iban, "GB82 WEST 1234 5698 7654 32", "GB83WEST12345698765432"),
        (Personal::InternalUrl, "https://wiki.corp.example.com/plans", "https://example.com/internal"),
        (Personal::InternalUrl, "http://10.2.3.4:8080/admin", "http://127.0.0.1:3000"),
    ] {
        let text = format!("See {value}, not {lookalike}");
        assert_eq!(Scanner::default().sensitive(&text), []);
        let spans = Scanner::default().with_personal([kind]).sensitive(&text);
        let rule = format!("personal.{}", serde_json::to_value(kind).unwrap().as_str().unwrap());
        assert_eq!(found(&text, &spans), [(&*rule, value)]);
    }
}
