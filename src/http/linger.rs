//! Keeps a connection's thread awake for a moment after each request.
//!
//! Waking a core that has gone idle takes longer than a prediction, in a virtual machine above all.

use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::Notify;

use crate::service::Service;

const MOMENT: Duration = Duration::from_micros(100);
/// A core that is gone for this long when it is offered has other work. A thread that sleeps gets it back sooner.
const TAKEN: Duration = Duration::from_millis(2);
const BACK_OFF: Duration = Duration::from_secs(1);

thread_local!(static REQUESTED: Arc<Notify> = Arc::default());

pub fn note_request() {
    REQUESTED.with(|requested| requested.notify_one());
}

/// Runs beside the thread's connections, and never ends.
pub async fn linger(service: Service) {
    let requested = REQUESTED.with(Arc::clone);
    loop {
        requested.notified().await;
        if service.is_training() || !stay_awake().await {
            tokio::time::sleep(BACK_OFF).await;
        }
    }
}

/// Says whether the core was free for it.
async fn stay_awake() -> bool {
    let started = Instant::now();
    while started.elapsed() < MOMENT {
        let offered = Instant::now();
        std::thread::yield_now();
        if offered.elapsed() > TAKEN {
            return false;
        }
        // The runtime now looks at the sockets without waiting.
        tokio::task::yield_now().await;
    }
    true
}
