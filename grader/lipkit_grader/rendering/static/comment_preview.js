// The rendered preview below the comment field.

import {sendRequest} from "./api.js";
import {getElement} from "./view.js";

const DEBOUNCE_MS = 150;
const MARKUP_PATTERN = /[$\\*_`<]/;  // a comment without these characters needs no preview

let latestText = "";

// Show the preview of `text`, unless a later call supersedes this one.
export async function updateCommentPreview(text) {
  if (text === latestText) return;
  latestText = text;
  if (!MARKUP_PATTERN.test(text)) return getElement("preview").replaceChildren();
  await new Promise((resolve) => setTimeout(resolve, DEBOUNCE_MS));
  if (text !== latestText) return;
  const {html} = await sendRequest("preview", {text}).catch(() => ({html: ""}));
  if (text === latestText) getElement("preview").innerHTML = html;
}
