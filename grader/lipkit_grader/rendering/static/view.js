// Updates to the marking page's DOM. All inserted HTML has been sanitized by the server.

import {evaluateDraft, formatScore, formatSignedPoints, getDecision} from "./drafts.js";

export const getElement = (id) => document.getElementById(id);
export const COMMENT_KEYS = "123456789abcdefghijklmnopqrstuvwxyz";  // one for each reusable comment

const STATUS_LABELS = {
  automatic: "Automatic",
  changed: "Changed",
  refused: "Not saved",
  saved: "Saved",
  unmarked: "Unmarked",
  unsaved: "Unsaved",
};

const DECISION_LABELS = {earned: "check ✓", lost: "check ✗", open: "to mark"};

let renderedAnswerHtml = null;
let renderedCommentsJson = null;

export function formatCount(count, noun) {
  return `${count} ${noun}${count === 1 ? "" : "s"}`;
}

export function cloneTemplate(id) {
  return getElement(id).content.firstElementChild.cloneNode(true);
}

// Show `text` in the status line. `level` is "success", "error" or "".
export function showMessage(text, level = "") {
  getElement("message").textContent = text;
  getElement("message").className = level;
}

export function setBusy(isBusy) {
  document.body.setAttribute("aria-busy", isBusy);
  getElement("score").readOnly = getElement("comment").readOnly = isBusy;
}

// Load the page at `url`. The promise never settles, so that no queued input applies to this page.
export function navigateTo(url) {
  location.assign(url);
  return new Promise(() => {});
}

// Return a function that reverts the shortcuts which change only the view.
export function captureViewState() {
  const {className} = document.body;
  const {scrollTop} = getElement("reference-panel");
  const {checked} = getElement("apply-to-group");
  const wasViewerOpen = getElement("viewer").open;
  return () => {
    document.body.className = className;
    getElement("reference-panel").scrollTop = scrollTop;
    getElement("apply-to-group").checked = checked;
    if (!wasViewerOpen) getElement("viewer").close();
  };
}

// Scroll to the model answer. Later calls page through it, and then return to the question.
export function scrollReferencePanel() {
  const [panel, modelAnswer] = [getElement("reference-panel"), getElement("model-answer")];
  document.body.classList.remove("zoomed");
  if (getComputedStyle(panel).position === "static") return modelAnswer.scrollIntoView();
  const isAtEnd = panel.scrollTop + panel.clientHeight >= panel.scrollHeight - 1;
  if (isAtEnd) panel.scrollTop = 0;
  else if (panel.scrollTop < modelAnswer.offsetTop - 1) panel.scrollTop = modelAnswer.offsetTop;
  else panel.scrollTop += 0.8 * panel.clientHeight;
}

// Show `answer` or, if it is null, the notice that no answers remain.
export function renderAnswer(answer) {
  document.body.classList.toggle("finished", !answer);
  const panel = getElement("answer");
  const [html, studentAlias] = [answer?.html ?? "", answer?.studentAlias ?? ""];
  if (html !== renderedAnswerHtml || studentAlias !== panel.dataset.student) {
    panel.innerHTML = renderedAnswerHtml = html;
    panel.dataset.student = studentAlias;
    getElement("apply-to-group").checked = true;
    window.scrollTo(0, 0);
    getElement("mark-form").scrollTo(0, 0);
  }
  getElement("position").textContent = answer ? `Student ${answer.position}` : "";
  getElement("student-name").textContent = answer?.studentName ?? "";
  getElement("student-link").href = answer?.studentUrl ?? "";
  const otherCount = Object.keys(answer?.versionTokens ?? {}).length - 1;
  getElement("group").hidden = otherCount < 1;
  getElement("group-text").textContent = `Also mark ${formatCount(otherCount, "identical answer")}`;
}

// Add the version of the answer that the marker was reading when it changed. The server cannot
// supply it, because it retains only the versions that have a saved mark.
export function renderPreviousVersion(answerHtml, differencesHtml) {
  const container = cloneTemplate("previous-version-template");
  container.insertAdjacentHTML("beforeend", answerHtml);
  getElement("answer").insertAdjacentHTML("afterbegin", differencesHtml);
  getElement("answer").append(container);
  renderedAnswerHtml = null;
}

export function renderRubric(rubric) {
  getElement("rubric").innerHTML = rubric.html;
}

export function renderDraft(draft, answer, rubric, status) {
  for (const control of document.querySelectorAll("#mark-form [data-item-id]")) {
    const isSelected = draft.selectedItemIds.includes(Number(control.dataset.itemId));
    control.setAttribute("aria-checked", isSelected);
  }
  for (const item of rubric.items.filter(({points}) => points)) {
    const label = document.querySelector(`#rubric [data-item-id="${item.id}"] .decision`);
    label.dataset.decision = getDecision(item, answer.decisions);
    label.textContent = DECISION_LABELS[label.dataset.decision] ?? "";
  }
  const [scoreInput, commentInput] = [getElement("score"), getElement("comment")];
  if (document.activeElement !== scoreInput) scoreInput.value = formatScore(draft, rubric);
  if (commentInput.value !== draft.comment) commentInput.value = draft.comment;
  scoreInput.placeholder = answer.autoScore ?? "";
  const adjustment = evaluateDraft(draft, rubric)?.adjustment ?? 0;
  getElement("adjustment").hidden = !adjustment;
  getElement("adjustment-points").textContent = formatSignedPoints(adjustment);
  getElement("max-points").textContent = answer.maxPoints;
  document.querySelector('[data-action="toggleFlag"]').setAttribute("aria-pressed", draft.flagged);
  getElement("mark-status").textContent = STATUS_LABELS[status];
  getElement("mark-status").dataset.status = status;
  const {marker} = answer.manualGrade;
  getElement("marked-by").textContent = marker && status === "saved" ? `by ${marker}` : "";
}

export function renderSuggestion(suggestion, rubric) {
  getElement("suggestion").hidden = !suggestion;
  if (!suggestion) return;
  const {selectedItemIds, comment} = suggestion.draft;
  const isSelected = (item) => selectedItemIds.includes(item.id);
  const itemNumbers = rubric.items
    .filter((item) => item.points)
    .flatMap((item, index) => (isSelected(item) ? [index + 1] : []));
  const scoreText = formatScore(suggestion.draft, rubric);
  const pointsText = scoreText ? `${scoreText} / ${rubric.maxPoints}` : "No score";
  const itemsText = itemNumbers.length ? ` (items ${itemNumbers.join(", ")})` : "";
  const sharedComments = rubric.items.filter((item) => !item.points && isSelected(item));
  const lines = [pointsText + itemsText, ...sharedComments.map((item) => item.label), comment];
  getElement("suggestion-reason").textContent = suggestion.reason;
  getElement("suggestion-details").textContent = lines.join("\n").trim();
}

export function renderProgress(progress) {
  const progressText = `${progress.marked} of ${progress.all} marked`;
  getElement("progress").max = progress.all || 1;
  getElement("progress").value = progress.marked;
  getElement("progress-text").textContent = progressText;
  for (const option of getElement("filter").querySelectorAll("[data-label]")) {
    option.textContent = `${option.dataset.label} (${progress[option.value]})`;
  }
  const clauses = [progressText];
  if (progress.locked) clauses.push(`${progress.locked} with other markers`);
  if (progress.flagged) clauses.push(`${progress.flagged} flagged`);
  getElement("finished-summary").textContent = `${clauses.join(", ")}.`;
}

// Show the number of stored drafts for other answers, as a link to the first of `records`.
export function renderOtherDrafts(records) {
  const link = getElement("drafts");
  link.hidden = !records.length;
  link.textContent = `${records.length} unsaved elsewhere`;
  link.href = records[0]?.url ?? "";
}

// Show a button for each of `comments`, which are {id, label}. Only a shared comment has an id.
export function renderReusableComments(comments) {
  const commentsJson = JSON.stringify(comments);
  if (commentsJson === renderedCommentsJson) return;
  renderedCommentsJson = commentsJson;
  getElement("reusable").hidden = !comments.length;
  getElement("comments").replaceChildren(...comments.map((comment, index) => {
    const button = cloneTemplate("reusable-comment-template");
    button.querySelector("kbd").textContent = COMMENT_KEYS[index] ?? "";
    button.querySelector("span").textContent = button.title = comment.label;
    button.comment = comment;
    if (comment.id) button.dataset.itemId = comment.id;
    return button;
  }));
}

// Show `html` in the dialog for the student's notebook or files, scrolled to the current cell.
export function openViewer(html) {
  const body = getElement("viewer-body");
  body.innerHTML = html;
  getElement("viewer").showModal();
  body.focus();
  body.scrollTo(0, 0);
  body.querySelector(".current")?.scrollIntoView({block: "center"});
}
