//! Server-sent events. Only their data is passed on, and the client is sent each event anew, so it cannot read one
//! differently.

use std::time::Duration;

use serde_json::Value;

#[derive(Default)]
pub struct Reader {
    line: Vec<u8>,
    data: Vec<u8>,
    id: Option<Vec<u8>>,
    after_return: bool,
    /// Of the last whole event that had one.
    pub last_id: Option<Vec<u8>>,
    /// How long the server wants a client to wait before it connects again.
    pub retry: Option<Duration>,
}

impl Reader {
    /// The data of each event that these bytes complete.
    pub fn push(&mut self, mut bytes: &[u8]) -> Vec<Vec<u8>> {
        let mut events = Vec::new();
        while let [first, rest @ ..] = bytes {
            if std::mem::take(&mut self.after_return) && *first == b'\n' {
                bytes = rest;
                continue;
            }
            let end = memchr::memchr2(b'\n', b'\r', bytes);
            self.line.extend_from_slice(&bytes[..end.unwrap_or(bytes.len())]);
            let Some(end) = end else { break };
            (self.after_return, bytes) = (bytes[end] == b'\r', &bytes[end + 1..]);
            let line = self.line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&self.line);
            let (field, value) = line.split_at(memchr::memchr(b':', line).unwrap_or(line.len()));
            let value = value.strip_prefix(b": ").or(value.get(1..)).unwrap_or_default();
            match field {
                b"data" => [value, b"\n"].into_iter().for_each(|part| self.data.extend_from_slice(part)),
                b"id" => self.id = Some(value.to_vec()),
                b"retry" => {
                    let millis = String::from_utf8_lossy(value).parse().ok();
                    self.retry = millis.map(Duration::from_millis).or(self.retry);
                }
                _ if line.is_empty() => {
                    self.last_id = self.id.take().or(self.last_id.take()).filter(|id| !id.is_empty());
                    events.extend(Some(std::mem::take(&mut self.data)).filter(|data| !data.trim_ascii().is_empty()));
                }
                _ => {}
            }
            self.line.clear();
        }
        events
    }

    /// Bytes of the event that is not yet complete.
    pub fn held(&self) -> usize {
        self.line.len() + self.data.len()
    }

    /// For the stream's next connection, which starts with a new event.
    pub fn resumed(self) -> Self {
        Self { last_id: self.last_id, retry: self.retry, ..Self::default() }
    }
}

pub fn write(events: &[Value], named: bool) -> Vec<u8> {
    let mut bytes = Vec::new();
    for event in events {
        let name = event["type"].as_str().filter(|name| named && !name.contains(['\n', '\r']));
        bytes.extend(
            name.into_iter()
                .flat_map(|name| ["event: ", name, "\n"])
                .chain(["data: ", &event.to_string(), "\n\n"])
                .flat_map(str::bytes),
        );
    }
    bytes
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    const PIECES: [&str; 12] = ["data", "id", "retry", "event", ":", " ", "\n", "\r", "\n\n", "7", "é", "\u{feff}"];

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 3000, failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn any_bytes_give_the_same_events_in_any_portions(
            pieces in prop::collection::vec(prop_oneof![
                9 => prop::sample::select(&PIECES[..]).prop_map(Vec::from),
                3 => Just(Vec::from("\ndata:")),
                1 => any::<Vec<u8>>(),
            ], 0..60),
            portion in 1..9_usize,
        ) {
            let (stream, mut whole, mut cut) = (pieces.concat(), Reader::default(), Reader::default());
            let events = whole.push(&stream);
            prop_assert_eq!(&events, &Vec::from_iter(stream.chunks(portion).flat_map(|bytes| cut.push(bytes))));
            prop_assert!(events.concat().len() + whole.held() <= stream.len());
            prop_assert!(!events.concat().contains(&b'\r'));
            prop_assert_eq!((whole.last_id, whole.retry), (cut.last_id, cut.retry));
        }
    }

    #[test]
    fn the_id_of_an_event_that_was_cut_off_does_not_count() {
        let mut reader = Reader::default();
        assert!(reader.push(b"id: a\nretry: 250\ndata:\n\nretry: soon\nid: b\ndata: 1\n").is_empty());
        let mut reader = reader.resumed();
        assert_eq!(reader.push(b"data: 2\n\n"), [b"2\n"]);
        assert_eq!((reader.last_id, reader.retry), (Some(b"a".to_vec()), Some(Duration::from_millis(250))));
    }

    #[test]
    fn events_are_the_same_wherever_the_bytes_are_cut_and_however_lines_end() {
        for ending in ["\n", "\r\n", "\r"] {
            let stream =
                "\u{feff}data: 1\n\n: a comment\nevent: x\ndata:[2,\ndata: \"é\"]\n\n\ndata: cut".replace('\n', ending);
            for cut in 0..stream.len() {
                let (mut reader, (first, second)) = (Reader::default(), stream.as_bytes().split_at(cut));
                let events = [reader.push(first), reader.push(second)].concat();
                let values = Vec::from_iter(
                    events.iter().map(|data| serde_json::from_slice::<Value>(data).unwrap().to_string()),
                );
                assert_eq!(values, ["1", "[2,\"é\"]"]);
            }
        }
    }
}
