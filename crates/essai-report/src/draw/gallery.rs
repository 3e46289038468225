//! Photographs side by side, inside the page itself.

use essai_sweep::figure::Gallery;
use maud::{Markup, html};

use crate::format::clipped;

pub(crate) fn draw(caption: &str, gallery: &Gallery) -> Markup {
    html! {
        figure.wide {
            @if !caption.is_empty() { figcaption { (caption) } }
            div style="display:grid;gap:14px;grid-template-columns:repeat(auto-fill,minmax(220px,1fr))" {
                @for (caption, jpeg) in &gallery.pictures {
                    @let caption = clipped(caption, 120);
                    div {
                        img src={ "data:image/jpeg;base64," (jpeg) } alt=(caption) style="width:100%";
                        p.small { (caption) }
                    }
                }
            }
        }
    }
}
