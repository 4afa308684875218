//! Fills in a template from the seed and looks up its names, so that no unusable server is bought.

use std::collections::BTreeMap;

use tidemark_events::{Blueprint, Problem, Template};
use tidemark_hetzner::{Call, Error, Listing, calls};
use tidemark_settings::unswitchable_selector;

use super::options::check_reachable;
use super::{Firewalls, Inputs, Unresolved, UserData};
use crate::Environment;
use crate::budget::{Budget, Purpose};
use crate::shared_reads::SharedReads;

pub(crate) struct Lookup<'a> {
    pub environment: &'a Environment,
    pub budget: &'a Budget,
    pub purpose: Purpose,
    pub shared: &'a SharedReads,
}

impl Lookup<'_> {
    pub async fn call<T: Clone + 'static>(&self, call: Call<T>) -> Result<T, Error> {
        self.shared.call(self.budget, self.purpose, call).await
    }

    pub async fn list<T: Clone + 'static>(&self, listing: Listing<T>) -> Result<Vec<T>, Error> {
        self.shared.list(self.budget, self.purpose, listing).await
    }

    /// `None` for a group without a template.
    pub async fn resolve(&self, inputs: &Inputs) -> Result<Option<Blueprint>, Unresolved> {
        let Some(template) = &inputs.settings.template else {
            return Ok(None);
        };
        let mut problems: Vec<Problem> = inputs
            .balancer
            .iter()
            .filter_map(|it| unswitchable_selector(&inputs.settings, &inputs.owner, it))
            .collect();
        let mut blueprint = self.options(template, inputs, &mut problems).await?;
        check_reachable(&blueprint, inputs, &mut problems);
        if blueprint.is_public() {
            let listed = Firewalls(self.list(calls::firewalls()).await?);
            problems.extend(listed.too_many(&blueprint.options, &inputs.owner));
        }
        match self.user_data_digest(template, inputs) {
            Ok(digest) => blueprint.options.user_data_digest = digest,
            Err(problem) => problems.push(problem),
        }
        problems.extend(self.place(template, inputs, &mut blueprint).await?);
        if !problems.is_empty() {
            return Err(Unresolved::Refused(problems));
        }
        Ok(Some(blueprint))
    }

    /// Checks only what a deploy changes: the newest snapshot and the user data.
    pub async fn renew(
        &self,
        inputs: &Inputs,
        mut blueprint: Blueprint,
    ) -> Result<Blueprint, Unresolved> {
        let Some(template) = &inputs.settings.template else {
            return Ok(blueprint);
        };
        // A new image needs a full look-up, because it may fit other choices.
        if template.image_selector.is_some() && self.has_new_image(template, &blueprint).await? {
            return Ok(self.resolve(inputs).await?.unwrap_or(blueprint));
        }
        blueprint.options.user_data_digest = self.user_data_digest(template, inputs)?;
        Ok(blueprint)
    }

    async fn has_new_image(
        &self,
        template: &Template,
        blueprint: &Blueprint,
    ) -> Result<bool, Error> {
        let mut known = BTreeMap::new();
        known.extend(
            blueprint
                .placements
                .iter()
                .map(|it| (&*it.architecture, Some(it.image))),
        );
        known.extend(
            blueprint
                .unusable
                .iter()
                .map(|it| (&*it.architecture, it.image)),
        );
        let newest = self.images(template, known.keys().copied()).await?;
        let newest_ids = newest
            .values()
            .map(|image| image.as_ref().ok().map(|it| it.id));
        Ok(newest_ids.ne(known.into_values()))
    }

    fn user_data_digest(
        &self,
        template: &Template,
        inputs: &Inputs,
    ) -> Result<Option<String>, Problem> {
        let Some(user_data) = UserData::read(self.environment, template)? else {
            return Ok(None);
        };
        user_data.sample(self.environment, inputs)?;
        Ok(Some(user_data.digest()))
    }
}
