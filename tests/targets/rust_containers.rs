//! Keeps blocks in each container of Rust's standard library, each in a static of its own.
//! It builds with rustc 1.63; `--cfg lazy` adds what came later.
#![allow(dead_code)]
use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet, BinaryHeap, HashMap, HashSet, LinkedList, VecDeque};
use std::future::Future;
use std::mem::MaybeUninit;
use std::pin::Pin;
use std::rc::Rc;
use std::sync::{Arc, Mutex, RwLock, Weak};
use std::task::{Context, Wake};

struct Event {
    id: u64,
    text: String,
}

struct Session {
    user: String,
    payload: Vec<u8>,
}

macro_rules! leaves {
    ($($name:ident)*) => { $(#[derive(Default)] struct $name([u64; 5]);)* };
}
leaves!(InSlice InDeque InTree InList InCell InRefCell InClosure InFuture InCircle InLeft InRight
        InNiche InOk InLazy InOnce InLeak InArcDyn InArcSlice InLocked InUncertain Stale);

trait Shape: Send + Sync {
    fn corners(&self) -> usize;
}

struct Circle {
    inside: Box<InCircle>,
}

struct Square {
    inside: Box<InArcDyn>,
}

impl Shape for Circle {
    fn corners(&self) -> usize {
        self.inside.0.len()
    }
}

#[repr(align(16))]
struct Aligned {
    inside: Box<InLocked>,
}

impl Shape for Aligned {
    fn corners(&self) -> usize {
        self.inside.0.len() + 2
    }
}

impl Shape for Square {
    fn corners(&self) -> usize {
        self.inside.0.len()
    }
}

enum Tagged {
    Left(Box<InLeft>),
    Right { boxed: Box<InRight> },
    Number(usize),
}

enum Niched {
    Nothing,
    Less,
    Full(Vec<InNiche>),
}

struct Parent {
    children: Mutex<Vec<Arc<Child>>>,
}

struct Child {
    parent: Weak<Parent>,
}

struct Local {
    cell: Cell<Option<Box<InCell>>>,
    shared: Rc<RefCell<Vec<InRefCell>>>,
}
unsafe impl Send for Local {}

type Task = Pin<Box<dyn Future<Output = usize> + Send>>;
type Slot<T> = Mutex<Option<T>>;

static EVENTS: Mutex<Vec<Event>> = Mutex::new(Vec::new());
static SESSIONS: RwLock<Option<HashMap<u64, Session>>> = RwLock::new(None);
static WORDS: Slot<HashSet<String>> = Mutex::new(None);
static TREE: Slot<BTreeMap<String, Box<InTree>>> = Mutex::new(None);
static SORTED: Slot<BTreeSet<Box<str>>> = Mutex::new(None);
static DEQUE: Slot<VecDeque<Box<InDeque>>> = Mutex::new(None);
static LIST: Slot<LinkedList<InList>> = Mutex::new(None);
static HEAP: Slot<BinaryHeap<u32>> = Mutex::new(None);
static SLICE: Slot<Box<[Box<InSlice>]>> = Mutex::new(None);
static SHAPES: Mutex<Vec<Box<dyn Shape>>> = Mutex::new(Vec::new());
static SHARED_SHAPE: Slot<Arc<dyn Shape>> = Mutex::new(None);
static LOCKED_SHAPE: Slot<Arc<Mutex<dyn Shape>>> = Mutex::new(None);
static SHARED_SLICE: Slot<Arc<[Box<InArcSlice>]>> = Mutex::new(None);
static SHARED_TEXT: Slot<Arc<str>> = Mutex::new(None);
static CALLBACK: Slot<Box<dyn Fn() -> usize + Send>> = Mutex::new(None);
static STARTED: Slot<Task> = Mutex::new(None);
static UNCERTAIN: Slot<MaybeUninit<Box<InUncertain>>> = Mutex::new(None);
static TASK: Slot<Task> = Mutex::new(None);
static TAGGED: Mutex<Vec<Tagged>> = Mutex::new(Vec::new());
static NICHED: Mutex<Vec<Niched>> = Mutex::new(Vec::new());
static RESULT: Slot<Result<Box<InOk>, String>> = Mutex::new(None);
static FAMILY: Slot<Arc<Parent>> = Mutex::new(None);
static ORPHAN: Slot<Weak<Event>> = Mutex::new(None);
static LOCAL: Slot<Local> = Mutex::new(None);
static LEAKED: Slot<&'static InLeak> = Mutex::new(None);
static PATH: Slot<std::path::PathBuf> = Mutex::new(None);
// What was moved out of these stays in their spare room, and is KEEPER's.
static OLD_VEC: Mutex<Vec<Box<Stale>>> = Mutex::new(Vec::new());
static OLD_DEQUE: Slot<VecDeque<Box<Stale>>> = Mutex::new(None);
static OLD_MAP: Slot<HashMap<u32, Box<Stale>>> = Mutex::new(None);
static OLD_TREE: Slot<BTreeMap<u32, Box<Stale>>> = Mutex::new(None);
static KEEPER: Mutex<Vec<Box<Stale>>> = Mutex::new(Vec::new());

// As lazy_static! expands.
struct HIDDEN;

impl std::ops::Deref for HIDDEN {
    type Target = Mutex<Vec<u16>>;

    fn deref(&self) -> &Self::Target {
        fn __stability() -> &'static Mutex<Vec<u16>> {
            static LAZY: Mutex<Vec<u16>> = Mutex::new(Vec::new());
            &LAZY
        }
        __stability()
    }
}

#[cfg(lazy)]
mod late {
    use super::*;
    use std::sync::{LazyLock, OnceLock};

    pub static LAZY: LazyLock<Vec<InLazy>> = LazyLock::new(|| vec![InLazy::default()]);
    pub static ONCE: OnceLock<Box<InOnce>> = OnceLock::new();
}

fn put<T>(slot: &Slot<T>, value: T) {
    *slot.lock().unwrap() = Some(value);
}

fn many<T, C: FromIterator<T>>(count: u32, make: impl FnMut(u32) -> T) -> C {
    (0..count).map(make).collect()
}

fn event(id: u32) -> Event {
    Event { id: id.into(), text: format!("event {id}") }
}

async fn wait_with(held: Box<InFuture>) -> usize {
    std::future::pending::<()>().await;
    held.0.len()
}

async fn hand_over(given: Box<Stale>, held: Box<InFuture>) -> usize {
    KEEPER.lock().unwrap().push(given);
    wait_with(held).await
}

struct Idle;

impl Wake for Idle {
    fn wake(self: Arc<Self>) {}
}

#[inline(never)]
fn fill_collections() {
    let session = |id| Session { user: format!("user {id}"), payload: vec![7; 300] };
    let mut deque: VecDeque<Box<InDeque>> = VecDeque::with_capacity(15);

    *EVENTS.lock().unwrap() = many(100, event);
    *SESSIONS.write().unwrap() = Some(many(1000, |id| (id.into(), session(id))));
    put(&WORDS, many(30, |i| format!("word {i}")));
    put(&TREE, many(500, |i| (format!("key {i}"), Box::default())));
    put(&SORTED, many(40, |i| format!("sorted {i}").into()));
    // It wraps around.
    deque.extend((0..12).map(|_| Box::default()));
    deque.rotate_left(6);
    put(&DEQUE, deque);
    put(&LIST, many(20, |_| InList::default()));
    HIDDEN.lock().unwrap().push(1);
    put(&HEAP, many(50, |i| i));
}

#[inline(never)]
fn fill_pointers() {
    let captured = Box::new(InClosure::default());
    let parent = Arc::new(Parent { children: Mutex::default() });
    let shared = Rc::new(RefCell::new(many(3, |_| InRefCell::default())));

    put(&SLICE, many(7, |_| Box::default()));
    *SHAPES.lock().unwrap() = many(6, |_| Box::new(Circle { inside: Box::default() }) as _);
    put(&SHARED_SHAPE, Arc::new(Square { inside: Box::default() }));
    put(&LOCKED_SHAPE, Arc::new(Mutex::new(Aligned { inside: Box::default() })));
    put(&SHARED_SLICE, many(4, |_| Box::default()));
    put(&SHARED_TEXT, "shared text".into());
    put(&CALLBACK, Box::new(move || captured.0.len()));
    put(&TASK, Box::pin(wait_with(Box::default())));
    *parent.children.lock().unwrap() =
        many(5, |_| Arc::new(Child { parent: Arc::downgrade(&parent) }));
    put(&FAMILY, parent);
    put(&ORPHAN, Arc::downgrade(&Arc::new(event(0))));
    put(&LOCAL, Local { cell: Cell::new(Some(Box::default())), shared });
    put(&LEAKED, Box::leak(Box::default()));
    put(&PATH, "/some/where".into());
}

#[inline(never)]
fn fill_enums() {
    *TAGGED.lock().unwrap() = many(5, |i| match i {
        0 | 1 => Tagged::Left(Box::default()),
        _ => Tagged::Right { boxed: Box::default() },
    });
    *NICHED.lock().unwrap() =
        vec![Niched::Nothing, Niched::Full(vec![InNiche::default()]), Niched::Less];
    put(&UNCERTAIN, MaybeUninit::new(Box::default()));
    put(&RESULT, Ok(Box::default()));
    #[cfg(lazy)]
    {
        late::ONCE.get_or_init(Box::default);
        assert_eq!(late::LAZY.len(), 1);
    }
}

#[inline(never)]
fn leave_stale_pointers() {
    let mut vec: Vec<_> = many(8, |_| Box::default());
    let mut deque: VecDeque<_> = many(8, |_| Box::default());
    let mut map: HashMap<_, _> = many(8, |i| (i, Box::default()));
    let mut tree: BTreeMap<_, _> = many(8, |i| (i, Box::default()));
    let mut task: Task = Box::pin(hand_over(Box::default(), Box::default()));

    assert!(task.as_mut().poll(&mut Context::from_waker(&Arc::new(Idle).into())).is_pending());
    put(&STARTED, task);
    let mut keeper = KEEPER.lock().unwrap();

    for i in (1..8).rev() {
        keeper.extend([vec.pop(), deque.pop_front(), map.remove(&i), tree.remove(&i)]
            .into_iter().flatten());
    }
    TAGGED.lock().unwrap().push(Tagged::Number(&*keeper[0] as *const Stale as usize));
    *OLD_VEC.lock().unwrap() = vec;
    put(&OLD_DEQUE, deque);
    put(&OLD_MAP, map);
    put(&OLD_TREE, tree);
}

fn main() {
    fill_collections();
    fill_pointers();
    fill_enums();
    leave_stale_pointers();
    println!("ready");
    std::io::stdin().read_line(&mut String::new()).unwrap();
}
