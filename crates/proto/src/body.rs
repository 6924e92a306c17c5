use crate::{Attachment, Body};

impl Body {
    /// The length of the text in bytes, wherever it is kept.
    pub fn size(&self) -> u64 {
        self.blob
            .as_ref()
            .map_or(self.text.len() as u64, |blob| blob.size)
    }
}

impl From<String> for Body {
    fn from(text: String) -> Self {
        Self { text, blob: None }
    }
}

impl From<&str> for Body {
    fn from(text: &str) -> Self {
        text.to_owned().into()
    }
}

impl Attachment {
    /// Whether only an agent that accepts images can read it.
    pub fn is_image(&self) -> bool {
        self.media_type.starts_with("image/")
    }

    /// Whether only an agent that accepts PDF can read it.
    pub fn is_pdf(&self) -> bool {
        self.media_type == "application/pdf"
    }
}
