// The page's undo stack, which holds edits of drafts, saves and edits of the rubric.

import {ConflictError} from "./api.js";

const undoSteps = [];  // of async functions

export function pushUndoStep(undoStep) {
  undoSteps.push(undoStep);
}

export function getUndoDepth() {
  return undoSteps.length;
}

export function truncateUndoStack(depth) {
  undoSteps.splice(depth);
}

// Run the latest step. One that fails is retained for another attempt, unless it is in conflict.
export async function runUndoStep() {
  const undoStep = undoSteps.pop();
  try {
    await undoStep();
  } catch (error) {
    if (!(error instanceof ConflictError)) undoSteps.push(undoStep);
    throw error;
  }
}
