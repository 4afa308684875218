use tidemark_events::{Problem, Template};
use tidemark_hetzner::wire::Image;
use tidemark_hetzner::{Error, Handling, calls};

use super::Lookup;

impl Lookup<'_> {
    /// The image that a server of this architecture is made from today.
    pub(super) async fn image(
        &self,
        template: &Template,
        architecture: &str,
    ) -> Result<Result<Image, Problem>, Error> {
        let fits = |image: &Image| {
            image
                .architecture
                .as_deref()
                .is_none_or(|it| it == architecture)
        };
        let remedy = "choose a server type and an image of the same architecture";
        if let Some(selector) = &template.image_selector {
            let listing = calls::images()
                .with("type", "snapshot")
                .with("status", "available")
                .with("label_selector", selector);
            let newest_first = listing
                .with("architecture", architecture)
                .with("sort", "created:desc");
            let images = self.call(newest_first.page(1)).await?.into_items();
            let usable = images.into_iter().filter(|it| {
                fits(it)
                    && it
                        .status
                        .as_deref()
                        .is_none_or(|status| status == "available")
            });
            let message = format!(
                "no available {architecture} snapshot matches \"{selector}\"; label one, or \
                 {remedy}"
            );
            return Ok(usable
                .max_by_key(|it| (it.created, it.id))
                .ok_or(Problem::new("template.image_selector", message)));
        }
        let name = template.image.as_deref().unwrap_or_default();
        let found = match name.parse() {
            Ok(id) => match self.call(calls::image(id)).await {
                Err(error) if error.handling() == Handling::NotFound => Vec::new(),
                answer => vec![answer?],
            },
            Err(_) => {
                self.list(
                    calls::images()
                        .with("name", name)
                        .with("include_deprecated", "true"),
                )
                .await?
            }
        };
        let message = match (found.iter().find(|image| fits(image)), found.first()) {
            (Some(image), _) => return Ok(Ok(image.clone())),
            (None, Some(other)) => {
                let built_for = other.architecture.as_deref().unwrap_or_default();
                format!(
                    "the image {name} is for the {built_for} architecture, and the server type is \
                     {architecture}; {remedy}"
                )
            }
            (None, None) => format!(
                "the project has no image \"{name}\"; use a name such as debian-13, a snapshot's id, or image_selector to find a snapshot by label"
            ),
        };
        Ok(Err(Problem::new("template.image", message)))
    }
}
