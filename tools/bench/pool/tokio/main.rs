//! tokio's spawn_blocking, on the workload of workload.h. A runtime has one blocking pool, so each
//! pool is a runtime, and each caller a current-thread runtime of its own.

use std::io::Read;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;
use tokio::runtime::{Builder, Runtime};

#[repr(align(128))]
struct Counter(AtomicU64);

async fn keep_one_going(pools: &[Runtime], first: usize, task: Duration, completed: &Counter) {
    for pool in pools.iter().cycle().skip(first) {
        let work = move || {
            if !task.is_zero() {
                std::thread::sleep(task)
            }
        };
        pool.spawn_blocking(work).await.unwrap();
        completed.0.store(completed.0.load(Relaxed) + 1, Relaxed);
    }
}

fn main() {
    let work: Vec<usize> = std::env::args().skip(1).map(|a| a.parse().unwrap()).collect();
    let (in_flight, task) = (work[3], Duration::from_micros(work[4] as u64));
    let new_pool = |_| Builder::new_current_thread().max_blocking_threads(work[2]).build().unwrap();
    let pools: &'static [Runtime] = Vec::leak((0..work[1]).map(new_pool).collect());
    let counters: &'static [Counter] = Vec::leak((0..work[0]).map(|_| Counter(0.into())).collect());
    for completed in counters {
        std::thread::spawn(move || {
            let caller = Builder::new_current_thread().build().unwrap();
            for first in 0..in_flight {
                caller.spawn(keep_one_going(pools, first, task, completed));
            }
            caller.block_on(std::future::pending::<()>())
        });
    }
    for _ in std::io::stdin().bytes() {
        println!("{}", counters.iter().map(|c| c.0.load(Relaxed)).sum::<u64>());
    }
    std::process::exit(0)
}
