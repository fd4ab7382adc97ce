//! reqwest errors, from servers on loopback.

use std::time::Duration;

use resilience::Signal::*;
use resilience::{ResponseExt, ToolError};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpSocket, TcpStream};

use crate::{ending, every_text};

/// Reads one request and hands the connection to `answer`. Returns the URL.
async fn serve<F: Future<Output: Send> + Send>(
    answer: impl FnOnce(TcpStream) -> F + Send + 'static,
) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/orders?key=hush-hush", listener.local_addr().unwrap());
    tokio::spawn(async move {
        let (mut stream, _) = listener.accept().await.unwrap();
        assert!(stream.read(&mut [0; 4096]).await.unwrap() > 0);
        answer(stream).await;
    });
    url
}

async fn serve_text(response: &'static str) -> String {
    serve(move |mut stream| async move { stream.write_all(response.as_bytes()).await }).await
}

fn get(url: &str) -> reqwest::RequestBuilder {
    reqwest::Client::builder().no_proxy().build().unwrap().get(url)
}

async fn fetch(url: &str) -> Result<u32, ToolError> {
    Ok(get(url).send().await?.checked().await?.json().await?)
}

#[tokio::test]
async fn checked_keeps_the_wait_and_the_explanation() {
    assert_eq!(fetch(&serve_text("HTTP/1.1 200 OK\r\n\r\n7").await).await, Ok(7));

    let limited =
        fetch(&serve_text("HTTP/1.1 429 No\r\nRetry-After: 3\r\n\r\n").await).await.unwrap_err();
    assert_eq!(
        (limited.status(), limited.retry_after()),
        (Some(429), Some(Duration::from_secs(3)))
    );
    let missing =
        fetch(&serve_text("HTTP/1.1 404 No\r\n\r\nno such order").await).await.unwrap_err();
    assert_eq!(missing.feedback(), "HTTP 404 Not Found: no such order");
}

#[tokio::test]
async fn an_endless_body_is_not_read_to_its_end() {
    let url = serve(|mut stream| async move {
        stream.write_all(b"HTTP/1.1 502 Bad\r\n\r\n").await.unwrap();
        while stream.write_all(&[b'x'; 4096]).await.is_ok() {}
    });
    assert_eq!(fetch(&url.await).await.unwrap_err().signal(), Transient);
}

#[tokio::test]
async fn a_stalled_body_is_not_waited_for() {
    let url = serve(|mut stream| async move {
        stream.write_all(b"HTTP/1.1 429 Busy\r\n\r\n").await.unwrap();
        stream.read(&mut [0]).await
    });
    let response = get(&url.await).send().await.unwrap();
    tokio::time::pause();
    assert!(ToolError::from_response(response).await.proves_refusal());
}

#[tokio::test]
async fn a_refused_connection_is_proof() {
    // Bound and not listening, so that nothing else can take the port.
    let socket = TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let error = fetch(&format!("http://{}/?key=hush-hush", socket.local_addr().unwrap()))
        .await
        .unwrap_err();
    assert_eq!((error.signal(), error.proves_refusal()), (Transient, true));
    assert!(error.to_string().contains("refused") && !every_text(&error).contains("hush"));
}

#[tokio::test]
async fn a_failure_after_sending_is_not() {
    for (response, signal) in [
        ("", Transient),
        ("HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\n1", Transient),
        ("HTTP/1.1 200 OK\r\n\r\nnot json", Unknown),
    ] {
        let error = fetch(&serve_text(response).await).await.unwrap_err();
        assert_eq!((error.signal(), error.proves_refusal()), (signal, false), "{error}");
    }

    let silent = serve(|mut stream| async move { stream.read(&mut [0]).await }).await;
    let error =
        ToolError::from(get(&silent).timeout(Duration::from_millis(20)).send().await.unwrap_err());
    assert_eq!((error.signal(), error.proves_refusal()), (Timeout, false));
}

#[tokio::test]
async fn a_409_or_a_503_without_its_body_is_lost() {
    for (response, expected) in [
        ("HTTP/1.1 503 No\r\nRetry-After: 3\r\nContent-Length: 9\r\n\r\n", "Lost"),
        ("HTTP/1.1 409 No\r\nContent-Length: 9\r\n\r\n", "Lost"),
        ("HTTP/1.1 422 No\r\nContent-Length: 9\r\n\r\n", "Refused"),
    ] {
        let response = get(&serve_text(response).await).send().await.unwrap();
        assert_eq!(ending(&response.error_for_status_ref().unwrap_err().into()), expected);
        assert_eq!(ending(&response.checked().await.unwrap_err()), expected);
    }
}

#[derive(Debug, thiserror::Error, resilience::Classify)]
#[error("not charged: {0}")]
#[classify(rejected)]
struct NotCharged(#[source] reqwest::Error);

#[tokio::test]
async fn a_lost_reply_shows_however_it_is_wrapped_or_flattened() {
    let silent = serve(|mut stream| async move { stream.read(&mut [0]).await }).await;
    let sent = async |response| get(&serve_text(response).await).send().await;
    for error in [
        get(&silent).timeout(Duration::from_millis(20)).send().await.unwrap_err(),
        sent("").await.unwrap_err(),
        sent("HTTP/1.1 200 OK\r\n\r\n{}").await.unwrap().json::<u8>().await.unwrap_err(),
        sent("HTTP/1.1 502 No\r\n\r\n").await.unwrap().error_for_status().unwrap_err(),
    ] {
        let classified = ToolError::from_error(&error);
        for text in [error.to_string(), format!("{error:?}"), format!("{classified:?}")] {
            assert_eq!(ending(&ToolError::from(&*text)), "Lost", "{text}");
            assert_eq!(ending(&ToolError::new(Rejected, &text)), "Lost", "{text}");
        }
        assert_eq!(ending(&NotCharged(error).into()), "Lost");
    }
}

#[tokio::test]
async fn a_refused_connection_outweighs_the_words_around_it() {
    let socket = TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let error = get(&format!("http://{}/", socket.local_addr().unwrap())).send().await.unwrap_err();
    assert_eq!(ending(&error.to_string().into()), "Lost");
    assert_eq!(ending(&format!("{error:?}").into()), "Answered");
    assert_eq!(ending(&NotCharged(error).into()), "Refused");
}

#[tokio::test]
async fn the_model_never_reads_the_url() {
    let response = get(&serve_text("HTTP/1.1 404 No\r\n\r\n").await).send().await.unwrap();
    let report = anyhow::Error::new(response.error_for_status().unwrap_err()).context("lookup");
    let error = ToolError::from_error(report.as_ref());
    assert_eq!(error.feedback(), "lookup: HTTP 404 Not Found");
    assert!(error.to_string().contains("/orders?key=[redacted]"));

    assert_eq!(fetch("not a url").await.unwrap_err().signal(), InvalidInput);
}
