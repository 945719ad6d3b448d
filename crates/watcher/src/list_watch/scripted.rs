//! An API server that follows a script, for tests on a paused clock.

use std::{collections::VecDeque, future::pending, io, sync::Arc, time::Duration};

use futures::{StreamExt, stream};
use knockon_core::Version;
use knockon_kube::{ApiError, discovery::Absent, list::Cursor};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use super::api::{TypeApi, Watch};

/// After how many seconds every watch is meant to end.
pub const LIFETIME: u64 = 30;

/// A request that must come next, and its answer.
pub type Exchange = (&'static str, Answer);

pub enum Answer {
    /// The names on a page, the list's version, and the token of the next page.
    Page(&'static [&'static str], u64, &'static str),
    /// A page that ends after these names.
    BrokenPage(&'static [&'static str]),
    /// The current version.
    At(u64),
    /// A watch that sends each frame after so many more seconds, and then stays silent.
    Open(Vec<(u64, Frame)>),
    Served(bool),
    /// Discovery confirms that the type has gone.
    Gone,
    Fail(ApiError),
    Hang,
}

pub enum Frame {
    Added(&'static str, u64),
    Error(u16),
    /// Protobuf that cannot be read.
    Unreadable,
    End,
}

/// Panics at any request other than the next in the script.
#[derive(Clone)]
pub struct Scripted {
    script: Arc<Mutex<VecDeque<Exchange>>>,
    requested_at: Arc<Mutex<Vec<Instant>>>,
}

impl Scripted {
    pub fn new(script: Vec<Exchange>) -> Self {
        Self {
            script: Arc::new(Mutex::new(script.into())),
            requested_at: Arc::default(),
        }
    }

    /// The next request that has yet to be made.
    pub fn awaited(&self) -> Option<&'static str> {
        self.script.lock().front().map(|it| it.0)
    }

    /// The time between each request and the next.
    pub fn pauses(&self) -> Vec<Duration> {
        let times = self.requested_at.lock();
        times.windows(2).map(|it| it[1] - it[0]).collect()
    }

    async fn answer(&self, request: &str) -> Result<Answer, ApiError> {
        assert_eq!(Some(request.trim_end()), self.awaited());
        self.requested_at.lock().push(Instant::now());
        let (_, answer) = self.script.lock().pop_front().unwrap();
        match answer {
            Answer::Fail(error) => Err(error),
            Answer::Hang => pending().await,
            answer => Ok(answer),
        }
    }
}

fn object(name: &str, version: u64) -> Value {
    json!({"metadata": {"name": name, "uid": name, "resourceVersion": version.to_string()}})
}

async fn send((seconds, frame): (u64, Frame)) -> Option<io::Result<String>> {
    sleep(Duration::from_secs(seconds)).await;
    let event = match frame {
        Frame::Added(name, version) => json!({"type": "ADDED", "object": object(name, version)}),
        Frame::Error(code) => json!({"type": "ERROR", "object": {"code": code}}),
        Frame::Unreadable => return Some(Err(io::ErrorKind::InvalidData.into())),
        Frame::End => return None,
    };
    Some(Ok(event.to_string()))
}

impl TypeApi for Scripted {
    async fn list_page(
        &self,
        cursor: &mut Cursor,
        visit: &mut (impl FnMut(&[u8]) + Send),
    ) -> Result<Version, ApiError> {
        cursor.broke_off = false;
        let (names, end) = match self.answer(&format!("list {}", cursor.token)).await? {
            Answer::Page(names, version, token) => (names, Some((version, token))),
            Answer::BrokenPage(names) => (names, None),
            _ => panic!("a list needs a page"),
        };
        for name in names {
            visit(object(name, 1).to_string().as_bytes());
        }
        cursor.broke_off = end.is_none();
        let (version, token) = end.ok_or(ApiError::Malformed)?;
        cursor.token = token.into();
        Ok(Version::from(version))
    }

    async fn current_version(&self) -> Result<Version, ApiError> {
        let Answer::At(version) = self.answer("version").await? else {
            panic!("the answer must be a version");
        };
        Ok(Version::from(version))
    }

    async fn watch(&self, from: &Version, allow_protobuf: bool) -> Result<Watch, ApiError> {
        let request = format!(
            "watch {} {}",
            from,
            if allow_protobuf { "" } else { "json" }
        );
        let Answer::Open(frames) = self.answer(&request).await? else {
            panic!("a watch needs frames");
        };
        let events = stream::unfold(frames.into_iter(), |mut frames| async move {
            match frames.next() {
                Some(frame) => Some((send(frame).await?, frames)),
                None => pending().await,
            }
        });
        Ok(Watch {
            events: events.map(|it| it.map(Into::into)).boxed(),
            opened_at: Instant::now(),
            lifetime: Duration::from_secs(LIFETIME),
        })
    }

    async fn is_served(&self) -> Result<bool, ApiError> {
        let Answer::Served(is_served) = self.answer("discover").await? else {
            panic!("discovery must say whether the type is served");
        };
        Ok(is_served)
    }

    async fn confirm_absence(&self, _: ApiError) -> Result<Absent, ApiError> {
        assert!(matches!(self.answer("confirm").await?, Answer::Gone));
        Ok(Absent::Type)
    }
}
