//! Reading one type from the API server.

use bytes::Bytes;
use knockon_client::{ApiReader, Document, Part};
use knockon_core::{ObjectName, TypeKey};
use knockon_kube::{Api, Call, discovery, is_segment, list};

use crate::{error::Error, kind::Kind};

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
        found.map_err(|error| Error::api(format!("get {} {name}", self.kind.name), error))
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
        found.map_err(|error| Error::api(format!("list {}", self.type_key()), error.into()))
    }
}

/// Lists from the API server. A 404 stands for no objects only if no version has the type.
pub(crate) async fn list_if_served(
    api: &Api,
    type_key: &TypeKey,
    call: &Call,
    visit: impl FnMut(&[u8]),
) -> Result<(), Error> {
    let listed = match list::all(api, call, visit).await {
        Ok(()) => Ok(()),
        Err(error) => discovery::confirm_absence(api, type_key, error)
            .await
            .map(drop),
    };
    listed.map_err(|error| Error::api(format!("list {type_key}"), error))
}
