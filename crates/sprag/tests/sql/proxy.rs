//! A loopback proxy in front of a test's server, which can lose the reply to a COMMIT.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::thread;

use crate::db::Db;

pub struct Proxy {
    /// The database's URL through the proxy, without TLS.
    pub url: String,
    /// The times that a client has spoken after the server.
    pub round_trips: Arc<AtomicUsize>,
}

impl Proxy {
    /// Passes the `nth` COMMIT on, and cuts its connection when the reply comes. 0 loses nothing.
    pub fn losing_commit(db: &Db, nth: usize) -> Self {
        let (host, port) = db.url().hosts()[0].clone();
        let server = format!("{host}:{}", port.unwrap());
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = db.url.replace(&server, &listener.local_addr().unwrap().to_string());
        let url = url + db.pick("", "&sslmode=disable", "?ssl-mode=disabled");
        let proxy = Self { url, round_trips: Arc::default() };
        let counters = (Arc::new(AtomicUsize::new(0)), Arc::clone(&proxy.round_trips));
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let (server, (commits, round_trips)) = (TcpStream::connect(&server).unwrap(), counters.clone());
                let [doomed, answered] = [(); 2].map(|()| Arc::new(AtomicBool::new(false)));
                let (is_doomed, has_answered) = (Arc::clone(&doomed), Arc::clone(&answered));
                relay(&client, &server, move |bytes| {
                    round_trips.fetch_add(answered.swap(false, SeqCst).into(), SeqCst);
                    let is_commit = bytes.ends_with(b"COMMIT") || bytes.ends_with(b"COMMIT\0");
                    doomed.store(is_commit && commits.fetch_add(1, SeqCst) + 1 == nth, SeqCst);
                    true
                });
                relay(&server, &client, move |_| {
                    has_answered.store(true, SeqCst);
                    !is_doomed.load(SeqCst)
                });
            }
        });
        proxy
    }
}

fn relay(from: &TcpStream, to: &TcpStream, passes: impl Fn(&[u8]) -> bool + Send + 'static) {
    let (mut from, mut to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
    to.set_nodelay(true).unwrap();
    thread::spawn(move || {
        let mut buffer = vec![0; 1 << 16];
        while let Ok(length @ 1..) = from.read(&mut buffer)
            && passes(&buffer[..length])
            && to.write_all(&buffer[..length]).is_ok()
        {}
        let _ = (from.shutdown(Shutdown::Both), to.shutdown(Shutdown::Both));
    });
}
