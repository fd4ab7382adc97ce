//! Finds a server's messages among whatever else it prints to standard output.

use std::io::{self, Cursor};
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use rmcp::transport::async_rw::DEFAULT_MAX_LINE_LENGTH;
use serde::Deserialize;
use serde::de::IgnoredAny;
use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncRead, BufReader, ReadBuf};

/// How often a line may be read over in all, which keeps the search linear.
const MAX_PASSES: usize = 16;

/// The methods that a server may call. Any other is in a request of ours that it has logged.
const SERVER_METHODS: [&str; 6] =
    ["notifications/", "ping", "roots/", "sampling/", "elicitation/", "tasks/"];

/// Gives only the JSON-RPC messages of `R`, one to a line.
pub(super) struct WithoutNoise<R> {
    source: BufReader<R>,
    line: Vec<u8>,
    /// The line is too long to search. It is passed on, so that rmcp fails the call that it answers.
    is_overlong: bool,
    found: Cursor<Vec<u8>>,
}

impl<R: AsyncRead> WithoutNoise<R> {
    pub(super) fn new(source: R) -> Self {
        let source = BufReader::with_capacity(64 << 10, source);
        Self { source, line: Vec::new(), is_overlong: false, found: Cursor::default() }
    }
}

impl<R: AsyncRead + Unpin> AsyncRead for WithoutNoise<R> {
    fn poll_read(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let this = self.get_mut();
        while this.found.position() == this.found.get_ref().len() as u64 {
            let mut read = ready!(Pin::new(&mut this.source).poll_fill_buf(context))?;
            let taken = io::BufRead::read_until(&mut read, b'\n', &mut this.line)?;
            this.source.consume(taken);
            if taken == 0 && this.line.is_empty() {
                break;
            }
            let is_whole = taken == 0 || this.line.ends_with(b"\n");
            if this.is_overlong || this.line.len() > DEFAULT_MAX_LINE_LENGTH {
                this.is_overlong = !is_whole;
                this.found = Cursor::new(std::mem::take(&mut this.line));
            } else if is_whole {
                this.found = Cursor::new(messages(&std::mem::take(&mut this.line)));
            }
        }
        Pin::new(&mut this.found).poll_read(context, buffer)
    }
}

#[derive(Deserialize)]
struct Envelope {
    jsonrpc: Option<IgnoredAny>,
    method: Option<String>,
}

/// The messages in `line`, each with a line break.
fn messages(line: &[u8]) -> Vec<u8> {
    let (mut found, mut rest, mut budget) = (Vec::new(), line, MAX_PASSES * line.len());
    while let Some(start) = rest.iter().position(|byte| *byte == b'{') {
        rest = &rest[start..];
        let mut values = serde_json::Deserializer::from_slice(rest).into_iter::<Envelope>();
        let length = match values.next() {
            Some(Ok(envelope)) => {
                if envelope.is_from_server(rest.len() == line.len()) {
                    found.extend_from_slice(&rest[..values.byte_offset()]);
                    found.push(b'\n');
                }
                values.byte_offset()
            }
            Some(Err(error)) => {
                let read = if error.line() == 1 { error.column() } else { rest.len() };
                let Some(left) = budget.checked_sub(read) else { break };
                budget = left;
                1
            }
            None => break,
        };
        rest = &rest[length..];
    }
    found
}

impl Envelope {
    fn is_from_server(&self, starts_line: bool) -> bool {
        let is_known = |method: &str| SERVER_METHODS.iter().any(|known| method.starts_with(known));
        self.jsonrpc.is_some() && (starts_line || self.method.as_deref().is_none_or(is_known))
    }
}
