//! The dashboard's own URLs. Names go in the query, where no `/` or `..` in them can matter.

use tenderbus_proto::Task;
use url::form_urlencoded::Serializer;

/// `path` with those of the parameters that are not empty.
pub fn to(path: &str, parameters: &[(&str, &str)]) -> String {
    let given = parameters.iter().filter(|(_, value)| !value.is_empty());
    match Serializer::new(String::new()).extend_pairs(given).finish() {
        query if query.is_empty() => path.to_owned(),
        query => format!("{path}?{query}"),
    }
}

/// The page of a task, a plan or a vote.
pub fn named(id: &str, batch: &str) -> String {
    to("/task", &[("id", id), ("batch", batch)])
}

pub fn task(task: &Task) -> String {
    named(&task.spec.id, &task.batch)
}

/// `url` if a browser would stay on this site to follow it, and else the front page.
pub fn local(url: &str) -> &str {
    let is_plain = url.bytes().all(|it| it.is_ascii_graphic() && it != b'\\');
    match is_plain && url.starts_with('/') && !url.starts_with("//") {
        true => url,
        false => "/",
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_redirect_never_leaves_the_site() {
        assert_eq!(super::local("/task?id=a%2Fb"), "/task?id=a%2Fb");
        for url in ["", "//o.test", "/\\o.test", "/\t/o.test", "https://o.test"] {
            assert_eq!(super::local(url), "/", "{url:?}");
        }
    }
}
