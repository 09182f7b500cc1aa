//! How many threads to work with.

/// What one more thread costs under `ulimit -v`: its malloc arena while that is being aligned, its stack, and its work.
const ADDRESS_SPACE_PER_THREAD: u64 = 512 << 20;
/// More do not help, and login nodes with hundreds of cores count threads against `ulimit -u`.
const MOST: u64 = 16;

/// Keeps the thread pool within the machine's limits. Where there are none to mind, it starts on first use.
pub fn fit_to_limits() {
    let cores = std::thread::available_parallelism().map_or(1, |cores| cores.get() as u64);
    let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: libc::RLIM_INFINITY };
    // SAFETY: the pointer is to one live `rlimit`, which a failure leaves as it is.
    unsafe { libc::getrlimit(libc::RLIMIT_AS, &mut limit) };
    let threads = (limit.rlim_cur / ADDRESS_SPACE_PER_THREAD).clamp(1, MOST);
    if threads < cores && std::env::var_os("RAYON_NUM_THREADS").is_none() {
        // It fails only if the pool exists, or if not even these few threads can start.
        let _ = rayon::ThreadPoolBuilder::new().num_threads(threads as usize).build_global();
    }
}
