//! Fills a template in from the seed and looks its names up, so that nothing is bought in vain.

use std::collections::BTreeMap;

use tidemark_events::{Blueprint, Problem, Template};
use tidemark_hetzner::calls;
use tidemark_settings::undrainable_labels;

use super::options::check_reachable;
use super::placements::placements;
use super::{Inputs, Unresolved, UserData};
use crate::Environment;
use crate::budget::{Budget, Purpose};

pub(crate) struct Lookup<'a> {
    pub environment: &'a Environment,
    pub budget: &'a Budget,
    pub purpose: Purpose,
}

impl Lookup<'_> {
    /// `None` for a group without a template.
    pub async fn resolve(&self, inputs: &Inputs) -> Result<Option<Blueprint>, Unresolved> {
        let Some(template) = &inputs.settings.template else {
            return Ok(None);
        };
        let mut problems: Vec<Problem> = inputs
            .balancer
            .iter()
            .filter_map(|it| undrainable_labels(&inputs.settings, &inputs.owner, it))
            .collect();
        let options = self.options(template, inputs, &mut problems).await?;
        check_reachable(&options, inputs, &mut problems);
        let offers = self
            .budget
            .list(self.purpose, calls::server_types())
            .await?;
        let (placements, unlisted_types) = placements(template, inputs, &offers, &mut problems);
        match self
            .with_latest(
                template,
                Blueprint {
                    placements,
                    unlisted_types,
                    options,
                },
                true,
            )
            .await
        {
            Err(Unresolved::Refused(more)) => problems.extend(more),
            blueprint if problems.is_empty() => return blueprint.map(Some),
            _ => {}
        }
        Err(Unresolved::Refused(problems))
    }

    /// Looks only at what changes with a deploy: the newest snapshot and the user data.
    pub async fn renew(
        &self,
        inputs: &Inputs,
        blueprint: Blueprint,
    ) -> Result<Blueprint, Unresolved> {
        let Some(template) = &inputs.settings.template else {
            return Ok(blueprint);
        };
        self.with_latest(template, blueprint, template.image_selector.is_some())
            .await
    }

    async fn with_latest(
        &self,
        template: &Template,
        mut blueprint: Blueprint,
        images_too: bool,
    ) -> Result<Blueprint, Unresolved> {
        blueprint.options.user_data_digest =
            UserData::read(&self.environment.folder, template)?.map(|data| data.digest());
        let mut images = BTreeMap::new();
        for placement in blueprint.placements.iter_mut().filter(|_| images_too) {
            placement.image = match images.get(&placement.architecture) {
                Some(image) => *image,
                None => self.image(template, &placement.architecture).await?,
            };
            images.insert(placement.architecture.clone(), placement.image);
        }
        Ok(blueprint)
    }
}
