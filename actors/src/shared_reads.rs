//! Shares one read among the groups that look up the same types, images or prices at one time.

use std::any::Any;
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use tidemark_hetzner::{Call, Error, Listing};
use tokio::sync::OnceCell;

use crate::budget::{Budget, Purpose};

/// A cache that never expires, so it lives for one round of reads or one check. A failure is shared
/// too, or every group would wait for its own failure.
#[derive(Default)]
pub(crate) struct SharedReads(RefCell<BTreeMap<(String, bool), Rc<dyn Any>>>);

impl SharedReads {
    pub async fn call<T: Clone + 'static>(
        &self,
        budget: &Budget,
        purpose: Purpose,
        call: Call<T>,
    ) -> Result<T, Error> {
        let path = call.path().to_owned();
        self.once(path, purpose, budget.call(purpose, call)).await
    }

    pub async fn list<T: Clone + 'static>(
        &self,
        budget: &Budget,
        purpose: Purpose,
        listing: Listing<T>,
    ) -> Result<Vec<T>, Error> {
        let path = listing.page(1).path().to_owned();
        self.once(path, purpose, budget.list(purpose, listing))
            .await
    }

    /// Reads that may use the reserve are cached apart, so that another read's refusal does not
    /// fail them.
    async fn once<T: Clone + 'static>(
        &self,
        path: String,
        purpose: Purpose,
        read: impl Future<Output = T>,
    ) -> T {
        let key = (path, purpose == Purpose::Act);
        let first = || Rc::new(OnceCell::<T>::new()) as Rc<dyn Any>;
        let cell = self.0.borrow_mut().entry(key).or_insert_with(first).clone();
        match cell.downcast::<OnceCell<T>>() {
            Ok(cell) => cell.get_or_init(|| read).await.clone(),
            Err(_) => read.await,
        }
    }
}
