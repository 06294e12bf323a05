// Saving the current draft, for one answer or for a group of identical ones, and undoing that.

import {ConflictError, sendRequest} from "./api.js";
import {updateCommentPreview} from "./comment_preview.js";
import * as controller from "./controller.js";
import * as storage from "./draft_storage.js";
import {createSavedDraft, hasSamePoints, parseDraft} from "./drafts.js";
import {getMarkerName, requestMarkerName} from "./marker_name.js";
import {discardPendingTasks} from "./task_queue.js";
import {getUndoDepth, pushUndoStep, runUndoStep} from "./undo.js";
import * as view from "./view.js";
import {getElement, showMessage} from "./view.js";

// Save the draft if it has changed, and load the next answer. If no answers remain, go to the next
// question.
export async function saveAndAdvance() {
  const {answer} = controller;
  if (!answer) return view.navigateTo(getElement("continue-link").href);
  const confirmsMark = answer.status === "changed" && !answer.isUnmarked;
  if (controller.hasUnsavedChanges() || confirmsMark) return saveDraftAndAdvance();
  if (answer.isUnmarked) {
    const advice = controller.hasSuggestion() ? "A to use the one offered" : "0 to give none";
    throw new Error(`No mark yet. Press ${advice}, or → to skip.`);
  }
  storage.deleteDraft(answer);
  showMessage("");
  await controller.loadAdjacentAnswer("next");
}

async function saveDraftAndAdvance() {
  const manualGrade = parseDraft(controller.getDraftToSave(), controller.rubric);
  manualGrade.marker = await resolveMarker();
  const versionTokens = getTargetTokens();
  const nextAnswer = controller.prefetchedAnswer;
  if (nextAnswer) showAnswerEarly(nextAnswer);
  try {
    await saveDraft(manualGrade, versionTokens);
    await controller.loadAdjacentAnswer("next");
  } catch (error) {
    if (!(error instanceof ConflictError)) {
      view.renderAnswer(controller.answer);
      controller.renderForm();
    }
    throw error;
  }
  // The queued keys were meant for the answer that was shown.
  if (nextAnswer && nextAnswer.html !== controller.answer?.html) discardPendingTasks();
}

// Return the name to record. A flag or a comment does not take a score from the marker who gave it.
async function resolveMarker() {
  const {answer, draft, rubric} = controller;
  const keepsScore = answer.manualGrade.score !== null
    && hasSamePoints(draft, controller.getSavedDraft(), rubric);
  if (keepsScore) return answer.manualGrade.marker;
  const name = getMarkerName() || await requestMarkerName();
  if (!name) throw new Error("Not saved. A mark needs the name of its marker.");
  return name;
}

// Return the version token of each answer that receives the mark, by student alias.
function getTargetTokens() {
  const {studentAlias, versionTokens} = controller.answer;
  if (getElement("apply-to-group").checked) return versionTokens;
  return {[studentAlias]: versionTokens[studentAlias]};
}

// Show `nextAnswer` while the save is in progress. Input is queued until it has been loaded.
function showAnswerEarly(nextAnswer) {
  const {rubric} = controller;
  const savedDraft = createSavedDraft(nextAnswer, rubric);
  showMessage(`Saving student ${controller.answer.position}…`);
  document.activeElement.blur();
  view.renderAnswer(nextAnswer);
  view.renderSuggestion(null, rubric);
  view.renderDraft(savedDraft, nextAnswer, rubric, nextAnswer.status);
  updateCommentPreview(savedDraft.comment);
}

// Save `manualGrade`, and return the mark of `studentAlias`. After a conflict, reload that answer
// so that the marker sees what changed.
async function saveManualGrade(studentAlias, versionTokens, manualGrade) {
  try {
    return await sendRequest("save", {studentAlias, versionTokens, manualGrade});
  } catch (error) {
    if (error instanceof ConflictError) await controller.loadAnswer({studentAlias});
    error.message = `Not saved. ${error.message}`;
    throw error;
  }
}

async function saveDraft(manualGrade, versionTokens) {
  const {answer: originalAnswer, draft: submittedDraft, rubric} = controller;
  const {studentAlias, position, maxPoints} = originalAnswer;
  const originalGrade = {...originalAnswer.manualGrade};
  const savedMark = await saveManualGrade(studentAlias, versionTokens, manualGrade);
  storage.deleteDraft(originalAnswer);
  controller.applySavedMark(savedMark);
  const answerCount = Object.keys(versionTokens).length;
  // A score that came from items is derived again, in case their points have changed.
  if (rubric.items.some((item) => item.points && originalGrade.selectedItemIds.includes(item.id))) {
    originalGrade.score = null;
  }
  pushUndoStep(async () => {
    await saveManualGrade(studentAlias, savedMark.versionTokens, originalGrade);
    storage.storeDraft(originalAnswer, submittedDraft);
    await controller.loadAnswer({studentAlias});
    getElement("apply-to-group").checked = answerCount > 1;
    showMessage("That save is undone. What you entered is shown, unsaved.");
  });
  const {score} = savedMark.manualGrade;
  const scoreText = score === null ? "no score" : `${score} / ${maxPoints}`;
  const groupText = answerCount > 1 ? ` and ${view.formatCount(answerCount - 1, "other")}` : "";
  showMessage(`Saved ${scoreText} for student ${position}${groupText}.`, "success");
}

export async function undoLastStep() {
  if (getUndoDepth()) return runUndoStep();
  // A draft restored from an earlier visit has no undo step, so discard it.
  if (controller.answer && controller.hasUnsavedChanges()) {
    return controller.updateDraft(controller.getSavedDraft());
  }
  showMessage("There is nothing to undo.");
}
