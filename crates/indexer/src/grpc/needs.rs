//! Holding back a replica whose code needs more than the stored declaration gives.

use knockon_core::Declaration;
use knockon_index::Index;
use tonic::Status;

const MAX_BYTES: usize = 256 << 10;

/// The declaration that a replica states; `None` if it states none.
pub(super) fn parse(json: &[u8]) -> Result<Option<Declaration>, Status> {
    let invalid = |reason: String| Status::invalid_argument(format!("what it needs: {reason}"));
    if json.is_empty() {
        return Ok(None);
    }
    if json.len() > MAX_BYTES {
        return Err(invalid(format!("at most {MAX_BYTES} bytes are allowed")));
    }
    let spec = serde_json::from_slice(json).map_err(|error| invalid(error.to_string()))?;
    let needs = Declaration::new(&spec).map_err(|error| invalid(error.to_string()))?;
    Ok(Some(needs))
}

pub(super) fn check(index: &Index, operator: &str, needs: &Declaration) -> Result<(), Status> {
    if !index.knows_operators() {
        return Err(Status::unavailable("it waits for the declarations to sync"));
    }
    let fault = match index.declaration(operator).map(|it| it.lacks(needs)) {
        Some(missing) if missing.is_empty() => return Ok(()),
        Some(missing) => format!("lacks {}", missing.join("; ")),
        None => "is missing or invalid".into(),
    };
    let message = format!("the OperatorInputs {operator:?} {fault}");
    Err(Status::failed_precondition(message))
}
