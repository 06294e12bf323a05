// The dialog in which a marker edits the question's rubric and shared comments.

import {ConflictError, sendRequest} from "./api.js";
import * as controller from "./controller.js";
import {computeRemainder, normalizeNumberText, roundPoints} from "./drafts.js";
import {describeEdit, saveRubricEdit, undoRubricEdit} from "./rubric_changes.js";
import {enqueueTask} from "./task_queue.js";
import {cloneTemplate, formatCount, getElement, showMessage} from "./view.js";

const PREVIEW_DEBOUNCE_MS = 300;
const NEW_ITEM = {id: 0, criterion: "", label: ""};

const dialog = getElement("rubric-editor");
const itemList = getElement("editor-items");
const commentList = getElement("editor-comments");
let rubric = null;  // as it was loaded
let previewTimeoutId;

export async function openRubricEditor() {
  await loadRubric();
  dialog.showModal();
}

async function loadRubric() {
  rubric = await sendRequest("rubric");
  itemList.replaceChildren();
  commentList.replaceChildren();
  rubric.items.forEach(appendRow);
  getElement("editor-guidance").value = rubric.guidance;
  getElement("editor-undo").disabled = !rubric.canUndo;
  renderTotal(rubric.items);
  showStatus("An edit applies to every student.");
}

function showStatus(text, level = "") {
  clearTimeout(previewTimeoutId);
  previewTimeoutId = null;
  getElement("editor-status").textContent = text;
  getElement("editor-status").className = level;
}

function appendRow(item) {
  const row = cloneTemplate(item.points ? "editor-item-template" : "editor-comment-template");
  row.item = item;
  for (const field of row.querySelectorAll("[name]")) {
    field.value = field.name === "points" ? roundPoints(item.points) : item[field.name];
  }
  const selectionCount = rubric.selectionCounts[item.id] ?? 0;
  row.querySelector(".usage").textContent = item.id ? `On ${formatCount(selectionCount, "answer")}` : "New";
  (item.points ? itemList : commentList).append(row);
  return row;
}

// Return the item in `row`. Points that were not edited retain their precision, as thirds need.
function readRow(row) {
  const item = {...row.item};
  for (const {name, value} of row.querySelectorAll("[name]")) {
    if (name !== "points") {
      item[name] = value.trim();
      continue;
    }
    const points = Number(normalizeNumberText(value));
    if (!points || !Number.isFinite(points)) {
      throw new Error(`Points are a number other than 0, such as 1.5 or -0.5, not "${value}".`);
    }
    if (points !== roundPoints(item.points)) item.points = points;
  }
  if (item.points && !item.criterion) throw new Error("Each item needs a criterion.");
  if (!item.label) {
    throw new Error(item.points ? "Each item needs a label for students." : "A comment is empty.");
  }
  return item;
}

function readItems() {
  return [...itemList.children, ...commentList.children].map(readRow);
}

function renderTotal(items) {
  const total = roundPoints(items.reduce((sum, item) => sum + Math.max(item.points, 0), 0));
  const remainder = roundPoints(computeRemainder(items, rubric.maxPoints));
  let text = `The items give ${total} of ${rubric.maxPoints} points.`;
  if (remainder) text += ` An answer with any selected item also gets the other ${remainder}.`;
  if (total > rubric.maxPoints) text += ` No score exceeds ${rubric.maxPoints}.`;
  getElement("editor-total").textContent = items.some((item) => item.points) ? text : "";
}

// Show how many answers the edit would change, unless a later edit supersedes it.
function schedulePreview() {
  showStatus("Counting the affected answers…");
  const timeoutId = previewTimeoutId = setTimeout(async () => {
    try {
      const items = readItems();
      renderTotal(items);
      const edit = await sendRequest("rubric-preview", {items});
      if (timeoutId === previewTimeoutId) showStatus(`This changes ${describeEdit(edit)}.`);
    } catch (error) {
      if (timeoutId === previewTimeoutId) showStatus(error.message);
    }
  }, PREVIEW_DEBOUNCE_MS);
}

// Run `task`, and show its error in the dialog. After a conflict, load the other marker's rubric.
function runEditorTask(task) {
  showStatus("Saving…");
  enqueueTask(async () => {
    if (!dialog.open) return;  // the button was pressed twice
    try {
      await task();
    } catch (error) {
      if (!dialog.open) throw error;
      if (error instanceof ConflictError) await loadRubric();
      showStatus(`Not saved. ${error.message}`, "error");
    }
  });
}

async function saveEdit() {
  const guidance = getElement("editor-guidance").value.trim();
  const edit = await saveRubricEdit({items: readItems(), guidance, versionToken: rubric.versionToken});
  dialog.close();
  await controller.reloadAnswer();
  showMessage(`The rubric is saved. That changed ${describeEdit(edit)}. U undoes it.`, "success");
}

async function undoLatestEdit() {
  await undoRubricEdit(rubric.versionToken);
  dialog.close();
}

// The keys are the values of data-edit in templates/marking/rubric_editor.html.
const EDITS = {
  addItem: () => appendRow({...NEW_ITEM, points: 1}).querySelector("textarea").focus(),
  addComment: () => appendRow({...NEW_ITEM, points: 0}).querySelector("textarea").focus(),
  moveUp: (row) => row.previousElementSibling && row.after(row.previousElementSibling),
  moveDown: (row) => row.nextElementSibling && row.before(row.nextElementSibling),
  deleteRow: (row) => row.remove(),
};

dialog.addEventListener("click", (event) => {
  const button = event.target.closest("[data-edit]");
  if (!button) return;
  EDITS[button.dataset.edit](button.closest("li"));
  schedulePreview();
});
dialog.addEventListener("input", schedulePreview);
dialog.addEventListener("close", () => document.activeElement.blur());
dialog.addEventListener("keydown", (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) runEditorTask(saveEdit);
});
getElement("editor-form").addEventListener("submit", (event) => {
  event.preventDefault();
  runEditorTask(saveEdit);
});
getElement("editor-undo").addEventListener("click", () => runEditorTask(undoLatestEdit));
getElement("editor-cancel").addEventListener("click", () => dialog.close());
