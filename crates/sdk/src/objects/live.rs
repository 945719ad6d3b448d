//! Reading one type from the API server.

use bytes::Bytes;
use knockon_client::{ApiReader, Document, Part};
use knockon_core::{ObjectName, TypeKey};
use knockon_kube::{Api, Call, discovery, is_segment};

use crate::{Error, Kind, discovery::list_if_served};

pub(super) struct LiveReader {
    pub api: Api,
    pub kind: Kind,
}

impl ApiReader for LiveReader {
    type Error = Error;

    fn type_key(&self) -> &TypeKey {
        &self.kind.type_key
    }

    async fn get(&self, name: &ObjectName, part: Part) -> Result<Option<Document>, Error> {
        let call = match (Call::object(self.type_key(), name), part) {
            (None, _) => return Ok(None),
            (Some(call), Part::Metadata) => call.metadata(),
            (Some(call), Part::Whole) => call,
        };
        let found = match self.api.send(call).await {
            Ok((_, json)) => Document::parse(json).map(Some).map_err(Into::into),
            Err(error) => discovery::confirm_absence(&self.api, self.type_key(), error)
                .await
                .map(|_| None),
        };
        found.map_err(|error| Error::api(format!("get {} {name}", self.kind.name), &error))
    }

    async fn list(
        &self,
        namespace: &str,
        selector: &str,
        part: Part,
    ) -> Result<Vec<Document>, Error> {
        let namespace = if self.kind.namespaced { namespace } else { "" };
        if !is_segment(namespace) {
            return Ok(Vec::new());
        }
        let call =
            Call::collection(self.type_key(), namespace).parameter("labelSelector", selector);
        let call = match part {
            Part::Metadata => call.metadata_list(),
            Part::Whole => call,
        };
        let mut found = Vec::new();
        let visit = |json: &[u8]| found.push(Document::parse(Bytes::copy_from_slice(json)));
        list_if_served(&self.api, self.type_key(), &call, visit).await?;
        let found = found.into_iter().collect::<Result<_, _>>();
        found.map_err(|error| Error::api(format!("list {}", self.type_key()), &error.into()))
    }
}
