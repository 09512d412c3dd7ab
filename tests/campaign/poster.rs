//! A client of the service, which sends posts in order and retries each until it is acknowledged.

use std::io::ErrorKind;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::mpsc::{self, Sender};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};

use crate::Result;
use crate::ledger::{Feed, HEADER, Ledger};
use crate::process::{POLL_INTERVAL, TIMEOUT};

#[derive(Clone)]
struct Post {
    numbers: Range<usize>,
    has_key: bool,
}

pub struct Poster {
    /// This is `None` only while the poster is dropped.
    queue: Option<Sender<Post>>,
    client: Option<JoinHandle<Result>>,
    progress: Arc<Progress>,
    /// The posts so far that had idempotency keys.
    keyed: Vec<Post>,
}

#[derive(Default)]
struct Progress {
    unacknowledged: AtomicUsize,
    is_cancelled: AtomicBool,
}

impl Poster {
    pub fn start(url: String, ledger: Arc<Mutex<Ledger>>) -> Self {
        let (queue, posts) = mpsc::channel();
        let progress = Arc::new(Progress::default());
        let config = ureq::Agent::config_builder().http_status_as_error(false).proxy(None);
        // A new connection for each attempt tells a job that is down from one that died with the post.
        let agent = config.max_idle_connections(0).timeout_global(Some(TIMEOUT)).build().into();
        let client = Client { agent, url, ledger, progress: Arc::clone(&progress) };
        let client = thread::spawn(move || posts.iter().try_for_each(|post| client.deliver(&post)));
        Self { queue: Some(queue), client: Some(client), progress, keyed: Vec::new() }
    }

    pub fn post(&mut self, numbers: Range<usize>, has_key: bool) {
        let post = Post { numbers, has_key };
        if has_key {
            self.keyed.push(post.clone());
        }
        self.enqueue(post);
    }

    /// Sends again the post that lies so far `back` among those with keys, or else the first.
    pub fn repost(&self, back: usize) {
        self.enqueue(self.keyed[self.keyed.len().saturating_sub(back + 1)].clone());
    }

    /// Whether every post has been acknowledged. It fails if the job has refused one.
    pub fn is_idle(&mut self) -> Result<bool> {
        if let Some(client) = self.client.take_if(|client| client.is_finished()) {
            client.join().expect("the client does not panic")?;
        }
        Ok(self.progress.unacknowledged.load(SeqCst) == 0)
    }

    fn enqueue(&self, post: Post) {
        self.progress.unacknowledged.fetch_add(1, SeqCst);
        if let Some(queue) = &self.queue {
            // A client that has ended gives its reason through `is_idle`.
            _ = queue.send(post);
        }
    }
}

impl Drop for Poster {
    /// Waits for the client, so that none of its posts can reach a later job on the same port.
    fn drop(&mut self) {
        self.progress.is_cancelled.store(true, SeqCst);
        self.queue = None;
        if let Some(client) = self.client.take() {
            _ = client.join();
        }
    }
}

struct Client {
    agent: ureq::Agent,
    url: String,
    ledger: Arc<Mutex<Ledger>>,
    progress: Arc<Progress>,
}

impl Client {
    fn deliver(&self, post: &Post) -> Result {
        let lines = String::from_iter(post.numbers.clone().map(|number| Feed::Posts.line(number, "")));
        while !self.progress.is_cancelled.load(SeqCst) {
            let mut request = self.agent.post(&self.url).content_type("text/csv");
            if post.has_key {
                request = request.header("idempotency-key", format!("post-{}", post.numbers.start));
            }
            let may_be_taken = match request.send(format!("{HEADER}{lines}")) {
                Ok(mut response) => match response.status().as_u16() {
                    200 => {
                        self.progress.unacknowledged.fetch_sub(1, SeqCst);
                        return Ok(());
                    }
                    429 => false,
                    503 => true,
                    status => {
                        let reason = response.body_mut().read_to_string()?;
                        return Err(format!("the post of {:?} got {status}: {reason}", post.numbers).into());
                    }
                },
                Err(ureq::Error::Io(error)) if error.kind() == ErrorKind::ConnectionRefused => false,
                Err(_) => true,
            };
            if may_be_taken && !post.has_key {
                self.ledger.lock().unwrap().allow_repeat(Feed::Posts, post.numbers.clone());
            }
            thread::sleep(POLL_INTERVAL);
        }
        Ok(())
    }
}
