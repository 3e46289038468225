//! ROS 2 bags in SQLite: a table of topics, and a table of messages.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::io::Read;
use std::ops::Range;
use std::path::Path;

use rusqlite::{Connection, OpenFlags};

use super::decode::Encoding;
use super::fetch::Place;
use super::messages::{Entry, Source};
use super::open::{ZSTD_MAGIC, write_ahead_log};
use super::{Cause, Compression, Kind, MAX_CHUNK_BYTES, Summary};

/// Rows are copied out this much at a time, because a query cannot outlive a call.
const BATCH_BYTES: usize = 256 << 10;
const BATCH_ROWS: usize = 4096;

pub(super) struct Database {
    connection: Connection,
    topics: BTreeMap<i64, usize>,
    /// Each row's number, and its place in `bytes`.
    rows: Vec<(i64, Entry, Range<usize>)>,
    bytes: Vec<u8>,
    /// How many of `rows` have been handed out.
    given: usize,
    /// The number of the next row to fetch, until the table ends.
    next: Option<i64>,
}

impl Database {
    pub fn open(path: &Path, summary: &mut Summary) -> Result<Self, Cause> {
        let connection = connect(path)?;
        let mut topics = BTreeMap::new();
        let mut declare = || -> rusqlite::Result<()> {
            let query = "SELECT id, name, type, serialization_format FROM topics ORDER BY id";
            let mut statement = connection.prepare(query)?;
            let mut rows = statement.query([])?;
            while let Some(row) = rows.next()? {
                let text = |column| row.get::<_, String>(column);
                let topic = summary.declare(&text(1)?, &text(2)?, Encoding::named(&text(3)?));
                topics.insert(row.get(0)?, topic);
            }
            Ok(())
        };
        declare().map_err(unreadable)?;
        let (rows, bytes) = (Vec::new(), Vec::new());
        Ok(Self { connection, topics, rows, bytes, given: 0, next: Some(i64::MIN) })
    }

    fn fetch(&mut self, first: i64, summary: &mut Summary) -> Result<(), Cause> {
        let query =
            "SELECT rowid, topic_id, timestamp, data FROM messages WHERE rowid >= ? ORDER BY rowid";
        let mut statement = self.connection.prepare(query).map_err(unreadable)?;
        let mut rows = statement.query([first]).map_err(unreadable)?;
        let mut next = first;
        while self.bytes.len() < BATCH_BYTES && self.rows.len() < BATCH_ROWS {
            let Some(row) = rows.next().map_err(unreadable)? else { return Ok(()) };
            let number = |column| row.get::<_, i64>(column).map_err(unreadable);
            let (id, topic, record_ns) = (number(0)?, number(1)?, number(2)?);
            // Only a corrupt page gives rows out of order, and to follow it could be to loop.
            next = (id.checked_add(1).filter(|_| id >= next))
                .ok_or_else(|| Cause::Unreadable("rows are out of order".into()))?;
            let Some(&topic) = self.topics.get(&topic) else {
                summary.damaged(format!("row {id}: a message of an undeclared topic was skipped"));
                continue;
            };
            let start = self.bytes.len();
            if summary.topics[topic].kind != Kind::Other && unpack(row, 3, &mut self.bytes)? {
                summary.compressed(Compression::Zstd);
            }
            self.rows.push((id, Entry { topic, record_ns }, start..self.bytes.len()));
        }
        self.next = Some(next);
        Ok(())
    }
}

impl Source for Database {
    fn advance(&mut self, summary: &mut Summary) -> Result<Option<Entry>, Cause> {
        if self.given == self.rows.len()
            && let Some(first) = self.next.take()
        {
            self.rows.clear();
            self.bytes.clear();
            self.given = 0;
            match self.fetch(first, summary) {
                Err(Cause::Unreadable(why)) => {
                    let kept = self.rows.last().map_or(first.max(1) - 1, |row| row.0);
                    summary.damaged(format!(
                        "it is cut short or corrupt after row {kept}, and the rest is lost ({why})"
                    ));
                }
                other => other?,
            }
        }
        let entry = self.rows.get(self.given).map(|row| row.1);
        self.given += 1;
        Ok(entry)
    }

    fn bytes(&self) -> &[u8] {
        &self.bytes[self.rows[self.given - 1].2.clone()]
    }

    fn place(&self) -> Place {
        Place::Row(self.rows[self.given - 1].0)
    }
}

/// The messages in the given rows.
pub(super) fn read_rows(path: &Path, ids: &[i64]) -> Result<Vec<Vec<u8>>, Cause> {
    let connection = connect(path)?;
    let query = "SELECT data FROM messages WHERE rowid = ?";
    let mut statement = connection.prepare(query).map_err(unreadable)?;
    let read = |id: &i64| {
        let mut bytes = Vec::new();
        let unpacked = statement.query_row([id], |row| Ok(unpack(row, 0, &mut bytes)));
        unpacked.map_err(unreadable)?.map(|_| bytes)
    };
    ids.iter().map(read).collect()
}

/// Appends a message to `out`, and tells whether it was compressed. CDR never starts as zstd does.
fn unpack(row: &rusqlite::Row, column: usize, out: &mut Vec<u8>) -> Result<bool, Cause> {
    let data = row.get_ref(column).map_err(unreadable)?.as_bytes().map_err(unreadable)?;
    let (start, is_compressed) = (out.len(), data.starts_with(ZSTD_MAGIC));
    if is_compressed {
        let mut frames = zstd::Decoder::with_buffer(data)?.take(MAX_CHUNK_BYTES + 1);
        frames.read_to_end(out).map_err(unreadable)?;
    } else {
        out.extend_from_slice(data);
    }
    if (out.len() - start) as u64 > MAX_CHUNK_BYTES {
        let limit = MAX_CHUNK_BYTES >> 20;
        return Err(Cause::Unsupported(format!("a message passes the limit of {limit} MiB")));
    }
    Ok(is_compressed)
}

fn connect(path: &Path) -> Result<Connection, Cause> {
    let mut uri = String::from("file:");
    for byte in std::path::absolute(path)?.as_os_str().as_encoded_bytes() {
        let _ = write!(uri, "%{byte:02x}");
    }
    // Even a reader makes files beside a database in WAL mode, unless it is called immutable. That
    // would hide the messages in the log, if there is one.
    if write_ahead_log(path).is_none() {
        uri += "?immutable=1";
    }
    let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI;
    let connection = Connection::open_with_flags(uri, flags).map_err(unreadable)?;
    // Nothing can be written. This makes SQLite read a file that is shorter than its header says.
    connection.execute_batch("PRAGMA writable_schema = ON").map_err(unreadable)?;
    let query = "SELECT count(*) FROM sqlite_schema
                 WHERE type = 'table' AND name IN ('topics', 'messages') AND rootpage > 0";
    match connection.query_row(query, [], |row| row.get(0)).map_err(unreadable)? {
        2 => Ok(connection),
        _ => Err(Cause::NotARecording("it is a database without topics and messages".into())),
    }
}

fn unreadable(error: impl std::fmt::Display) -> Cause {
    Cause::Unreadable(super::error::printable(&error.to_string()))
}
