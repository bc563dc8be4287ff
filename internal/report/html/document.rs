//! A model's Markdown as HTML.

use pulldown_cmark::html;

use crate::report::document::inert;

pub fn document(markdown: &str) -> String {
    let mut page = String::new();
    html::push_html(&mut page, inert(markdown).into_iter());
    page
}

#[cfg(test)]
mod tests {
    #[test]
    fn structure_is_kept_and_nothing_is_active() {
        let page =
            super::document("# A\n\n<script>x</script>\n\n- [b](javascript:c) ![d](e) <img src=f>");
        assert_eq!(
            page,
            "<h3>A</h3>\n<p>&lt;script&gt;x&lt;/script&gt;\n</p>\n<ul>\n<li>b (javascript:c) d (e) &lt;img src=f&gt;</li>\n</ul>\n"
        );
    }
}
