//! Several processes on one file.

use std::process::Stdio;

use resilience::{Decision, Stop, sqlite};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::process::{Child, ChildStdout, Command};

use crate::shop::{Shop, call, order};

const DIRECTORY: &str = "SQLITE_TEST_DIRECTORY";
const ANSWER: &str = "answer: ";

/// Obeys one command on each line of its input.
#[tokio::test]
#[ignore = "the other tests start this as their child process"]
async fn child() {
    let Some(directory) = std::env::var_os(DIRECTORY) else { return };
    let shop = Shop::at(directory.into());
    let runner = shop.runner().await;
    let (mut commands, mut run) = (BufReader::new(tokio::io::stdin()).lines(), None);
    while let Some(command) = commands.next_line().await.unwrap() {
        let answer = match command.split_once(' ').unwrap() {
            ("start", id) => runner.start().id(id).scope("customer").await.map(|started| {
                run = Some(started);
                "started".to_owned()
            }),
            ("approve", id) => {
                let approval = &runner.journal().history(id).await.unwrap().approvals()[0];
                runner.journal().decide(approval, Decision::Approve).await.unwrap();
                Ok("approved".to_owned())
            }
            ("say", text) => {
                let task = crate::chats::cashier(&shop).await.run(text).id(text);
                Ok(task.conversation("chat").await.unwrap().output)
            }
            (tool, name) => {
                let outcome = run.as_ref().unwrap().call(tool, &order(name)).await;
                outcome.map(|outcome| outcome.text().replace('\n', " "))
            }
        };
        println!("{ANSWER}{}", answer.unwrap_or_else(|stop| stop.to_string()));
    }
}

pub(crate) struct Process {
    child: Child,
    answers: Lines<BufReader<ChildStdout>>,
}

impl Process {
    pub(crate) fn new(shop: &Shop) -> Self {
        Self::after(shop, "true")
    }

    /// Starts the child from a shell that has run `setup`.
    fn after(shop: &Shop, setup: &str) -> Self {
        let script = format!("{setup}; exec \"$0\" processes::child --exact --ignored --nocapture");
        let mut child = Command::new("sh")
            .args(["-c", &script])
            .arg(std::env::current_exe().unwrap())
            .env(DIRECTORY, &shop.directory)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .kill_on_drop(true)
            .spawn()
            .unwrap();
        Self { answers: BufReader::new(child.stdout.take().unwrap()).lines(), child }
    }

    pub(crate) async fn tell(&mut self, command: &str) {
        let input = self.child.stdin.as_mut().unwrap();
        input.write_all(format!("{command}\n").as_bytes()).await.unwrap();
    }

    async fn answer(&mut self) -> String {
        loop {
            let line = self.answers.next_line().await.unwrap().expect("the child has ended");
            if let Some((_, answer)) = line.split_once(ANSWER) {
                return answer.to_owned();
            }
        }
    }

    pub(crate) async fn ask(&mut self, command: &str) -> String {
        self.tell(command).await;
        self.answer().await
    }

    pub(crate) async fn kill(mut self) {
        self.child.kill().await.unwrap();
    }
}

/// Gives all processes the same command at once.
async fn ask_all(processes: &mut [Process], command: impl Fn(usize) -> String) -> Vec<String> {
    for (number, process) in processes.iter_mut().enumerate() {
        process.tell(&command(number)).await;
    }
    let mut answers = Vec::new();
    for process in processes {
        answers.push(process.answer().await);
    }
    answers
}

#[tokio::test]
async fn one_process_drives_a_run_until_it_dies() {
    let shop = Shop::new();
    let mut processes: Vec<_> = (0..3).map(|_| Process::new(&shop)).collect();
    let answers = ask_all(&mut processes, |_| "start run".to_owned()).await;
    let is_busy = |answer: &String| *answer == Stop::Busy.to_string();
    assert_eq!(answers.iter().filter(|answer| is_busy(answer)).count(), 2, "{answers:?}");

    let mut driver = processes.remove(answers.iter().position(|answer| !is_busy(answer)).unwrap());
    assert_eq!(driver.ask("mail a").await, "did mail a");
    driver.kill().await;
    assert_eq!(processes[0].ask("start run").await, "started");
    assert_eq!(processes[0].ask("mail a").await, "did mail a");
    assert_eq!(shop.calls(), ["mail a"]);
    assert_eq!(shop.files().keys().filter(|name| name.starts_with("-lock-")).count(), 1);
}

#[tokio::test]
async fn processes_in_one_scope_share_each_key() {
    let shop = Shop::new();
    let mut processes: Vec<_> = (0..3).map(|_| Process::new(&shop)).collect();
    ask_all(&mut processes, |number| format!("start run{number}")).await;
    let keys = (0..20).map(|key| key.to_string()).chain(["slow".to_owned()]);
    let charges: Vec<_> = keys.map(|key| format!("charge {key}")).collect();
    for charge in &charges {
        let answers = ask_all(&mut processes, |_| charge.clone()).await;
        assert!(
            answers.iter().all(|answer| answer.ends_with(&format!("did {charge}"))),
            "{answers:?}"
        );
        assert_eq!(answers.iter().filter(|answer| answer.contains("stored result")).count(), 2);
    }
    assert_eq!(shop.calls(), charges);
}

#[tokio::test]
async fn the_write_of_a_killed_process_holds_its_key_in_the_scope() {
    let shop = Shop::new();
    let mut killed = Process::new(&shop);
    killed.ask("start first").await;
    killed.tell("wire stuck").await;
    shop.until_called("wire stuck").await;
    killed.kill().await;

    let run = shop.runner().await.start().scope("customer").await.unwrap();
    assert!(run.call("wire", &order("stuck")).await.unwrap().doubt().is_some());
    assert_eq!(shop.calls(), ["wire stuck"]);
}

#[tokio::test]
async fn another_process_approves_a_call() {
    let shop = Shop::new();
    for is_kept_open in [false, true] {
        let id = format!("open={is_kept_open}");
        let mut run = shop.start(&id).await;
        assert!(matches!(run.call("refund", &order(&id)).await, Err(Stop::Approval(_))));
        assert_eq!(Process::new(&shop).ask(&format!("approve {id}")).await, "approved");
        if !is_kept_open {
            drop(run);
            run = shop.start(&id).await;
        }
        call(&run, "refund", &id).await;
        assert!(matches!(run.call("refund", &order("other")).await, Err(Stop::Approval(_))));
    }
    assert_eq!(shop.calls(), ["refund open=false", "refund open=true"]);
}

#[tokio::test]
async fn on_a_full_disk_no_write_runs_unrecorded() {
    for blocks in [300, 330, 360, 390] {
        let shop = Shop::new();
        let mut process = Process::after(&shop, &format!("trap '' XFSZ; ulimit -f {blocks}"));
        assert_eq!(process.ask("start run").await, "started");
        let mut last = String::new();
        for number in 0..40 {
            last = process.ask(&format!("charge {number}")).await;
        }
        assert!(last.contains("the journal failed"), "{last}");
        process.kill().await;

        let journal = sqlite::open_existing(shop.path()).await.unwrap();
        let writes = journal.history("run").await.unwrap().writes;
        let is_recorded = |call: &String| {
            writes.iter().any(|write| write.arguments == order(&call["charge ".len()..]))
        };
        assert!(!shop.calls().is_empty() && shop.calls().iter().all(is_recorded));
    }
}
