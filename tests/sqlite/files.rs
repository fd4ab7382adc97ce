//! Which files are taken for a journal, and what lies beside one.

use std::collections::BTreeMap;
use std::fs;

use resilience::sqlite;
use rusqlite::config::DbConfig;
use tokio::task::JoinSet;

use crate::shop::{Shop, call};

async fn used() -> Shop {
    let shop = Shop::new();
    let run = shop.start("run").await;
    for number in 0..10 {
        call(&run, "charge", number).await;
    }
    shop
}

fn contents(shop: &Shop) -> BTreeMap<String, Vec<u8>> {
    // The index of the log is memory that SQLite shares through a file.
    let files = shop.files().into_iter().filter(|(name, _)| name != "-shm");
    files.map(|(name, path)| (name, fs::read(path).unwrap())).collect()
}

async fn assert_refused(shop: &Shop, why: &str) {
    let before = contents(shop);
    for opened in [sqlite::open(shop.path()).await, sqlite::open_existing(shop.path()).await] {
        let error = opened.expect_err(why).to_string();
        assert!(error.contains(why) && error.contains("journal.db"), "{error}");
    }
    assert!(contents(shop) == before, "a file that {why} was changed");
}

#[tokio::test]
async fn a_newer_file_is_refused() {
    let shop = used().await;
    shop.sql("PRAGMA user_version = 99");
    assert_refused(&shop, "has format 99, which is newer").await;
}

#[tokio::test]
async fn a_newer_file_keeps_the_log_of_its_killed_process() {
    let shop = used().await;
    let killed = shop.sql("PRAGMA user_version = 99");
    killed.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true).unwrap();
    drop(killed);
    assert!(!contents(&shop)["-wal"].is_empty());
    assert_refused(&shop, "newer").await;

    fs::write(shop.path(), "").unwrap();
    assert_refused(&shop, "is damaged").await;
}

#[tokio::test]
async fn a_foreign_file_is_refused() {
    for text in ["x", "name,price\n", &"some notes\n".repeat(1024), &"\0".repeat(8192)] {
        let shop = Shop::new();
        fs::write(shop.path(), text).unwrap();
        assert_refused(&shop, "is not a journal").await;
    }
    for sql in [
        "CREATE TABLE runs (id)",
        "PRAGMA journal_mode = WAL; CREATE TABLE people (name); PRAGMA user_version = 1",
        "PRAGMA application_id = 7",
    ] {
        let shop = Shop::new();
        shop.sql(sql);
        assert_refused(&shop, "is not a journal").await;
    }
}

#[tokio::test]
async fn a_damaged_file_is_refused() {
    let shop = used().await;
    let whole = fs::read(shop.path()).unwrap();
    for length in [100, 4096, whole.len() / 2, whole.len() - 4096, whole.len() - 1] {
        fs::write(shop.path(), &whole[..length]).unwrap();
        assert_refused(&shop, "is damaged").await;
    }
    for page in (4096..whole.len()).step_by(4096) {
        let mut damaged = whole.clone();
        damaged[page..page + 4096].fill(0);
        fs::write(shop.path(), damaged).unwrap();
        assert_refused(&shop, "is damaged").await;
    }
    fs::write(shop.path(), whole).unwrap();
    shop.sql("DROP TABLE holds");
    assert_refused(&shop, "is damaged").await;
}

#[tokio::test]
async fn no_flipped_bit_makes_a_write_run_again() {
    let shop = used().await;
    let (whole, calls) = (fs::read(shop.path()).unwrap(), shop.calls());
    let used: Vec<_> = (0..whole.len()).filter(|at| whole[*at] != 0).collect();
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..100 {
        let (mut damaged, at) = (whole.clone(), *random.choice(&used).unwrap());
        damaged[at] ^= 1 << random.u8(..8);
        fs::write(shop.path(), damaged).unwrap();
        let Ok(journal) = sqlite::open(shop.path()).await else { continue };
        let runner = resilience::Runner::new(crate::shop::toolbox(shop.tools()));
        let Ok(run) = runner.with_journal(journal).start().id("run").await else { continue };
        for number in 0..10 {
            assert_eq!(call(&run, "charge", number).await, format!("did charge {number}"));
        }
        assert_eq!(shop.calls(), calls, "byte {at}");
    }
}

#[tokio::test]
async fn open_existing_creates_nothing() {
    let shop = Shop::new();
    let error = sqlite::open_existing(shop.path()).await.unwrap_err();
    assert!(error.to_string().starts_with("there is no journal at"), "{error}");
    assert!(shop.files().is_empty());

    fs::write(shop.path(), "").unwrap();
    sqlite::open_existing(shop.path()).await.unwrap_err();
    assert_eq!(contents(&shop), [(String::new(), Vec::new())].into());
}

#[tokio::test]
async fn a_path_that_can_hold_no_journal_is_named() {
    let shop = Shop::new();
    for path in [shop.directory.clone(), shop.directory.join("missing").join("journal.db")] {
        let error = sqlite::open(&path).await.unwrap_err();
        assert!(error.to_string().contains(path.to_str().unwrap()), "{error}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn many_may_create_one_journal_together() {
    for _ in 0..5 {
        let shop = Shop::new();
        let start = |number: u32| {
            let shop = shop.clone();
            async move { drop(shop.start(&number.to_string()).await) }
        };
        (0..6).map(start).collect::<JoinSet<_>>().join_all().await;
        assert_eq!(shop.journal().await.runs().await.unwrap().len(), 6);
    }
}

#[tokio::test]
async fn a_closed_journal_is_one_file_that_reading_does_not_change() {
    let shop = used().await;
    let before = contents(&shop);
    assert_eq!(shop.files().into_keys().collect::<Vec<_>>(), [""]);
    sqlite::open_existing(shop.path()).await.unwrap().history("run").await.unwrap();
    assert!(contents(&shop) == before);
}

#[cfg(unix)]
#[tokio::test]
async fn every_file_is_private() {
    use std::os::unix::fs::PermissionsExt;

    for is_touched in [false, true] {
        let shop = Shop::new();
        if is_touched {
            fs::write(shop.path(), "").unwrap();
            fs::set_permissions(shop.path(), fs::Permissions::from_mode(0o666)).unwrap();
        }
        let _run = shop.start("run").await;
        let mode = |path| fs::metadata(path).unwrap().permissions().mode() & 0o777;
        assert_eq!(shop.files().into_values().map(mode).collect::<Vec<_>>(), [0o600; 4]);
    }
}

#[cfg(unix)]
#[tokio::test]
async fn a_link_leads_to_the_same_leases() {
    let (shop, other) = (Shop::new(), Shop::new());
    let _run = shop.start("run").await;
    std::os::unix::fs::symlink(shop.path(), other.path()).unwrap();
    assert_eq!(other.runner().await.start().id("run").await.unwrap_err(), resilience::Stop::Busy);
}
