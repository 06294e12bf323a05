// The marking page's keyboard shortcuts. Each is declared by the data-key attribute of a control
// in templates/marking/question.html.
//
// Most shortcuts are letters, so a word typed outside the comment field would run several. To
// prevent that, a letter whose action can be reverted locally runs at once, and is reverted if it
// proves to begin a word. A letter whose control has data-deferred runs only once no other letter
// has followed it.

import * as controller from "./controller.js";
import {reuseComment} from "./rubric_changes.js";
import {enqueueTask, isBusy, prependTasks} from "./task_queue.js";
import {COMMENT_KEYS, getElement, showMessage} from "./view.js";

const MODIFIER_KEYS = ["Shift", "Control", "Alt", "Meta", "CapsLock"];
const DIALOG_KEYS = ["w", "d", "?", "Escape"];  // each closes the dialog that is open
const SELECTING_COMMENT_CLASS = "selecting-comment";
const WORD_GAP_MS = 500;  // the longest interval between two letters of a word
const TYPING_TIMEOUT_MS = 1000;  // after stray typing, keys are ignored until a pause this long
const FIELD_SELECTOR = "#score, #comment";

let activateControl;
let previousKeyTime = -Infinity;
let isTyping = false;
let revertWord = null;  // restores the state before the current run of letters
let deferred = null;  // {key, task, timeoutId}

// Start handling shortcuts. `onActivate(control)` performs the action of a control.
export function bindShortcuts(onActivate) {
  activateControl = onActivate;
  document.addEventListener("keydown", handleKeyDown);
  document.addEventListener("pointerdown", () => {
    isTyping = false;
    revertWord = null;
    cancelDeferredShortcut();
  });
}

// Make the next key select one of the reusable comments.
export function startCommentSelection() {
  if (!controller.reusableComments.length) return;
  document.body.classList.add(SELECTING_COMMENT_CLASS);
  getElement("reusable").scrollIntoView({block: "nearest"});
}

function handleKeyDown(event) {
  if (event.isComposing || MODIFIER_KEYS.includes(event.key)) return;
  if (document.querySelector("dialog[data-form][open]")) return;
  const hasModifier = (event.ctrlKey || event.metaKey || event.altKey)
    && !event.getModifierState("AltGraph");
  const keyPress = {
    text: event.key,
    key: event.key.length === 1 ? event.key.toLowerCase() : event.key,
    hasModifier,
    isRepeat: event.repeat,
    time: event.timeStamp,
  };
  const isBrowserShortcut = /^F\d+$/.test(event.key)
    || (hasModifier && !["Enter", "z"].includes(keyPress.key));
  if (isBrowserShortcut) return;
  if (isBusy()) {
    event.preventDefault();
    enqueueTask(() => handleKeyPress(keyPress) || replayTextInput(keyPress));
  } else if (handleKeyPress(keyPress)) {
    event.preventDefault();
  }
}

// Do what the browser would have done with a queued key in a text field.
function replayTextInput({text, hasModifier}) {
  const field = document.activeElement;
  if (hasModifier || !field.matches(FIELD_SELECTOR)) return;
  if (text === "Backspace") document.execCommand("delete");
  else if (text === "Enter") document.execCommand("insertLineBreak");
  else if (text.length === 1) document.execCommand("insertText", false, text);
}

// Act on `keyPress`. Return false if it is left to the browser.
function handleKeyPress(keyPress) {
  const {key, hasModifier, isRepeat, time} = keyPress;
  const gapMs = time - previousKeyTime;
  previousKeyTime = time;
  isTyping &&= gapMs < TYPING_TIMEOUT_MS && key !== "Escape";
  if (isTyping || (isRepeat && deferred)) return true;
  if (gapMs >= WORD_GAP_MS) revertWord = null;
  if (continuesWord(keyPress)) return rejectTyping();
  if (deferred) {
    const {task} = cancelDeferredShortcut();
    revertWord = null;
    // The first task may replace the answer, so this key has to wait for it.
    prependTasks(task, () => handleKeyPress(keyPress));
    return true;
  }
  if (!isLetter(key) || hasModifier) revertWord = null;
  else if (!isRepeat) revertWord ??= controller.captureLocalState();
  return dispatchKey(keyPress);
}

function isLetter(key) {
  return /^\p{L}$/u.test(key);
}

function findControl(key) {
  return document.querySelector(`[data-key="${CSS.escape(key)}"]`);
}

// Return whether `key` shows that the marker is typing text outside the comment field.
function continuesWord({key, hasModifier}) {
  const focusedElement = document.activeElement;
  if (hasModifier || focusedElement.matches("#comment")) return false;
  if (focusedElement.matches(FIELD_SELECTOR)) return isLetter(key);
  if (!isLetter(key)) return Boolean(revertWord) && /^[ ,.'!:;]$/.test(key);
  if (document.body.classList.contains(SELECTING_COMMENT_CLASS)) return !findComment(key);
  return !findControl(key) || Boolean(revertWord && deferred && deferred.key !== key);
}

function rejectTyping() {
  cancelDeferredShortcut();
  revertWord?.();
  revertWord = null;
  isTyping = true;
  document.body.classList.remove(SELECTING_COMMENT_CLASS);
  document.activeElement.blur();
  showMessage("That typing changed nothing. Press C to write a comment.", "error");
  return true;
}

function findComment(key) {
  return key.length === 1 && controller.reusableComments[COMMENT_KEYS.indexOf(key)];
}

function dispatchKey({key, hasModifier, isRepeat}) {
  const focusedElement = document.activeElement;
  const openDialog = document.querySelector("dialog[open]");
  if (openDialog) {
    const closesDialog = !hasModifier && !isRepeat && DIALOG_KEYS.includes(key);
    if (closesDialog) openDialog.close();
    return false;
  }
  if (focusedElement.matches(FIELD_SELECTOR)) {
    // In a text field the only shortcut is Enter, which needs a modifier in the comment.
    if (key === "Escape") focusedElement.blur();
    if (key !== "Enter" || (focusedElement.id === "comment" && !hasModifier)) return false;
  } else if (hasModifier) {
    if (key === "z") prependTasks(() => activateControl(findControl("u")));
    return key === "z";
  } else if (key === "Enter" && focusedElement.matches("a, summary, button, select")) {
    return false;
  }
  if (document.body.classList.contains(SELECTING_COMMENT_CLASS)) {
    document.body.classList.remove(SELECTING_COMMENT_CLASS);
    const comment = findComment(key);
    if (!comment) return true;
    // Sharing a comment changes the rubric, so it cannot be reverted locally.
    if (isLetter(key) && !comment.id) deferShortcut(key, () => reuseComment(comment));
    else prependTasks(() => reuseComment(comment));
    return true;
  }
  const control = findControl(key);
  if (!control) return false;
  if (isRepeat) return true;
  if ("deferred" in control.dataset) deferShortcut(key, () => activateControl(control));
  else prependTasks(() => activateControl(control));
  return true;
}

function deferShortcut(key, task) {
  const timeoutId = setTimeout(() => {
    cancelDeferredShortcut();
    enqueueTask(task);
  }, WORD_GAP_MS);
  deferred = {key, task, timeoutId};
  getElement("save-bar").dataset.deferredKey = key;
}

// Cancel the deferred shortcut and return it, or return null if there is none.
function cancelDeferredShortcut() {
  const cancelled = deferred;
  clearTimeout(deferred?.timeoutId);
  deferred = null;
  delete getElement("save-bar").dataset.deferredKey;
  return cancelled;
}
