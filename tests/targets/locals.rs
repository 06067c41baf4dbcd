// A local of main that keeps 1,001 blocks, and that a method borrows.
struct Server {
    lines: Vec<String>,
}

impl Server {
    #[inline(never)]
    fn wait(&mut self) {
        let mut line = String::new();

        println!("ready");
        std::io::stdin().read_line(&mut line).unwrap();
        self.lines.push(line);
    }
}

fn main() {
    let mut server = Server { lines: (0..1000).map(|i| format!("line {}", i)).collect() };

    server.wait();
    assert_eq!(server.lines.len(), 1001);
}
