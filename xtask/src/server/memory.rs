//! The server's memory and its GPUs' vitals, sampled in the background.

use std::fs;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use super::tree::{Process, Tree};
use crate::devices::{self, Gpu, Vitals};

const SHORTEST_PAUSE: Duration = Duration::from_millis(500);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);
/// Sampling takes locks in the driver and in the server's address space, so it rests this many
/// times as long as it worked.
const REST_FACTOR: u32 = 20;

/// In MiB. What could not be measured is absent.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Memory {
    pub gpu_mb: Option<f64>,
    pub host_mb: Option<f64>,
}

/// Dropping it ends the sampling.
pub struct Sampler {
    shared: Arc<Shared>,
    thread: Option<JoinHandle<()>>,
}

struct Shared {
    tree: Arc<Tree>,
    gpus: Vec<Gpu>,
    /// Then the memory in use on them is not this server's alone.
    shares_gpus: bool,
    samples: Mutex<Vec<(Instant, Memory)>>,
    vitals: Mutex<Vec<(Instant, Vitals)>>,
    counts_host: AtomicBool,
    is_over: AtomicBool,
}

impl Sampler {
    pub fn start(tree: Arc<Tree>, gpus: &[Gpu], shares_gpus: bool) -> Self {
        let shared = Arc::new(Shared {
            tree,
            gpus: gpus.to_vec(),
            shares_gpus,
            samples: Mutex::default(),
            vitals: Mutex::default(),
            counts_host: true.into(),
            is_over: false.into(),
        });
        let thread = thread::spawn({
            let shared = Arc::clone(&shared);
            move || shared.keep_sampling()
        });
        Self { shared, thread: Some(thread) }
    }

    pub fn leave_out_host(&self) {
        self.shared.counts_host.store(false, Ordering::SeqCst);
    }

    pub fn sample(&self) -> Memory {
        self.highest([self.shared.sample()])
    }

    pub fn peak(&self) -> Memory {
        self.shared.sample();
        self.highest(self.shared.samples().iter().map(|(_, memory)| *memory))
    }

    pub fn peak_between(&self, from: Instant, to: Instant) -> Memory {
        let samples = self.between(from, to);
        if samples.is_empty() { self.sample() } else { self.highest(samples) }
    }

    pub fn between(&self, from: Instant, to: Instant) -> Vec<Memory> {
        let samples = self.shared.samples();
        let within = samples.iter().filter(|(at, _)| (from..=to).contains(at));
        within.map(|(_, memory)| self.highest([*memory])).collect()
    }

    pub fn vitals(&self, spans: &[Range<Instant>]) -> Vec<Vitals> {
        let all = self.shared.vitals.lock().expect("no holder panics");
        let within = |span: &Range<Instant>| {
            let [from, to] =
                [span.start, span.end].map(|edge| all.partition_point(|(at, _)| *at < edge));
            all[from..to].iter().map(|(_, vitals)| *vitals)
        };
        spans.iter().flat_map(within).collect()
    }

    pub fn cpu_ticks(&self) -> Option<u64> {
        let is_in_sight = self.shared.counts_host.load(Ordering::SeqCst);
        is_in_sight.then(|| self.shared.tree.members().iter().map(|process| process.ticks).sum())
    }

    fn highest(&self, samples: impl IntoIterator<Item = Memory>) -> Memory {
        let higher = |a: Option<f64>, b| a.into_iter().chain(b).reduce(f64::max);
        let counts_host = self.shared.counts_host.load(Ordering::SeqCst);
        samples.into_iter().fold(Memory::default(), |peak, sample| Memory {
            gpu_mb: higher(peak.gpu_mb, sample.gpu_mb),
            host_mb: higher(peak.host_mb, sample.host_mb).filter(|_| counts_host),
        })
    }
}

impl Drop for Sampler {
    fn drop(&mut self) {
        self.shared.is_over.store(true, Ordering::SeqCst);
        if let Some(thread) = self.thread.take() {
            thread.thread().unpark();
            let _ = thread.join();
        }
    }
}

impl Shared {
    fn keep_sampling(&self) {
        let mut pause = SHORTEST_PAUSE;
        loop {
            thread::park_timeout(pause);
            if self.is_over.load(Ordering::SeqCst) {
                return;
            }
            let since = Instant::now();
            self.sample();
            let (vitals, at) = (devices::vitals(&self.gpus), Instant::now());
            self.vitals
                .lock()
                .expect("no holder panics")
                .extend(vitals.into_iter().map(|it| (at, it)));
            pause = (since.elapsed() * REST_FACTOR).clamp(SHORTEST_PAUSE, LONGEST_PAUSE);
        }
    }

    fn sample(&self) -> Memory {
        let at = Instant::now();
        let own = if self.shares_gpus { &[][..] } else { &self.gpus };
        let used = devices::used_mb(own).ok().filter(|used| !used.is_empty());
        let gpu_mb = used.and_then(|used| used.into_iter().sum());
        let host_mb = self.tree.members().iter().filter_map(share_mb).reduce(|a, b| a + b);
        let memory = Memory { gpu_mb, host_mb };
        self.samples().push((at, memory));
        memory
    }

    fn samples(&self) -> MutexGuard<'_, Vec<(Instant, Memory)>> {
        self.samples.lock().expect("no holder panics")
    }
}

/// The proportional set size: a page that several processes map is split between them.
fn share_mb(process: &Process) -> Option<f64> {
    let read = |file| fs::read(process.path(file));
    // Sandboxed kernels have only the long form.
    let maps = read("smaps_rollup").or_else(|_| read("smaps")).ok()?;
    let kib = |line: &str| line.strip_prefix("Pss:")?.trim_end_matches("kB").trim().parse().ok();
    let total: f64 = String::from_utf8_lossy(&maps).lines().filter_map::<f64, _>(kib).sum();
    (total > 0.0).then_some(total / 1024.0)
}
