//! Makes an image of a running server. It needs no daemon, and is not in the log.

use tidemark_events::{Labels, Money, ServerId, Span};
use tidemark_hetzner::{Error, Handling, calls};

use crate::budget::Purpose;
use crate::convert;
use crate::inspector::Inspector;

/// A label with a unique value for each snapshot, by which it is found if an answer is lost.
const REQUEST_LABEL: &str = "tidemark-snapshot";
const BETWEEN_LOOKS: Span = Span(3);
const LOOKS_AFTER_A_LOST_ANSWER: u32 = 20;
const MOST_FAILED_LOOKS: u32 = 100;

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error(transparent)]
    Hetzner(#[from] Error),
    #[error(
        "{0}, and no image has turned up since; look for the label {REQUEST_LABEL}={1} in the Hetzner Console before you try again"
    )]
    Unknown(Error, String),
    #[error("Hetzner could not finish the image {0}")]
    Unfinished(u64),
    #[error("the image {0} was begun, but cannot be followed: {1}")]
    Lost(u64, Error),
}

impl Inspector {
    /// The price for each GB and month, with the currency.
    pub async fn snapshot_price(&self) -> Result<Option<(Money, String)>, Error> {
        let pricing = self.budget.call(Purpose::Act, calls::pricing()).await?;
        let price = pricing
            .image
            .and_then(|it| Money::parse(&it.price_per_gb_month?.net));
        Ok(price.map(|it| (it, convert::plain(&pricing.currency))))
    }

    /// Returns the image's id. The call is made once, whatever becomes of its answer.
    pub async fn begin_snapshot(
        &self,
        server: ServerId,
        description: &str,
        mut labels: Labels,
        unique: &str,
    ) -> Result<u64, Failure> {
        labels.insert(REQUEST_LABEL.into(), unique.into());
        let error = match self
            .budget
            .call(
                Purpose::Act,
                calls::create_snapshot(server.0, description, &labels),
            )
            .await
        {
            Ok(image) => return Ok(image.id),
            Err(error) if error.may_have_taken_effect() => error,
            Err(error) => return Err(error.into()),
        };
        let selector = format!("{REQUEST_LABEL}={unique}");
        for _ in 0..LOOKS_AFTER_A_LOST_ANSWER {
            let listed = self
                .budget
                .list(
                    Purpose::Act,
                    calls::images().with("label_selector", &selector),
                )
                .await;
            if let Some(image) = listed.iter().flatten().next() {
                return Ok(image.id);
            }
            self.environment.clock.sleep(BETWEEN_LOOKS).await;
        }
        Err(Failure::Unknown(error, unique.into()))
    }

    pub async fn await_snapshot(&self, id: u64) -> Result<(), Failure> {
        let mut failed_looks = 0;
        loop {
            match self.budget.call(Purpose::Act, calls::image(id)).await {
                Ok(image) if image.status.as_deref() == Some("available") => return Ok(()),
                Ok(image) if image.status.as_deref() == Some("creating") => failed_looks = 0,
                Ok(_) => return Err(Failure::Unfinished(id)),
                Err(error) if error.handling() == Handling::NotFound => {
                    return Err(Failure::Unfinished(id));
                }
                Err(error) if failed_looks >= MOST_FAILED_LOOKS => {
                    return Err(Failure::Lost(id, error));
                }
                Err(_) => failed_looks += 1,
            }
            self.environment.clock.sleep(BETWEEN_LOOKS).await;
        }
    }
}
