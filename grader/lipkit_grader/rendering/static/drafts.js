// A draft is the content of the marking form: {scoreText, selectedItemIds, comment, flagged}.
// `scoreText` is empty if the selected items give the score, signed for an adjustment to their
// score ("-0.5"), and otherwise the score itself, with any extra credit ("2.5", "3+1").
// A manual grade is a draft's parsed form, as in web/serialization.py.

const NUMBER = String.raw`\d+\.?\d*|\.\d+`;
const SCORE_PATTERN = new RegExp(String.raw`^(${NUMBER})(?:\+(${NUMBER}))?$`);
const ADJUSTMENT_PATTERN = new RegExp(`^[+-](?:${NUMBER})$`);

export function roundPoints(points) {
  return Number(points.toFixed(2));
}

export function formatSignedPoints(points) {
  return `${points < 0 ? "-" : "+"}${Math.abs(roundPoints(points))}`;
}

export function normalizeNumberText(text) {
  return text.replaceAll(" ", "").replaceAll(",", ".").replaceAll("−", "-");
}

function sumPoints(items) {
  return items.reduce((total, item) => total + item.points, 0);
}

// Return the points that `items` do not allocate, which come with any selected item.
export function computeRemainder(items, maxPoints) {
  return Math.max(0, maxPoints - sumPoints(items.filter((item) => item.points > 0)));
}

// Return the points of the selected items, or null if none has points. This mirrors
// `Rubric.compute_score` in gradebook/rubric.py, before the adjustment and the limits.
function computeItemScore(selectedItemIds, rubric) {
  const items = rubric.items.filter((item) => item.points && selectedItemIds.includes(item.id));
  if (!items.length) return null;
  return roundPoints(sumPoints(items) + computeRemainder(rubric.items, rubric.maxPoints));
}

export function createDraft(manualGrade, rubric) {
  const {score, extraCredit, adjustment, selectedItemIds, comment, flagged} = manualGrade;
  const isDerived = adjustment !== undefined && !extraCredit
    && computeItemScore(selectedItemIds, rubric) !== null;
  let scoreText = "";
  if (isDerived) scoreText = roundPoints(adjustment) ? formatSignedPoints(adjustment) : "";
  else if (score !== null) scoreText = extraCredit ? `${score}+${extraCredit}` : `${score}`;
  return {scoreText, selectedItemIds, comment, flagged};
}

// Return the check's decision on `item`: "earned", "lost", "open" if it is left to the marker, or ""
// if no check applies. `decisions` is {earnedIds, lostIds}, or null.
export function getDecision(item, decisions) {
  if (!decisions || item.points <= 0) return "";
  if (decisions.earnedIds.includes(item.id)) return "earned";
  return decisions.lostIds.includes(item.id) ? "lost" : "open";
}

// Return the draft for a stored mark. Until it has a score, the items that the check found earned
// are selected.
export function createSavedDraft({manualGrade, decisions}, rubric) {
  const draft = createDraft(manualGrade, rubric);
  if (manualGrade.score !== null) return draft;
  const earnedIds = rubric.items
    .filter((item) => getDecision(item, decisions) === "earned")
    .map((item) => item.id);
  return {...draft, selectedItemIds: [...draft.selectedItemIds, ...earnedIds]};
}

// Return {score, adjustment, extraCredit, isDerived} for a draft, or null if its text is invalid.
export function evaluateDraft({scoreText, selectedItemIds}, rubric) {
  const text = normalizeNumberText(scoreText);
  const itemScore = computeItemScore(selectedItemIds, rubric);
  if (!text || ADJUSTMENT_PATTERN.test(text)) {
    const adjustment = Number(text);
    const score = Math.min(Math.max((itemScore ?? 0) + adjustment, 0), rubric.maxPoints);
    if (itemScore === null && text) return null;  // there is no score to adjust
    const isDerived = itemScore !== null;
    return {score: isDerived ? roundPoints(score) : null, adjustment, extraCredit: 0, isDerived};
  }
  const match = text.match(SCORE_PATTERN);
  if (!match || Number(match[1]) > rubric.maxPoints) return null;
  const score = Number(match[1]);
  const adjustment = itemScore === null ? 0 : roundPoints(score - itemScore);
  return {score, adjustment, extraCredit: Number(match[2] ?? 0), isDerived: false};
}

// Return the manual grade for a draft. A derived score is left for the server to compute, since
// another marker may have changed the points. Throw if the score is invalid.
export function parseDraft(draft, rubric) {
  const result = evaluateDraft(draft, rubric);
  if (!result) {
    const maxPoints = rubric.maxPoints;
    throw new Error(
      `A score is a number from 0 to ${maxPoints}, or an adjustment to the selected items `
      + `such as -0.5. For extra credit, type ${maxPoints}+1.`,
    );
  }
  const {selectedItemIds, comment, flagged} = draft;
  const {score, adjustment, extraCredit, isDerived} = result;
  const points = isDerived ? {score: null, adjustment} : {score, adjustment: 0};
  return {selectedItemIds, comment, flagged, extraCredit, ...points};
}

// Return `draft` with the item `itemId` selected or deselected, and with the same adjustment.
export function toggleDraftItem(draft, itemId, rubric) {
  const otherIds = draft.selectedItemIds.filter((id) => id !== itemId);
  const selectedItemIds = draft.selectedItemIds.includes(itemId)
    ? otherIds
    : [...otherIds, itemId].sort((a, b) => a - b);
  const isComment = !rubric.items.find((item) => item.id === itemId).points;
  if (isComment) return {...draft, selectedItemIds};
  const {adjustment, extraCredit} = evaluateDraft(draft, rubric) ?? {};
  const hasItemScore = computeItemScore(selectedItemIds, rubric) !== null;
  const scoreText = adjustment && hasItemScore ? formatSignedPoints(adjustment) : "";
  const result = {...draft, selectedItemIds, scoreText};
  if (extraCredit) result.scoreText = `${evaluateDraft(result, rubric).score ?? 0}+${extraCredit}`;
  return result;
}

// Return the score of a draft as the score field shows it.
export function formatScore(draft, rubric) {
  const result = evaluateDraft(draft, rubric);
  return result?.isDerived ? String(result.score) : draft.scoreText;
}

// Return whether two drafts award the same points through the same items.
export function hasSamePoints(first, second, rubric) {
  const getKey = (draft) => {
    const result = evaluateDraft(draft, rubric);
    const items = rubric.items.filter((item) => item.points && draft.selectedItemIds.includes(item.id));
    return JSON.stringify([result ? [result.score, result.extraCredit] : draft.scoreText, items]);
  };
  return getKey(first) === getKey(second);
}

// Compare two drafts, ignoring deleted items and the whitespace around their comments.
export function isSameDraft(first, second, rubric) {
  const getKey = ({selectedItemIds, comment, flagged}) => JSON.stringify([
    rubric.items.map((item) => selectedItemIds.includes(item.id)), comment.trim(), flagged,
  ]);
  return hasSamePoints(first, second, rubric) && getKey(first) === getKey(second);
}
