// Runs the page's actions in the order of their input, even while a request is in progress.

import {setBusy, showMessage} from "./view.js";

const pendingTasks = [];
let isRunning = false;

export function isBusy() {
  return isRunning;
}

// Run `task` now or, if another task is running, after those that are pending. If a task throws,
// show its error and discard the pending tasks, which were meant for the state after it.
export function enqueueTask(task) {
  pendingTasks.push(task);
  if (!isRunning) runPendingTasks();
}

// Run `tasks` before those that are pending. A queued key uses this to retain its position.
export function prependTasks(...tasks) {
  pendingTasks.unshift(...tasks);
  if (!isRunning) runPendingTasks();
}

export function discardPendingTasks() {
  pendingTasks.length = 0;
}

async function runPendingTasks() {
  isRunning = true;
  while (pendingTasks.length) {
    try {
      const result = pendingTasks.shift()();
      if (result instanceof Promise) {
        setBusy(true);
        await result;
      }
    } catch (error) {
      showMessage(error.message, "error");
      discardPendingTasks();
    } finally {
      setBusy(false);
    }
  }
  isRunning = false;
}
