//! Has the one bug that its argument names.
#![allow(dead_code)]
use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;
use std::sync::{mpsc, Arc, Mutex};

const COUNT: usize = 5000;

struct Job {
    name: String,
    body: Vec<u8>,
}

struct Server {
    port: u16,
    done: Vec<Job>,
}

struct Widget {
    parent: Option<Rc<RefCell<Widget>>>,
    children: Vec<Rc<RefCell<Widget>>>,
    pixels: Vec<u8>,
}

/// As large as a RefCell<Widget>.
struct Lookalike {
    numbers: [u64; 5],
    name: String,
}

thread_local!(static CACHE: RefCell<HashMap<usize, Job>> = RefCell::default());

fn job(i: usize) -> Job {
    Job { name: format!("job {}", i), body: vec![1; 200] }
}

#[inline(never)]
fn wait() {
    println!("ready");
    std::io::stdin().read_line(&mut String::new()).unwrap();
}

#[inline(never)]
fn local_vec() {
    let mut jobs = Vec::new();

    for i in 0..COUNT {
        jobs.push(job(i));
    }
    wait();
    println!("{}", jobs[COUNT / 2].name);
}

#[inline(never)]
fn local_tree() {
    let by_time: BTreeMap<usize, [u8; 200]> = (0..COUNT).map(|i| (i, [1; 200])).collect();

    wait();
    println!("{}", by_time[&1][0]);
}

#[inline(never)]
fn local_lines() {
    let lines: Vec<String> = (0..COUNT).map(|i| format!("{:200}", i)).collect();

    wait();
    println!("{}", lines[COUNT / 2].len());
}

#[inline(never)]
fn local_map() {
    let mut by_id = HashMap::new();

    for i in 0..COUNT {
        by_id.insert(i, job(i));
    }
    wait();
    println!("{}", by_id[&1].name);
}

#[inline(never)]
fn shared_server() {
    let server = Arc::new(Mutex::new(Server { port: 1, done: Vec::new() }));

    for i in 0..COUNT {
        server.lock().unwrap().done.push(job(i));
    }
    wait();
    println!("{}", server.lock().unwrap().done.len());
}

#[inline(never)]
fn backlog() {
    let (sender, receiver) = mpsc::channel();

    (0..COUNT).for_each(|i| sender.send(job(i)).unwrap());
    wait();
    println!("{}", receiver.try_iter().count());
}

#[inline(never)]
fn cycles() {
    let widget = |parent| Widget { parent, children: Vec::new(), pixels: vec![1; 300] };
    let other = Rc::new(Lookalike { numbers: [7; 5], name: std::env::args().collect() });

    println!("{}", other.name.len());
    drop(other);
    for _ in 0..COUNT {
        let window = Rc::new(RefCell::new(widget(None)));
        let button = Rc::new(RefCell::new(widget(Some(window.clone()))));

        window.borrow_mut().children.push(button);
    }
}

fn main() {
    match std::env::args().nth(1).unwrap().as_str() {
        "vec" => return local_vec(),
        "tree" => return local_tree(),
        "lines" => return local_lines(),
        "map" => return local_map(),
        "server" => return shared_server(),
        "backlog" => return backlog(),
        "cycles" => cycles(),
        _ => CACHE.with(|cache| cache.borrow_mut().extend((0..COUNT).map(|i| (i, job(i))))),
    }
    wait();
}
