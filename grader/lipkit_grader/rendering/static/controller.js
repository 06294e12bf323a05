// The marking page's state, and the operations that load an answer and edit its draft.

import {sendRequest} from "./api.js";
import {updateCommentPreview} from "./comment_preview.js";
import * as storage from "./draft_storage.js";
import {
  createDraft, createSavedDraft, evaluateDraft, formatScore, getDecision, hasSamePoints,
  isSameDraft, toggleDraftItem,
} from "./drafts.js";
import {getUndoDepth, pushUndoStep, truncateUndoStack} from "./undo.js";
import * as view from "./view.js";
import {getElement, showMessage} from "./view.js";

const LIST_FILTER = "list";  // see web/urls.py

// Other modules may read the exported variables, but only this one assigns them.
export let answer = null;  // as the server last sent it; null when no answers remain
export let rubric = {key: "", items: [], maxPoints: 0};
export let draft = null;
export let prefetchedAnswer = null;  // the one that will probably follow `answer`
export let reusableComments = [];  // of {id, label}, where an unshared comment has no id
let unsharedComments = [];  // never reordered, so that each keeps its shortcut key
let suggestion = null;  // {draft, reason, isRefused}: a draft that the marker may accept
const visitedAliases = [];  // the students that the marker has moved forward from

// Loading answers

export function isListQueue() {
  return getElement("filter").value === LIST_FILTER;
}

function getQueueFields() {
  if (!isListQueue()) return {filter: getElement("filter").value};
  return {filter: "all", queueAliases: JSON.parse(document.body.dataset.queueAliases)};
}

// Load the answer of `studentAlias` or, given a `direction`, the "next" or "previous" answer.
export async function loadAnswer({studentAlias, direction}) {
  const fields = {...getQueueFields(), studentAlias, direction, rubricKey: rubric.key};
  const response = await sendRequest("answer", fields);
  const previousAnswer = answer;
  answer = response.answer;
  view.renderAnswer(answer);
  applyQuestionState(response);
  view.renderOtherDrafts(storage.listOtherRecords(answer));
  updateLocation();
  document.activeElement.blur();
  if (answer) initializeDraft(storage.loadRecord(answer));
  else if (!direction) showMessage("That student has no answer to this question.", "error");
  prefetchNextAnswer();
  const isSameStudent = previousAnswer && previousAnswer.studentAlias === answer?.studentAlias;
  if (isSameStudent && previousAnswer.inputsKey !== answer.inputsKey) {
    const texts = {previousText: previousAnswer.text, currentText: answer.text};
    view.renderPreviousVersion(previousAnswer.html, (await sendRequest("compare", texts)).html);
  }
}

export async function reloadAnswer() {
  if (answer) await loadAnswer({studentAlias: answer.studentAlias});
}

function updateLocation() {
  const url = new URL(location);
  if (answer) url.searchParams.set("student", answer.studentAlias);
  else url.searchParams.delete("student");
  url.searchParams.set("show", getElement("filter").value);
  history.replaceState(null, "", url);
}

async function prefetchNextAnswer() {
  prefetchedAnswer = null;
  const currentAnswer = answer;
  if (!answer || answer.continueUrl) return;
  const fields = {...getQueueFields(), studentAlias: answer.studentAlias};
  const response = await sendRequest("prefetch", fields).catch(() => ({answer: null}));
  if (answer === currentAnswer) prefetchedAnswer = response.answer;
}

// Show the progress, comments and rubric in a response. It has a rubric only if that has changed.
export function applyQuestionState(state) {
  view.renderProgress(state.progress);
  if (state.progress.locked) prefetchedAnswer = null;
  if (state.rubric) {
    rubric = state.rubric;
    view.renderRubric(rubric);
  }
  const retainedComments = unsharedComments.filter((text) => state.comments.includes(text));
  unsharedComments = [...new Set([...retainedComments, ...state.comments])];
  const sharedComments = rubric.items.filter((item) => !item.points);
  reusableComments = [...sharedComments, ...unsharedComments.map((label) => ({label}))];
  view.renderReusableComments(reusableComments);
}

export async function loadAdjacentAnswer(direction) {
  const studentAlias = answer?.studentAlias;
  if (direction === "next" && answer?.continueUrl && !isListQueue()) {
    return view.navigateTo(answer.continueUrl);
  }
  await loadAnswer({studentAlias, direction});
  if (studentAlias && direction === "next") visitedAliases.push(studentAlias);
}

// Return to the last answer visited or, if there is none, load the previous one in the filter.
export async function loadPreviousAnswer() {
  if (!visitedAliases.length) return loadAdjacentAnswer("previous");
  await loadAnswer({studentAlias: visitedAliases.at(-1)});
  visitedAliases.pop();
}

// Fill the form from the saved mark, or from `storedRecord` if that still applies. A stored draft
// that no longer applies becomes a suggestion.
function initializeDraft(storedRecord) {
  draft = getSavedDraft();
  suggestion = answer.suggestion
    && {reason: answer.suggestion.reason, draft: createDraft(answer.suggestion.manualGrade, rubric)};
  if (storedRecord) {
    const suggestStoredDraft = (reason) => {
      suggestion = {reason, draft: storedRecord.draft, isRefused: true};
    };
    // Version 0.2 computed other keys, so its drafts cannot be matched to a version of the answer.
    const hasKey = storedRecord.manualGrade.adjustment !== undefined;
    const baseDraft = createSavedDraft({...answer, manualGrade: storedRecord.manualGrade}, rubric);
    if (hasKey && storedRecord.inputsKey !== answer.inputsKey) {
      suggestStoredDraft("Not saved, as the answer changed while you marked it:");
    } else if (!hasUnsavedChanges(storedRecord.draft)) {
      storage.deleteDraft(answer);  // the save succeeded, but its response was lost
    } else if (!isSameDraft(baseDraft, draft, rubric)) {
      suggestStoredDraft("Not saved, as someone else marked this first. Yours was:");
    } else {
      draft = storedRecord.draft;
      if (!hasKey) showMessage("This draft is from an earlier version. Check it against the answer.");
    }
  }
  view.renderSuggestion(suggestion, rubric);
  renderForm();
}

// Replace the current answer's mark with `mark`, which the server has just saved.
export function applySavedMark(mark) {
  answer = {...answer, ...mark};
  draft = getSavedDraft();
  suggestion = null;
}

// Editing the draft

export function getSavedDraft() {
  return createSavedDraft(answer, rubric);
}

// A score in the field marks an unmarked answer, even if the preselected items give that score.
export function hasUnsavedChanges(currentDraft = draft) {
  return !isSameDraft(currentDraft, getSavedDraft(), rubric)
    || (answer.isUnmarked && currentDraft.scoreText !== "");
}

// Return the draft to save. Preselected items alone are no mark, so with only a comment or a flag,
// the answer goes on following its check.
export function getDraftToSave() {
  const {score, selectedItemIds} = answer.manualGrade;
  const savedDraft = getSavedDraft();
  if (score !== null || draft.scoreText || !hasSamePoints(draft, savedDraft, rubric)) return draft;
  const isPreselected = (id) => savedDraft.selectedItemIds.includes(id) && !selectedItemIds.includes(id);
  return {...draft, selectedItemIds: draft.selectedItemIds.filter((id) => !isPreselected(id))};
}

export function hasSuggestion() {
  return Boolean(suggestion);
}

export function renderForm() {
  let status = answer.status;
  if (hasUnsavedChanges()) status = "unsaved";
  else if (suggestion?.isRefused) status = "refused";
  view.renderDraft(draft, answer, rubric, status);
  updateCommentPreview(draft.comment);
}

// Merge `fields` into the draft and store it, without adding to the undo stack.
export function updateDraft(fields) {
  draft = {...draft, ...fields};
  if (hasUnsavedChanges()) storage.storeDraft(answer, draft);
  else storage.deleteDraft(answer);
  showMessage("");
  renderForm();
}

// Push a function that restores the current draft onto the undo stack.
export function pushDraftUndoStep() {
  const {studentAlias, inputsKey} = answer;
  const previousDraft = draft;
  pushUndoStep(async () => {
    if (answer?.studentAlias !== studentAlias) await loadAnswer({studentAlias});
    if (answer?.inputsKey === inputsKey) updateDraft(previousDraft);
  });
}

// Return a function that reverts later changes to the draft, the undo stack and the view.
export function captureLocalState() {
  const [previousAnswer, previousDraft, undoDepth] = [answer, draft, getUndoDepth()];
  const restoreView = view.captureViewState();
  return () => {
    restoreView();
    if (answer?.studentAlias !== previousAnswer?.studentAlias || draft === previousDraft) return;
    truncateUndoStack(undoDepth);
    updateDraft(previousDraft);
  };
}

// Merge `fields` into the draft, as one step that can be undone.
export function applyEdit(fields) {
  if (!answer) return;
  pushDraftUndoStep();
  updateDraft(fields);
}

export function toggleItem(itemId) {
  const item = answer && rubric.items.find(({id}) => id === itemId);
  if (!item) return;
  const toggled = toggleDraftItem(draft, itemId, rubric);
  // A draft without a score would restore the check's items, so clearing the last one gives 0.
  const hasNoScore = evaluateDraft(toggled, rubric)?.score === null;
  if (hasNoScore && item.points && answer.decisions?.earnedIds.length) toggled.scoreText = "0";
  applyEdit(toggled);
}

// Return the ids of the items with points for which `isSelected` returns true, and of the draft's
// shared comments.
function selectItemIds(isSelected) {
  return rubric.items
    .filter((item) => (item.points ? isSelected(item) : draft.selectedItemIds.includes(item.id)))
    .map((item) => item.id);
}

// Give or withhold every criterion. If the check has left some to the marker, only those change.
function setAllCriteria(isEarned) {
  if (!answer) return;
  const getItemDecision = (item) => getDecision(item, answer.decisions);
  const isDecided = (item) => ["earned", "lost"].includes(getItemDecision(item));
  const isPartlyDecided = answer.autoScore === null && rubric.items.some(isDecided);
  const selectedItemIds = selectItemIds((item) => (isPartlyDecided && isDecided(item)
    ? draft.selectedItemIds.includes(item.id)
    : isEarned && item.points > 0));
  const itemScore = evaluateDraft({scoreText: "", selectedItemIds}, rubric).score ?? 0;
  const score = isEarned && !isPartlyDecided ? rubric.maxPoints : itemScore;
  applyEdit({scoreText: String(score), selectedItemIds});
}

export function setFullMarks() {
  setAllCriteria(true);
}

export function setZeroMarks() {
  setAllCriteria(false);
}

export function clearScore() {
  if (answer) applyEdit({scoreText: "", selectedItemIds: selectItemIds(() => false)});
}

export function toggleFlag() {
  if (answer) applyEdit({flagged: !draft.flagged});
}

export function acceptSuggestion() {
  if (!suggestion) return;
  const offered = suggestion.draft;
  const isPreselected = hasSamePoints(offered, getSavedDraft(), rubric);
  applyEdit(isPreselected ? {...offered, scoreText: formatScore(offered, rubric)} : offered);
}
