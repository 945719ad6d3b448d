//! The limits on what one run may ask and send, which bound the memory that it can take.

use tonic::Status;

const MAX_QUERIES: usize = 10_000;
const MAX_MEBIBYTES: usize = 128;

#[derive(Default)]
pub(crate) struct Limits {
    queries: usize,
    bytes: usize,
}

impl Limits {
    /// Counts a query. Past the limit, the run goes on but reads nothing more.
    pub fn count_query(&mut self) -> Result<(), String> {
        self.queries += 1;
        if self.queries > MAX_QUERIES {
            return Err(format!(
                "a run may make at most {MAX_QUERIES} queries; a list is one, whatever it finds"
            ));
        }
        Ok(())
    }

    /// Counts what is kept of a request. Past the limit, the run ends.
    pub fn count_bytes(&mut self, bytes: usize) -> Result<(), Status> {
        self.bytes += bytes;
        if self.bytes > MAX_MEBIBYTES << 20 {
            return Err(Status::resource_exhausted(format!(
                "a run may send the indexer at most {MAX_MEBIBYTES} MiB"
            )));
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_byte_past_the_limit_is_refused() {
        let mut limits = Limits::default();
        for _ in 0..32 {
            limits.count_bytes(4 << 20).unwrap();
        }
        let refusal = limits.count_bytes(1).unwrap_err();
        assert!(refusal.message().contains("at most 128 MiB"), "{refusal}");
    }
}
