//! A small HTTP server on loopback that records each request and answers it from a closure.

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, AtomicU16, Ordering};
use std::sync::{Arc, Mutex};
use std::thread;

use serde_json::Value;

#[derive(Clone, Debug)]
pub struct Request {
    /// How many came before it.
    pub number: usize,
    pub method: String,
    pub path: String,
    /// By lower-case name.
    pub headers: BTreeMap<String, String>,
    /// Null unless it is JSON.
    pub body: Value,
}

pub struct Response {
    status: u16,
    headers: Vec<(String, String)>,
    body: String,
}

impl Response {
    pub fn new(status: u16, content_type: &str, body: impl Into<String>) -> Self {
        Self {
            status,
            headers: vec![("content-type".into(), content_type.into())],
            body: body.into(),
        }
    }

    pub fn json(status: u16, body: &Value) -> Self {
        Self::new(status, "application/json", body.to_string())
    }

    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }
}

/// Each connection has its own thread, so a closure may block. Dropping it stops the listening.
pub struct Server {
    address: SocketAddr,
    requests: Arc<Mutex<Vec<Request>>>,
    stopped: Arc<AtomicBool>,
}

/// A loopback address that no other server of these tests has had. Ports are used again at once, so on 127.0.0.1 a
/// server would also count the requests of any client on the machine whose own server has just ended.
fn own_address() -> Ipv4Addr {
    static STARTED: AtomicU16 = AtomicU16::new(1);
    // Other systems answer at only one loopback address.
    if !cfg!(target_os = "linux") {
        return Ipv4Addr::LOCALHOST;
    }
    let process = (std::process::id() % 250 + 1) as u8;
    let [high, low] = STARTED.fetch_add(1, Ordering::SeqCst).to_be_bytes();
    Ipv4Addr::new(127, process, high, low)
}

impl Server {
    pub fn start(answer: impl Fn(&Request) -> Response + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind((own_address(), 0)).unwrap();
        let server = Self {
            address: listener.local_addr().unwrap(),
            requests: Arc::default(),
            stopped: Arc::default(),
        };
        let requests = server.requests.clone();
        let stopped = server.stopped.clone();
        let answer = Arc::new(answer);
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                if stopped.load(Ordering::SeqCst) {
                    break;
                }
                let requests = requests.clone();
                let answer = answer.clone();
                thread::spawn(move || serve(&stream, &requests, &*answer));
            }
        });
        server
    }

    /// `http://ADDRESS:PORT`.
    pub fn origin(&self) -> String {
        format!("http://{}", self.address)
    }

    pub fn requests(&self) -> Vec<Request> {
        self.requests.lock().unwrap().clone()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.stopped.store(true, Ordering::SeqCst);
        // Wakes the thread that waits in `accept`, so that it sees the flag.
        TcpStream::connect(self.address).ok();
    }
}

fn serve(
    mut stream: &TcpStream,
    requests: &Mutex<Vec<Request>>,
    answer: &dyn Fn(&Request) -> Response,
) -> io::Result<()> {
    let mut request = receive(BufReader::new(stream))?;
    {
        let mut requests = requests.lock().unwrap();
        request.number = requests.len();
        requests.push(request.clone());
    }
    let response = answer(&request);
    let mut head = format!("HTTP/1.1 {} \r\nconnection: close\r\n", response.status);
    for (name, value) in &response.headers {
        head += &format!("{name}: {value}\r\n");
    }
    head += &format!("content-length: {}\r\n\r\n", response.body.len());
    stream.write_all((head + &response.body).as_bytes())
}

fn receive(mut reader: impl BufRead) -> io::Result<Request> {
    let mut head = reader.by_ref().lines().map_while(Result::ok);
    let first = head.next().ok_or(io::ErrorKind::UnexpectedEof)?;
    let mut headers = BTreeMap::<String, String>::new();
    for line in head {
        let Some((name, value)) = line.split_once(':') else { break };
        headers.insert(name.to_lowercase(), value.trim().into());
    }
    let length = headers.get("content-length");
    let length = length.map_or(0, |length| length.parse().unwrap());
    let mut body = Vec::new();
    reader.take(length).read_to_end(&mut body)?;
    Ok(Request {
        number: 0,
        method: first.split(' ').next().unwrap_or_default().into(),
        path: first.split(' ').nth(1).unwrap_or_default().into(),
        headers,
        body: serde_json::from_slice(&body).unwrap_or_default(),
    })
}
