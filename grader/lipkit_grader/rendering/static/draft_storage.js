// Unsaved drafts, stored in localStorage so that they survive a reload.
//
// A record is {draft, inputsKey, manualGrade, url}. `inputsKey` and `manualGrade` describe the
// answer and the mark that the marker saw, so that a draft is never applied to a different one.
// Browsers hold records written by earlier versions: do not change the stored keys or field names.

const KEY_PREFIX = `lipkit.draft.${document.body.dataset.courseKey}.`;

function getStorageKey(answer) {
  return `${KEY_PREFIX}${answer.studentAlias}.${answer.cellId}`;
}

function serializeRecord({draft, inputsKey, manualGrade, url}) {
  return JSON.stringify({
    draft: {
      score: draft.scoreText,
      ticks: draft.selectedItemIds,
      comment: draft.comment,
      flagged: draft.flagged,
    },
    basis: inputsKey,
    entry: {
      score: manualGrade.score,
      comment: manualGrade.comment,
      ticks: manualGrade.selectedItemIds,
      flagged: manualGrade.flagged,
      extra: manualGrade.extraCredit,
      adjustment: manualGrade.adjustment,
    },
    address: url,
  });
}

function deserializeRecord(json) {
  const {draft, basis, entry, address} = JSON.parse(json);
  return {
    draft: {
      scoreText: draft.score,
      selectedItemIds: draft.ticks,
      comment: draft.comment,
      flagged: draft.flagged,
    },
    inputsKey: basis,
    manualGrade: {
      score: entry.score,
      comment: entry.comment,
      selectedItemIds: entry.ticks,
      flagged: entry.flagged,
      extraCredit: entry.extra,
      adjustment: entry.adjustment,  // undefined in a record of version 0.2
    },
    url: address,
  };
}

export function storeDraft(answer, draft) {
  localStorage.setItem(getStorageKey(answer), serializeRecord({...answer, draft}));
}

// Return the record for `answer`, or null if there is none.
export function loadRecord(answer) {
  const json = localStorage.getItem(getStorageKey(answer));
  return json && deserializeRecord(json);
}

export function deleteDraft(answer) {
  localStorage.removeItem(getStorageKey(answer));
}

// Return this course's records for every answer except `answer`, which may be null.
export function listOtherRecords(answer) {
  return Object.keys(localStorage)
    .filter((key) => key.startsWith(KEY_PREFIX) && !(answer && key === getStorageKey(answer)))
    .map((key) => deserializeRecord(localStorage.getItem(key)));
}
