//! The stages of a run, for `-time-passes` and for showing progress on a terminal.

use std::io::{IsTerminal, Write};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

const PATIENCE: Duration = Duration::from_secs(2);
const ERASE_LINE: &str = "\x1b[K";

struct Progress {
    stages: Vec<(&'static str, Instant)>,
    prints_times: bool,
    may_show: bool,
    is_shown: bool,
}

fn progress() -> MutexGuard<'static, Progress> {
    static PROGRESS: Mutex<Progress> =
        Mutex::new(Progress { stages: Vec::new(), prints_times: false, may_show: true, is_shown: false });
    PROGRESS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Nobody may be reading, which is no reason to stop.
fn say(text: &str) {
    let _ = std::io::stderr().write_all(text.as_bytes());
}

/// Ends the current stage of the run, and starts the one called `name`.
pub fn stage(name: &'static str) {
    progress().stages.push((name, Instant::now()));
}

/// Starts the first stage.
pub(crate) fn start(tool: String, prints_times: bool) {
    let start = Instant::now();
    progress().prints_times = prints_times;
    stage("reading");
    if !std::io::stderr().is_terminal() {
        return;
    }
    let show = move || {
        std::thread::sleep(PATIENCE);
        while let mut progress = progress()
            && progress.may_show
            && let Some(&(name, _)) = progress.stages.last()
        {
            say(&format!("{tool}: {name}, {} s{ERASE_LINE}\r", start.elapsed().as_secs()));
            progress.is_shown = true;
            drop(progress);
            std::thread::sleep(Duration::from_millis(250));
        }
    };
    // Without a thread there is just no progress to see.
    let _ = std::thread::Builder::new().spawn(show);
}

/// Leaves the terminal to other output from now on.
pub(crate) fn hide() {
    let mut progress = progress();
    progress.may_show = false;
    if std::mem::take(&mut progress.is_shown) {
        say(ERASE_LINE);
    }
}

/// Ends the last stage.
pub(crate) fn end() {
    hide();
    let (progress, end) = (progress(), Instant::now());
    if progress.prints_times {
        let ends = progress.stages.iter().skip(1).map(|&(_, start)| start).chain([end]);
        for (&(name, start), end) in progress.stages.iter().zip(ends) {
            say(&format!("{:9.4} s  {name}\n", (end - start).as_secs_f64()));
        }
    }
}
