//! An HTTP server that plays a script and records what it was sent.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::Value;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinHandle;

#[derive(Clone)]
pub(crate) struct Response {
    status: u16,
    headers: Vec<(String, String)>,
    body: Vec<u8>,
    chunk_bytes: usize,
    pause: Duration,
    ending: Ending,
}

#[derive(Clone, Copy)]
pub(crate) enum Ending {
    Clean,
    Dropped,
    Hanging,
}

impl Response {
    pub(crate) fn new(status: u16, body: impl Into<Vec<u8>>) -> Self {
        Self {
            status,
            headers: Vec::new(),
            body: body.into(),
            chunk_bytes: usize::MAX,
            pause: Duration::ZERO,
            ending: Ending::Clean,
        }
    }

    pub(crate) fn json(body: impl ToString) -> Self {
        Self::new(200, body.to_string()).header("content-type", "application/json")
    }

    pub(crate) fn sse(body: impl Into<Vec<u8>>) -> Self {
        Self::new(200, body).header("content-type", "text/event-stream; charset=utf-8")
    }

    pub(crate) fn header(mut self, name: &str, value: &str) -> Self {
        self.headers.push((name.to_owned(), value.to_owned()));
        self
    }

    pub(crate) fn in_chunks_of(self, chunk_bytes: usize) -> Self {
        Self { chunk_bytes, ..self }
    }

    /// Waits this long after each chunk.
    pub(crate) fn pausing(self, pause: Duration) -> Self {
        Self { pause, ..self }
    }

    pub(crate) fn ending(self, ending: Ending) -> Self {
        Self { ending, ..self }
    }

    async fn send(&self, socket: &mut TcpStream) -> std::io::Result<()> {
        let headers: String =
            self.headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
        let head = format!(
            "HTTP/1.1 {} X\r\n{headers}transfer-encoding: chunked\r\nconnection: close\r\n\r\n",
            self.status
        );
        socket.write_all(head.as_bytes()).await?;
        for chunk in self.body.chunks(self.chunk_bytes) {
            socket
                .write_all(&[format!("{:x}\r\n", chunk.len()).as_bytes(), chunk, b"\r\n"].concat())
                .await?;
            if !self.pause.is_zero() {
                tokio::time::sleep(self.pause).await;
            }
        }
        match self.ending {
            Ending::Clean => socket.write_all(b"0\r\n\r\n").await,
            Ending::Dropped => Ok(()),
            Ending::Hanging => socket.read_u8().await.map(drop),
        }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Received {
    pub(crate) target: String,
    pub(crate) headers: HashMap<String, String>,
    pub(crate) body: Value,
    /// The body as it was on the wire.
    pub(crate) bytes: Vec<u8>,
}

pub(crate) struct Server {
    pub(crate) url: String,
    received: Arc<Mutex<Vec<Received>>>,
    task: JoinHandle<()>,
}

impl Server {
    /// Answers with each response in turn, and then starts over.
    pub(crate) async fn start(script: impl Into<Vec<Response>>) -> Self {
        let mut script = script.into().into_iter().cycle();
        Self::answering(move || script.next().expect("the script is empty")).await
    }

    /// Makes up each response when its request has arrived.
    pub(crate) async fn answering(mut respond: impl FnMut() -> Response + Send + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let received = Arc::new(Mutex::new(Vec::new()));
        let log = received.clone();
        let task = tokio::spawn(async move {
            loop {
                let (mut socket, _) = listener.accept().await.unwrap();
                socket.set_nodelay(true).unwrap();
                let request = receive(&mut socket).await;
                log.lock().unwrap().push(request);
                // A client may hang up as soon as it has seen enough.
                respond().send(&mut socket).await.ok();
            }
        });
        Self { url, received, task }
    }

    pub(crate) fn last(&self) -> Received {
        self.received.lock().unwrap().last().cloned().expect("no request arrived")
    }

    pub(crate) fn received(&self) -> Vec<Received> {
        self.received.lock().unwrap().clone()
    }

    pub(crate) fn requests(&self) -> usize {
        self.received.lock().unwrap().len()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.task.abort();
    }
}

async fn receive(socket: &mut TcpStream) -> Received {
    let mut lines = BufReader::new(socket).lines();
    let target = lines.next_line().await.unwrap().unwrap().split(' ').nth(1).unwrap().to_owned();
    let mut headers = HashMap::new();
    while let Some((name, value)) = lines.next_line().await.unwrap().unwrap().split_once(": ") {
        assert!(
            headers.insert(name.to_owned(), value.to_owned()).is_none(),
            "{name} was sent twice"
        );
    }
    let mut body = vec![0; headers["content-length"].parse().unwrap()];
    lines.into_inner().read_exact(&mut body).await.unwrap();
    Received { target, headers, body: serde_json::from_slice(&body).unwrap(), bytes: body }
}
