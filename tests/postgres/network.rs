//! What crosses the wire, and what happens when the wire is cut.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

use crate::{Shop, call, connect, fresh};

#[derive(Default)]
struct Wire {
    round_trips: AtomicU32,
    commits: AtomicU32,
    /// Each commit whose number is a multiple of this is passed on, and then its connection is cut.
    cut_every: AtomicU32,
}

/// The URL of a new schema behind a proxy.
async fn proxied(wire: &Arc<Wire>) -> String {
    let (url, wire) = (fresh("POSTGRES_URL"), Arc::clone(wire));
    let server = url.split(['@', '/']).nth(3).unwrap().to_owned();
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = url.replace(&server, &listener.local_addr().unwrap().to_string());
    tokio::spawn(async move {
        while let Ok((client, _)) = listener.accept().await {
            tokio::spawn(relay(
                client,
                TcpStream::connect(&server).await.unwrap(),
                Arc::clone(&wire),
            ));
        }
    });
    url + "&sslmode=disable"
}

async fn relay(
    mut client: TcpStream,
    mut server: TcpStream,
    wire: Arc<Wire>,
) -> std::io::Result<()> {
    let (mut request, mut answer, mut is_asked) = (vec![0; 1 << 16], vec![0; 1 << 16], false);
    client.set_nodelay(true).and(server.set_nodelay(true))?;
    loop {
        tokio::select! {
            count = client.read(&mut request) => {
                let request = &request[..count?];
                server.write_all(request).await?;
                wire.round_trips.fetch_add(u32::from(!std::mem::replace(&mut is_asked, true)), SeqCst);
                let is_cut = String::from_utf8_lossy(request).contains("journal_commit('")
                    && (wire.commits.fetch_add(1, SeqCst) + 1).is_multiple_of(wire.cut_every.load(SeqCst));
                if request.is_empty() || is_cut {
                    return Ok(());
                }
            }
            count = server.read(&mut answer) => match count? {
                0 => return Ok(()),
                count => {
                    is_asked = false;
                    client.write_all(&answer[..count]).await?;
                }
            }
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs a server"]
async fn a_step_takes_one_round_trip_and_a_write_three() {
    let wire = Arc::default();
    let run = Shop::default().runner(connect(&proxied(&wire).await).await).start().await.unwrap();
    for (tool, each) in [("look", 1), ("charge", 3)] {
        wire.round_trips.store(0, SeqCst);
        for order in 0..100 {
            call(&run, tool, order).await;
        }
        assert_eq!(wire.round_trips.load(SeqCst) / 100, each, "{tool}");
    }
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs a server"]
async fn a_connection_that_is_cut_in_mid_commit_repeats_nothing() {
    let (wire, shop) = (Arc::default(), Shop::default());
    let runner = shop.runner(connect(&proxied(&wire).await).await);
    let run = runner.start().id("run").await.unwrap();
    wire.cut_every.store(5, SeqCst);
    for order in 0..20 {
        call(&run, "charge", order).await;
    }
    let history = runner.journal().history("run").await.unwrap();
    assert_eq!((shop.sorted(), history.steps.len()), (Vec::from_iter(0..20), 20));
    assert!(history.writes.iter().all(|write| write.stands()));
    assert!(wire.commits.load(SeqCst) > 50, "no commit was cut");
}
