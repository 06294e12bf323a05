// Changes to the rubric, which apply to the whole class: edits, shared comments and their undoing.

import {sendRequest} from "./api.js";
import * as controller from "./controller.js";
import {pushUndoStep} from "./undo.js";
import {formatCount, showMessage} from "./view.js";

// The token of the rubric after this page's latest change, which an undo has to match. A change by
// another marker makes it obsolete, so that this page's undo stack cannot revert their work.
let latestToken = null;

export function describeEdit({affectedCount, rescoredCount}) {
  if (!affectedCount) return "no marked answer";
  return `${formatCount(affectedCount, "answer")} and ${formatCount(rescoredCount, "score")}`;
}

// Add an undo step for the change from `previousToken` to `versionToken`.
function recordChange(previousToken, versionToken) {
  if (versionToken === previousToken) return;
  const followsOwnChange = previousToken === latestToken;
  latestToken = versionToken;
  pushUndoStep(async () => {
    const restoredToken = await undoRubricEdit(latestToken);
    if (followsOwnChange) latestToken = restoredToken;
  });
}

// Replace the rubric whose token is `versionToken`.
export async function saveRubricEdit({items, guidance, versionToken}) {
  const edit = await sendRequest("rubric-save", {items, guidance, versionToken});
  recordChange(versionToken, edit.versionToken);
  return edit;
}

// Undo the latest edit of the rubric whose token is `versionToken`, and return its new token.
export async function undoRubricEdit(versionToken) {
  const edit = await sendRequest("rubric-undo", {versionToken});
  await controller.reloadAnswer();
  showMessage(`The rubric edit is undone. That changed ${describeEdit(edit)}.`, "success");
  return edit.versionToken;
}

// Make `text` a shared comment, and return the id of its item.
async function shareComment(text) {
  const {itemId, previousToken, versionToken} = await sendRequest("share-comment", {text});
  recordChange(previousToken, versionToken);
  await controller.reloadAnswer();
  return itemId;
}

function selectItem(itemId) {
  if (!controller.draft.selectedItemIds.includes(itemId)) controller.toggleItem(itemId);
}

// Select or deselect one of the reusable comments. Reusing a comment makes it shared.
export function reuseComment({id, label}) {
  if (!controller.answer) return;
  return id ? controller.toggleItem(id) : shareComment(label).then(selectItem);
}

// Replace the text in the comment field with a shared comment.
export async function shareDraftComment() {
  const text = controller.answer && controller.draft.comment.trim();
  if (!text) throw new Error("Write the comment first.");
  const itemId = await shareComment(text);
  const selectedItemIds = [...new Set([...controller.draft.selectedItemIds, itemId])];
  controller.applyEdit({comment: "", selectedItemIds});
}
