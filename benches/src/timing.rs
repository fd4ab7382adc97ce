//! Times contenders in alternating short batches, so that a busy machine slows them all alike.

use std::fmt;
use std::hint::black_box;
use std::time::{Duration, Instant};

use alloc_counter::{allow_alloc, count_alloc};
use anyhow::{Context, Result, ensure};
use tokio::runtime::{Builder, Runtime};

const BATCH: Duration = Duration::from_micros(500);
const TIME_PER_ROW: Duration = Duration::from_secs(2);
const MIN_ROUNDS: usize = 3;
const MAX_ROUNDS: usize = 201;

/// The command line: `[ROW [CONTENDER [CALLS]]]`.
///
/// The first two select the names that contain them. `CALLS` fixes the amount of work, for a
/// profiler: the difference between two such runs is the cost of the extra calls.
#[derive(Debug)]
pub struct Filter {
    row: String,
    contender: String,
    calls: Option<u32>,
}

impl Filter {
    /// Reads the arguments of this process.
    pub fn from_args() -> Result<Self> {
        let mut arguments = std::env::args().skip(1).map(|argument| argument.to_lowercase());
        let row = arguments.next().unwrap_or_default();
        let contender = arguments.next().unwrap_or_default();
        let calls = arguments.next().map(|calls| calls.parse()).transpose();
        Ok(Self { row, contender, calls: calls.context("usage: [ROW [CONTENDER [CALLS]]]")? })
    }

    /// Whether this row is to be measured.
    pub fn wants_row(&self, name: &str) -> bool {
        name.to_lowercase().contains(&self.row)
    }

    /// Whether this contender is to be measured.
    pub fn wants_contender(&self, name: &str) -> bool {
        name.to_lowercase().contains(&self.contender)
    }
}

/// A result in a contender's own type, so that nobody pays for a conversion.
pub trait Answer {
    /// What the model would read.
    fn text(&self) -> &str;
}

impl Answer for String {
    fn text(&self) -> &str {
        self
    }
}

impl Answer for resilience::Outcome {
    fn text(&self) -> &str {
        self.text()
    }
}

/// What every answer of a contender must be.
#[derive(Clone, Copy, Debug)]
pub enum Expect<'a> {
    /// This text.
    Exactly(&'a str),
    /// A text with this in it, for errors, which each contender words in its own way.
    Mention(&'a str),
}

impl Expect<'_> {
    /// Fails unless the answer is as expected.
    pub fn check(self, answer: &impl Answer) -> Result<()> {
        let text = answer.text();
        let is_right = match self {
            Self::Exactly(expected) => text == expected,
            Self::Mention(expected) => text.contains(expected),
        };
        ensure!(is_right, "expected {self:?}, but got {text:.300}");
        Ok(())
    }

    /// Times so many calls, and checks the answer of the last.
    pub async fn time<A: Answer>(
        self,
        calls: u32,
        mut call: impl AsyncFnMut() -> Result<A>,
    ) -> Result<Duration> {
        let start = Instant::now();
        for _ in 1..calls {
            black_box(call().await?);
        }
        self.check(&call().await?)?;
        Ok(start.elapsed())
    }
}

/// One way to do a row's work.
pub struct Contender<'a> {
    name: &'static str,
    batch: Box<dyn FnMut(u32) -> Result<Duration> + 'a>,
}

impl<'a> Contender<'a> {
    /// One that awaits `call` again and again.
    pub fn new<A: Answer>(
        name: &'static str,
        runtime: &'a Runtime,
        expect: Expect<'a>,
        mut call: impl AsyncFnMut() -> Result<A> + 'a,
    ) -> Self {
        Self::from_batch(name, move |calls| runtime.block_on(expect.time(calls, &mut call)))
    }

    /// One that makes the given number of calls in its own way, and says how long they took.
    pub fn from_batch(name: &'static str, batch: impl FnMut(u32) -> Result<Duration> + 'a) -> Self {
        Self { name, batch: Box::new(batch) }
    }

    /// Its name in tables and filters.
    pub fn name(&self) -> &'static str {
        self.name
    }

    /// The counter is off meanwhile, which leaves one thread-local test in each allocation.
    fn nanos_per_call(&mut self, calls: u32) -> Result<f64> {
        let time = allow_alloc(|| (self.batch)(calls)).context(self.name)?;
        Ok(time.as_secs_f64() * 1e9 / f64::from(calls))
    }

    /// A reallocation counts as one. Only this thread is seen.
    fn allocations_per_call(&mut self, calls: u32) -> Result<f64> {
        let ((new, resized, _), ran) = count_alloc(|| (self.batch)(calls));
        ran.context(self.name)?;
        Ok((new + resized) as f64 / f64::from(calls))
    }

    /// Warms up, and finds how many calls fill a batch.
    fn batch_size(&mut self) -> Result<u32> {
        let fastest = [self.nanos_per_call(1)?, self.nanos_per_call(1)?, self.nanos_per_call(2)?];
        let fastest = fastest.into_iter().fold(f64::INFINITY, f64::min);
        Ok((BATCH.as_secs_f64() * 1e9 / fastest).clamp(1.0, 1e4) as u32)
    }
}

impl fmt::Debug for Contender<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name)
    }
}

/// The cost of one call.
#[derive(Clone, Copy, Debug)]
pub struct Cost {
    /// The median over the rounds.
    pub nanos: f64,
    /// Zero unless the binary's allocator is [`alloc_counter::AllocCounterSystem`].
    pub allocations: f64,
}

/// The costs of the contenders, in their order. One that the filter leaves out has none.
pub fn race(filter: &Filter, contenders: Vec<Contender<'_>>) -> Result<Vec<Option<Cost>>> {
    let mut costs = vec![None; contenders.len()];
    let mut lanes = Vec::new();
    for (index, mut contender) in contenders.into_iter().enumerate() {
        if filter.wants_contender(contender.name) {
            let calls = filter.calls.map_or_else(|| contender.batch_size(), Ok)?;
            lanes.push((index, contender, calls.max(1), Vec::new()));
        }
    }
    let rounds = if filter.calls.is_some() { 1 } else { MAX_ROUNDS };
    let start = Instant::now();
    for round in 0..rounds {
        if round >= MIN_ROUNDS && start.elapsed() > TIME_PER_ROW {
            break;
        }
        // Nobody always finds the caches and the heap as one other contender left them.
        fastrand::shuffle(&mut lanes);
        for (_, contender, calls, times) in &mut lanes {
            times.push(contender.nanos_per_call(*calls)?);
        }
    }
    for (index, mut contender, calls, times) in lanes {
        let counted = if filter.calls.is_some() { 1 } else { calls };
        let allocations = contender.allocations_per_call(counted)?;
        costs[index] = median(times).map(|nanos| Cost { nanos, allocations });
    }
    Ok(costs)
}

/// The middle value, if there is any.
pub fn median(mut values: Vec<f64>) -> Option<f64> {
    values.sort_by(f64::total_cmp);
    values.get(values.len() / 2).copied()
}

/// A runtime on the calling thread, where its allocations are counted.
pub fn runtime() -> Result<Runtime> {
    // Until it has freed a large block, glibc shrinks the heap eagerly. A contender whose buffers
    // happened to lie at its end would pay for page faults that a long-lived process does not have.
    drop(black_box(Vec::<u8>::with_capacity(16 << 20)));
    Ok(Builder::new_current_thread().enable_all().build()?)
}
