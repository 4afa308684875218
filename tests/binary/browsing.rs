//! Fills in and sends the dashboard's forms as a browser does, from the page's own markup.

use crate::dashboard::Visit;

/// One form of a page that is open.
#[derive(Clone)]
pub struct Form {
    path: String,
    pub html: String,
    pub fields: Vec<(String, String)>,
}

fn attribute(tag: &str, name: &str) -> Option<String> {
    let value = tag
        .split_once(&format!(" {name}=\""))?
        .1
        .split('"')
        .next()?;
    Some(unescaped(value))
}

fn unescaped(text: &str) -> String {
    let entities = [
        ("&quot;", "\""),
        ("&lt;", "<"),
        ("&gt;", ">"),
        ("&amp;", "&"),
    ];
    let replace = |text: String, (entity, sign)| text.replace::<&str>(entity, sign);
    entities.into_iter().fold(text.into(), replace)
}

/// What a person reads.
pub fn text_of(html: &str) -> String {
    let between_tags = html.split('<').filter_map(|it| it.split_once('>'));
    unescaped(&between_tags.map(|(_, text)| text).collect::<String>())
}

impl Form {
    /// The page's form with this id.
    #[track_caller]
    pub fn on(path: &str, page: &str, id: &str) -> Self {
        let html = page
            .split("<form")
            .find(|it| attribute(it.split('>').next().unwrap(), "id").as_deref() == Some(id))
            .unwrap_or_else(|| panic!("no form {id} in: {}", text_of(page)));
        let html = html.split("</form>").next().unwrap().to_owned();
        let mut fields: Vec<(String, String)> = Vec::new();
        for part in html.split('<') {
            let (tag, text) = part.split_once('>').unwrap_or_default();
            let [name, value] = ["name", "value"].map(|it| attribute(tag, it).unwrap_or_default());
            match tag.split(' ').next() {
                Some("input" | "select") => fields.push((name, value)),
                Some("textarea") => fields.push((name, unescaped(text))),
                Some("option") => {
                    let chosen = &mut fields.last_mut().unwrap().1;
                    if chosen.is_empty() || tag.ends_with(" selected") {
                        *chosen = value;
                    }
                }
                _ => {}
            }
        }
        let path = path.into();
        Self { path, html, fields }
    }

    #[track_caller]
    pub fn open(visit: &Visit<'_>, path: &str, id: &str) -> Self {
        Self::on(path, &visit.get(path).text().unwrap(), id)
    }

    #[track_caller]
    pub fn with(mut self, name: &str, value: &str) -> Self {
        let field = self.fields.iter_mut().find(|it| it.0 == name);
        field.unwrap_or_else(|| panic!("no field {name}")).1 = value.into();
        self
    }

    /// An attribute of a field.
    pub fn attribute(&self, field: &str, name: &str) -> Option<String> {
        let mut tags = self.html.split('<');
        attribute(
            tags.find(|it| attribute(it, "name").as_deref() == Some(field))?,
            name,
        )
    }

    /// The fields that are marked as wrong.
    pub fn marked(&self) -> Vec<&str> {
        let names = self.fields.iter().map(|it| &*it.0);
        names
            .filter(|it| self.attribute(it, "aria-invalid").is_some())
            .collect()
    }

    /// The values of the buttons with this name.
    pub fn buttons(&self, name: &str) -> Vec<String> {
        let tags = self.html.split('<').filter(|it| it.starts_with("button"));
        let named = tags.filter(|it| attribute(it, "name").as_deref() == Some(name));
        named.filter_map(|it| attribute(it, "value")).collect()
    }

    fn sent<'a>(&'a self, button: (&'a str, &'a str)) -> Vec<(&'a str, &'a str)> {
        let fields = self.fields.iter().map(|(name, value)| (&**name, &**value));
        fields.chain([button]).collect()
    }

    /// The page after a button that changes nothing.
    pub fn press(&self, visit: &Visit<'_>, button: (&str, &str)) -> String {
        let query = url::form_urlencoded::Serializer::new(String::new())
            .extend_pairs(self.sent(button))
            .finish();
        visit.get(&format!("{}?{query}", self.path)).text().unwrap()
    }

    /// The form with this id, on that page.
    #[track_caller]
    pub fn then(&self, visit: &Visit<'_>, button: (&str, &str), id: &str) -> Self {
        Self::on(&self.path, &self.press(visit, button), id)
    }

    /// Presses Save or Confirm. The error is the page that asks again.
    pub fn confirm(&self, visit: &Visit<'_>) -> Result<(), String> {
        let save = self.buttons("save").pop().unwrap_or_default();
        let answer = visit.post(&self.path, &self.sent(("save", &save)));
        match answer.status().as_u16() {
            303 => Ok(()),
            _ => Err(answer.text().unwrap()),
        }
    }

    pub fn text(&self) -> String {
        text_of(&self.html)
    }
}
