//! Fatal signals: say what happened and where, and then die of the same signal, as the program would have.

use crate::linker::Shared;
use crate::memory::Mapping;
use crate::{backtrace, lazy};
use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicPtr, Ordering};

const SIGNALS: [(i32, &str); 6] = [
    (libc::SIGSEGV, "SIGSEGV"),
    (libc::SIGBUS, "SIGBUS"),
    (libc::SIGILL, "SIGILL"),
    (libc::SIGFPE, "SIGFPE"),
    (libc::SIGABRT, "SIGABRT"),
    (libc::SIGTRAP, "SIGTRAP"),
];
const SIGNAL_STACK_BYTES: usize = 256 << 10;
/// The most frames that are looked at. A runaway recursion has many more, all alike.
const MAX_FRAMES: usize = 2000;
/// How much larger stacks are for the interpreter, whose frames hold every value.
const INTERPRETER_STACK_FACTOR: usize = 8;

static ENGINE: AtomicPtr<c_void> = AtomicPtr::new(null_mut());
static INTERPRETS: AtomicBool = AtomicBool::new(false);

unsafe extern "C" {
    fn _Unwind_Backtrace(visit: unsafe extern "C" fn(*mut c_void, *mut c_void) -> i32, state: *mut c_void) -> i32;
    fn _Unwind_GetIPInfo(context: *mut c_void, is_interrupted: *mut i32) -> usize;
    fn pthread_getattr_default_np(attributes: *mut libc::pthread_attr_t) -> i32;
}

/// Writes to standard error without any lock that the guest may hold.
pub fn say(text: &str) {
    // SAFETY: the bytes are valid for that length.
    unsafe { libc::write(2, text.as_ptr().cast(), text.len()) };
}

/// Gives this thread a stack for the handler, which an overflow leaves no other room for.
fn add_signal_stack() {
    static KEY: OnceLock<libc::pthread_key_t> = OnceLock::new();
    unsafe extern "C" fn release(stack: *mut c_void) {
        // SAFETY: the key's values are the boxes made below, and the thread is not in a handler.
        unsafe {
            libc::sigaltstack(&libc::stack_t { ss_sp: null_mut(), ss_flags: libc::SS_DISABLE, ss_size: 0 }, null_mut());
            drop(Box::from_raw(stack.cast::<Mapping>()));
        }
    }
    let Ok(stack) = Mapping::new(SIGNAL_STACK_BYTES) else { return };
    // SAFETY: the stack stays mapped until the thread ends, and the pointers passed are valid.
    unsafe {
        let key = KEY.get_or_init(|| {
            let mut key = 0;
            libc::pthread_key_create(&mut key, Some(release));
            key
        });
        libc::sigaltstack(&libc::stack_t { ss_sp: stack.start as _, ss_flags: 0, ss_size: stack.len }, null_mut());
        libc::pthread_setspecific(*key, Box::into_raw(Box::new(stack)).cast());
    }
}

pub fn install(shared: &Shared<'_>) {
    let interprets = shared.lock().interprets;
    INTERPRETS.store(interprets, Ordering::Relaxed);
    ENGINE.store(std::ptr::from_ref(shared).cast_mut().cast(), Ordering::Release);
    add_signal_stack();
    // SAFETY: the structures are valid when zeroed, and `handle` has the signature that `SA_SIGINFO` asks for.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        (action.sa_sigaction, action.sa_flags) =
            (handle as *const () as usize, libc::SA_SIGINFO | libc::SA_ONSTACK | libc::SA_RESETHAND);
        SIGNALS.iter().for_each(|&(signal, _)| _ = libc::sigaction(signal, &action, null_mut()));
        let mut limit: libc::rlimit = std::mem::zeroed();
        if interprets && libc::getrlimit(libc::RLIMIT_STACK, &mut limit) == 0 {
            limit.rlim_cur = limit.rlim_cur.saturating_mul(INTERPRETER_STACK_FACTOR as u64).min(limit.rlim_max);
            libc::setrlimit(libc::RLIMIT_STACK, &limit);
        }
    }
}

pub fn uninstall(shared: &Shared<'_>) {
    let _ = ENGINE.compare_exchange(
        std::ptr::from_ref(shared).cast_mut().cast(),
        null_mut(),
        Ordering::AcqRel,
        Ordering::Relaxed,
    );
}

type ThreadStart = extern "C-unwind" fn(*mut c_void) -> *mut c_void;

/// The guest's `pthread_create`: the thread gets a signal stack, and room for the interpreter's frames.
///
/// # Safety
/// As for `pthread_create`.
pub unsafe extern "C" fn create_thread(
    thread: *mut libc::pthread_t,
    attributes: *const libc::pthread_attr_t,
    start: ThreadStart,
    argument: *mut c_void,
) -> i32 {
    extern "C-unwind" fn begin(job: *mut c_void) -> *mut c_void {
        // SAFETY: this is the box made below. It is freed at once, since `pthread_exit` skips what follows.
        let (start, argument) = *unsafe { Box::from_raw(job.cast::<(ThreadStart, *mut c_void)>()) };
        if !ENGINE.load(Ordering::Relaxed).is_null() {
            add_signal_stack();
        }
        start(argument)
    }
    // SAFETY: the caller's arguments are valid. The attributes are copied bit for bit and never destroyed.
    unsafe {
        let mut own = attributes.as_ref().copied().unwrap_or_else(|| {
            let mut defaults = std::mem::zeroed();
            pthread_getattr_default_np(&mut defaults);
            defaults
        });
        let (mut address, mut given, mut size) = (null_mut(), 0, 0);
        libc::pthread_attr_getstack(&own, &mut address, &mut given);
        libc::pthread_attr_getstacksize(&own, &mut size);
        // glibc reports the stack's top less its size, and the top is null unless the caller supplied the memory.
        if INTERPRETS.load(Ordering::Relaxed) && (address as usize).wrapping_add(given) == 0 {
            libc::pthread_attr_setstacksize(&mut own, size.saturating_mul(INTERPRETER_STACK_FACTOR));
        }
        let job = Box::into_raw(Box::new((start, argument)));
        let begin = std::mem::transmute::<ThreadStart, extern "C" fn(*mut c_void) -> *mut c_void>(begin);
        let result = libc::pthread_create(thread, &own, begin, job.cast());
        if result != 0 {
            drop(Box::from_raw(job));
        }
        result
    }
}

/// An address within the current instruction of each frame of the interrupted code, innermost first.
fn native_frames() -> Vec<usize> {
    unsafe extern "C" fn visit(context: *mut c_void, frames: *mut c_void) -> i32 {
        const STOP: i32 = 4;
        // SAFETY: the unwinder passes its own context, and the vector that it was given below.
        unsafe {
            let (frames, mut is_interrupted) = (&mut *frames.cast::<Vec<usize>>(), 0);
            let ip = _Unwind_GetIPInfo(context, &mut is_interrupted);
            // What comes before the first interrupted frame is this handler.
            if is_interrupted != 0 || !frames.is_empty() {
                frames.push(ip.wrapping_sub(usize::from(is_interrupted == 0)));
            }
            if frames.len() < MAX_FRAMES { 0 } else { STOP }
        }
    }
    let mut frames = Vec::with_capacity(MAX_FRAMES);
    // SAFETY: `visit` takes this vector.
    unsafe { _Unwind_Backtrace(visit, (&raw mut frames).cast()) };
    frames
}

fn cause(signal: i32, address: usize, is_fault: bool, stack_pointer: usize, rip: usize) -> String {
    match signal {
        libc::SIGABRT => "called `abort`".into(),
        _ if !is_fault => "was sent a fatal signal".into(),
        libc::SIGSEGV if address.abs_diff(stack_pointer) < 1 << 16 => "overflowed its stack".into(),
        libc::SIGSEGV if address == rip => format!("called or jumped to the invalid address {address:#x}"),
        libc::SIGSEGV | libc::SIGBUS => format!("accessed memory that it may not, at {address:#x}"),
        libc::SIGILL => "reached `unreachable`, a trap or an instruction that this processor lacks".into(),
        libc::SIGFPE => "divided by zero, or overflowed a division".into(),
        _ => "reached a breakpoint".into(),
    }
}

unsafe extern "C" fn handle(signal: i32, info: *mut libc::siginfo_t, context: *mut c_void) {
    // SAFETY: the kernel passes valid structures, and the engine stays alive while it is installed.
    unsafe {
        let registers = &mut (*context.cast::<libc::ucontext_t>()).uc_mcontext.gregs;
        let [rip, rsp] = [libc::REG_RIP, libc::REG_RSP].map(|register| registers[register as usize] as usize);
        let (address, is_fault) = ((*info).si_addr() as usize, (*info).si_code > 0);
        let name = SIGNALS.iter().find(|&&(number, _)| number == signal).map_or("", |(_, name)| name);
        if let Some(shared) = ENGINE.swap(null_mut(), Ordering::AcqRel).cast::<Shared<'_>>().as_ref() {
            say(&format!("error: the program {} ({name})\n", cause(signal, address, is_fault, rsp, rip)));
            if signal == libc::SIGSEGV && is_fault && address == rip {
                // There is no code there to unwind from, so go back to the call.
                (registers[libc::REG_RIP as usize], registers[libc::REG_RSP as usize]) =
                    (*(rsp as *const i64) - 1, rsp as i64 + 8);
            }
            let (frames, registers) = (native_frames(), registers.map(|register| register as usize));
            let wait = |_| shared.try_lock().or_else(|| (libc::usleep(10_000), None).1);
            if let Some(mut linker) = (0..100).find_map(wait) {
                say(&lazy::on_own_stack(&mut linker, |linker| {
                    backtrace::describe(linker, &frames, &registers, frames.len() == MAX_FRAMES)
                }));
            }
        }
        // The handler has been reset, and the signal is blocked until this returns.
        libc::raise(signal);
    }
}
