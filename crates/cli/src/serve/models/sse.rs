//! Server-sent events. Only their data is read, and the client is sent each event anew, so it cannot read one
//! differently.

use serde_json::Value;

#[derive(Default)]
pub struct Reader {
    line: Vec<u8>,
    data: Vec<u8>,
    after_return: bool,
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
            match line.strip_prefix(b"data:") {
                Some(data) => self.data.extend(data.iter().chain(b"\n")),
                None if line.is_empty() && !self.data.trim_ascii().is_empty() => {
                    events.push(std::mem::take(&mut self.data))
                }
                None => {}
            }
            self.line.clear();
        }
        events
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
    use super::*;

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
