use serde::{Deserialize, Serialize};

use crate::{Keys, Mode, Problem, Requester, ServerRef, Settings};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SettingsChange {
    pub settings: Settings,
    /// The keys that `settings` was resolved from.
    pub keys: Keys,
    /// The group's keys in the file when it was last read. `None` once the group is out of the
    /// file.
    pub file_keys: Option<Keys>,
    /// The keys that differ from the settings before.
    pub changed: Vec<String>,
    pub by: Requester,
    /// The servers that go because `max` is now below the size.
    #[serde(default)]
    pub removes: Vec<ServerRef>,
    #[serde(default)]
    pub file_conflict: Option<FileConflict>,
}

/// The file's latest edits are not in force: they are valid alone, but conflict with what was
/// `set`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FileConflict {
    /// The group's keys in the file before those edits.
    pub applied_keys: Keys,
    pub problems: Vec<Problem>,
}

impl SettingsChange {
    /// The same settings with the image from before a deploy. `None` if the image has changed
    /// since.
    pub fn with_earlier_image(&self, new: &crate::NewImage, by: Requester) -> Option<Self> {
        let mut next = Self {
            changed: vec!["template".into()],
            by,
            ..self.clone()
        };
        let template = next
            .settings
            .template
            .as_mut()
            .filter(|it| it.image.as_ref() == Some(&new.image))?;
        template.image.clone_from(&new.earlier_image);
        template.image_selector.clone_from(&new.earlier_selector);
        let keys = next.keys.0.get_mut("template")?.as_object_mut()?;
        for (key, earlier) in [
            ("image", &new.earlier_image),
            ("image_selector", &new.earlier_selector),
        ] {
            match earlier {
                Some(value) => keys.insert(key.into(), value.clone().into()),
                None => keys.shift_remove(key),
            };
        }
        Some(next)
    }

    /// The same settings in another mode.
    pub fn with_mode(&self, mode: Mode, by: Requester) -> Self {
        let mut next = Self {
            changed: Vec::new(),
            by,
            ..self.clone()
        };
        next.settings.mode = mode;
        next.keys.0.insert("mode".into(), mode.to_string().into());
        if next.keys != self.keys {
            next.changed.push("mode".into());
        }
        next
    }
}
