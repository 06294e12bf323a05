// The marking page's entry point: it binds the controls to actions, and loads the first answer.

import {sendRequest} from "./api.js";
import * as controller from "./controller.js";
import {loadAnswer, updateDraft} from "./controller.js";
import {bindShortcuts, startCommentSelection} from "./keyboard.js";
import {getMarkerName, renderMarkerName, requestMarkerName} from "./marker_name.js";
import {reuseComment, shareDraftComment} from "./rubric_changes.js";
import {openRubricEditor} from "./rubric_editor.js";
import {saveAndAdvance, undoLastStep} from "./saving.js";
import {enqueueTask, isBusy} from "./task_queue.js";
import * as view from "./view.js";
import {getElement} from "./view.js";

const POLL_INTERVAL_MS = 5000;  // see LOCK_TIMEOUT_SECONDS in web/queue.py

const scoreInput = getElement("score");
const commentInput = getElement("comment");
const filterSelect = getElement("filter");

// Clear the status message and run `task`, which loads another answer.
function runNavigation(task) {
  view.showMessage("");
  return task();
}

function loadFirstAnswer() {
  return loadAnswer({direction: "next"});
}

function selectNextFilter() {
  filterSelect.selectedIndex = (filterSelect.selectedIndex + 1) % filterSelect.length;
  return loadFirstAnswer();
}

// Open the viewer on the HTML that `endpoint` returns for the current student.
async function loadViewer(endpoint) {
  if (!controller.answer) return;
  const {html} = await sendRequest(endpoint, {studentAlias: controller.answer.studentAlias});
  view.openViewer(html);
}

// The keys are the values of data-action in templates/marking/. Each function gets its control.
const ACTIONS = {
  toggleItem: (control) => controller.toggleItem(Number(control.dataset.itemId)),
  setFullMarks: controller.setFullMarks,
  setZeroMarks: controller.setZeroMarks,
  clearScore: controller.clearScore,
  removeAdjustment: () => controller.applyEdit({scoreText: ""}),
  acceptSuggestion: controller.acceptSuggestion,
  toggleFlag: controller.toggleFlag,
  toggleGroup: () => getElement("apply-to-group").click(),
  focusScore: () => scoreInput.select(),
  focusComment: () => commentInput.focus(),
  selectComment: startCommentSelection,
  reuseComment: (control) => reuseComment(control.comment),
  shareComment: shareDraftComment,
  editRubric: openRubricEditor,
  saveMark: saveAndAdvance,
  undoStep: undoLastStep,
  loadNextAnswer: () => runNavigation(() => controller.loadAdjacentAnswer("next")),
  loadPreviousAnswer: () => runNavigation(controller.loadPreviousAnswer),
  selectNextFilter: () => runNavigation(selectNextFilter),
  showNotebook: () => loadViewer("cells"),
  showFiles: () => loadViewer("files"),
  showHelp: () => getElement("help").showModal(),
  showModelAnswer: view.scrollReferencePanel,
  changeName: requestMarkerName,
  toggleNames: () => document.body.classList.toggle("show-names"),
  toggleRawSource: () => document.body.classList.toggle("show-raw-source"),
  toggleZoom: () => document.body.classList.toggle("zoomed"),
};

function activateControl(control) {
  return control.href ? view.navigateTo(control.href) : ACTIONS[control.dataset.action](control);
}

// Renew the lock, and show what other markers have changed.
async function pollServer() {
  if (isBusy()) return;
  const {answer, rubric} = controller;
  const fields = {studentAlias: answer?.studentAlias, rubricKey: rubric.key};
  const state = await sendRequest("stay", fields).catch(() => null);
  if (!state || isBusy() || answer !== controller.answer) return;
  controller.applyQuestionState(state);
  if (answer) controller.renderForm();
  if (state.rubric) view.showMessage("Another marker has edited the rubric.");
}

bindShortcuts(activateControl);
document.addEventListener("click", (event) => {
  // After a mouse click, Enter must save the mark instead of activating the same control again.
  if (event.detail) event.target.closest("button, summary, a, [type=checkbox]")?.blur();
  const control = event.target.closest("[data-action]");
  if (control) enqueueTask(() => activateControl(control));
});
scoreInput.addEventListener("input", () => updateDraft({scoreText: scoreInput.value}));
scoreInput.addEventListener("blur", () => isBusy() || (controller.answer && controller.renderForm()));
commentInput.addEventListener("input", () => updateDraft({comment: commentInput.value}));
for (const input of [scoreInput, commentInput]) {
  // Everything typed while a field has the focus is undone as one step.
  input.addEventListener("focus", () => {
    if (!controller.answer) return;
    input.addEventListener("input", controller.pushDraftUndoStep, {once: true, capture: true});
  });
}
filterSelect.addEventListener("change", () => enqueueTask(() => runNavigation(loadFirstAnswer)));

setInterval(pollServer, POLL_INTERVAL_MS);
addEventListener("pagehide", () => sendRequest("leave").catch(() => {}));
// A page that is restored from the browser's cache would still be waiting for its navigation.
addEventListener("pageshow", (event) => event.persisted && location.reload());

renderMarkerName();
const initialAlias = new URLSearchParams(location.search).get("student");
enqueueTask(async () => {
  await (initialAlias ? loadAnswer({studentAlias: initialAlias}) : loadFirstAnswer());
  if (!getMarkerName()) requestMarkerName();
});
