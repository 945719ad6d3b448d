//! What ties an object to others.

use crate::Link;

/// Many objects have none, and then take no room for them.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Relations(Option<Box<Lists>>);

#[derive(Clone, Debug, Default, PartialEq, Eq)]
struct Lists {
    finalizers: Box<[String]>,
    owners: Box<[String]>,
    links: Box<[Link]>,
}

impl Relations {
    /// Each list is as its method returns it.
    pub fn new(finalizers: Box<[String]>, owners: Box<[String]>, links: Box<[Link]>) -> Self {
        let lists = Lists {
            finalizers,
            owners,
            links,
        };
        Self((lists != Lists::default()).then(|| lists.into()))
    }

    /// The same finalizers and owners, with these links.
    #[must_use]
    pub fn with_links(self, links: Box<[Link]>) -> Self {
        let lists = self.0.map(|it| *it).unwrap_or_default();
        Self::new(lists.finalizers, lists.owners, links)
    }

    /// `metadata.finalizers`.
    pub fn finalizers(&self) -> &[String] {
        self.0.as_ref().map_or(&[], |it| &it.finalizers)
    }

    /// The UIDs in `metadata.ownerReferences`.
    pub fn owners(&self) -> &[String] {
        self.0.as_ref().map_or(&[], |it| &it.owners)
    }

    /// The primaries that the object names at declared paths, and its indexed values.
    pub fn links(&self) -> &[Link] {
        self.0.as_ref().map_or(&[], |it| &it.links)
    }
}
