//! What a session needs from outside.

use knockon_core::{Receipt, Record, RunKey, Time};
use knockon_index::{Index, RunRecorder};
use knockon_proto::v1::{run_request::Kind as Request, run_response::Kind as Response};
use tonic::Status;

use crate::SharedIndex;

/// The replica at the other end of a run.
pub trait Peer: Send {
    /// The next request. A replica that has left or fallen silent is an error.
    fn receive(&mut self) -> impl Future<Output = Result<Request, Status>> + Send;

    /// Sends a response.
    fn send(&mut self, response: Response) -> impl Future<Output = Result<(), Status>> + Send;
}

/// The bus, and the caller's rights.
pub trait Backend: Sync {
    /// Fails unless the caller may run this operator. It is asked before every look at the index.
    fn authorize(&self, operator: &str, index: &Index) -> Result<(), Status>;

    /// Stores a record in place of the one with the sequence number `replaces`, and returns its own;
    /// `None` if its subject holds another. After an error, it may or may not be stored.
    fn publish(
        &self,
        record: &Record,
        replaces: u64,
    ) -> impl Future<Output = Result<Option<u64>, Status>> + Send;

    /// Stores a record in place of whatever its subject holds.
    fn overwrite(&self, record: &Record) -> impl Future<Output = Result<(), Status>> + Send;

    /// The sequence number of a primary's claim or receipt; 0 if it has none.
    fn last_run(&self, key: &RunKey) -> impl Future<Output = Result<u64, Status>> + Send;

    /// Whether a receipt is small enough to be stored.
    fn fits(&self, key: &RunKey, receipt: &Receipt) -> bool;

    /// Puts a primary back on its queue. If that is lost, the index repeats its own offer.
    fn offer(&self, key: &RunKey) -> impl Future<Output = ()> + Send;

    /// Hears of each claim, for the metrics.
    fn claimed(&self, _key: &RunKey, _recorder: &RunRecorder, _now: Time) {}

    /// Hears of each receipt that is stored, for history.
    fn ended(&self, _shared: &SharedIndex, _key: RunKey, _receipt: Receipt) {}
}
