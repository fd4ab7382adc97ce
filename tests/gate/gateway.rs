//! A gateway on loopback, which fails in front of a shop that carries on with the request.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use reqwest::{Client, RequestBuilder};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};

/// What the gateway makes of a `POST /charges`.
#[derive(Clone, Copy)]
pub(crate) enum Answer {
    Http { status: u16, content_type: &'static str, body: &'static str },
    Reset,
}

impl Answer {
    pub(crate) const fn bare(status: u16) -> Self {
        Self::Http { status, content_type: "text/plain", body: "" }
    }

    pub(crate) const fn json(status: u16, body: &'static str) -> Self {
        Self::Http { status, content_type: "application/json", body }
    }

    pub(crate) const fn page(status: u16, body: &'static str) -> Self {
        Self::Http { status, content_type: "text/html", body }
    }
}

/// `POST /charges` charges, `GET /charges` looks the charge up, and any other request gets a 429.
#[derive(Clone)]
pub(crate) struct Gateway {
    client: Client,
    url: String,
    answer: Answer,
    lag: Duration,
    /// When each charge lands.
    landings: Arc<Mutex<Vec<Instant>>>,
}

impl Gateway {
    /// Each charge gets `answer` at once, and lands `lag` later.
    pub(crate) async fn start(answer: Answer, lag: Duration) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let client = Client::builder().no_proxy().build().unwrap();
        let gateway = Self { client, url, answer, lag, landings: Arc::default() };
        let serving = gateway.clone();
        tokio::spawn(async move {
            loop {
                tokio::spawn(serving.clone().serve(listener.accept().await.unwrap().0));
            }
        });
        gateway
    }

    pub(crate) fn post(&self, path: &str) -> RequestBuilder {
        self.client.post(format!("{}{path}", self.url))
    }

    pub(crate) fn get(&self, path: &str) -> RequestBuilder {
        self.client.get(format!("{}{path}", self.url))
    }

    /// How many charges have landed, or are about to.
    pub(crate) fn charges(&self) -> usize {
        self.landings.lock().unwrap().len()
    }

    async fn serve(self, mut stream: TcpStream) -> std::io::Result<()> {
        let request = read_request(&mut stream).await?;
        match self.answer_to(&request) {
            Answer::Reset => stream.set_zero_linger(),
            Answer::Http { status, content_type, body } => {
                let response = format!(
                    "HTTP/1.1 {status} \r\ncontent-type: {content_type}\r\n\
                     content-length: {}\r\nconnection: close\r\n\r\n{body}",
                    body.len()
                );
                stream.write_all(response.as_bytes()).await
            }
        }
    }

    fn answer_to(&self, request: &str) -> Answer {
        let (mut landings, now) = (self.landings.lock().unwrap(), Instant::now());
        if request.starts_with("POST /charges") {
            landings.push(now + self.lag);
            self.answer
        } else if request.starts_with("GET /charges") {
            let has_landed = landings.iter().any(|landing| *landing <= now);
            Answer::json(200, if has_landed { r#""receipt 1""# } else { "null" })
        } else {
            Answer::bare(429)
        }
    }
}

/// Reads a whole request, and returns its first line.
async fn read_request(stream: &mut TcpStream) -> std::io::Result<String> {
    let mut lines = BufReader::new(stream).lines();
    let (first, mut length) = (lines.next_line().await?.unwrap_or_default(), 0);
    while let Some(header) = lines.next_line().await?.filter(|line| !line.is_empty()) {
        if let Some(value) = header.strip_prefix("content-length: ") {
            length = value.parse().unwrap();
        }
    }
    lines.into_inner().read_exact(&mut vec![0; length]).await?;
    Ok(first)
}
