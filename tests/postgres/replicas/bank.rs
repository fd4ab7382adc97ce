//! The outside record of effects. It lives in the test's process, and books a repeat like any other request.

use std::io;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::sleep;

#[derive(Serialize, Deserialize)]
pub(super) enum Request {
    /// No fence stops a request that a process had begun to send when it was paused. So one that
    /// comes after its timeout and its settling time is counted apart.
    Book {
        effect: String,
        reference: String,
        settled: SystemTime,
    },
    Find {
        reference: String,
    },
}

#[derive(Default)]
pub(super) struct Books {
    /// Each effect, with its reference.
    pub(super) entries: Vec<(String, String)>,
    pub(super) too_late: usize,
    pub(super) lookups: usize,
}

pub(super) async fn open() -> (SocketAddr, Arc<Mutex<Books>>) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let (address, books) = (listener.local_addr().unwrap(), Arc::default());
    let shared = Arc::clone(&books);
    tokio::spawn(async move {
        loop {
            tokio::spawn(serve(listener.accept().await.unwrap().0, Arc::clone(&shared)));
        }
    });
    (address, books)
}

/// The pauses let a fault fall before an effect, and between the effect and its answer.
async fn serve(mut stream: TcpStream, books: Arc<Mutex<Books>>) -> io::Result<()> {
    let mut request = Vec::new();
    stream.read_to_end(&mut request).await?;
    let request = serde_json::from_slice(&request)?;
    sleep(Duration::from_millis(fastrand::u64(..40))).await;
    let answer = books.lock().unwrap().answer(request);
    sleep(Duration::from_millis(fastrand::u64(..40))).await;
    stream.write_all(&serde_json::to_vec(&answer)?).await
}

impl Books {
    fn answer(&mut self, request: Request) -> Option<String> {
        match request {
            Request::Book { settled, .. } if settled < SystemTime::now() => {
                self.too_late += 1;
                None
            }
            Request::Book { effect, reference, .. } => {
                self.entries.push((effect.clone(), reference));
                Some(effect)
            }
            Request::Find { reference } => {
                self.lookups += 1;
                self.entries.iter().find(|entry| entry.1 == reference).map(|entry| entry.0.clone())
            }
        }
    }
}

pub(super) async fn ask(bank: SocketAddr, request: Request) -> io::Result<Option<String>> {
    let (mut stream, mut answer) = (TcpStream::connect(bank).await?, Vec::new());
    stream.write_all(&serde_json::to_vec(&request)?).await?;
    stream.shutdown().await?;
    stream.read_to_end(&mut answer).await?;
    Ok(serde_json::from_slice(&answer)?)
}
