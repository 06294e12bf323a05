// Additions to formgrader's submission page. This runs after formgrader's own scripts.

// Formgrader waits for MathJax 2 before it scrolls to an input. The formulas on this page are
// already typeset, so this stub reports at once that MathJax has finished.
window.MathJax = {
  Hub: {Startup: {signal: {Interest: (listener) => setTimeout(listener, 0, "End")}}},
};

// Show `message` at the bottom of the page, or remove the current one if `message` is empty.
function showSaveError(message) {
  $("#not-saved").remove();
  if (!message) return;
  $("<div id='not-saved' class='alert alert-danger' role='alert'>").text(message).appendTo("body");
}

// The score inputs have type="text", because in a number input the mouse wheel changes the value
// and a decimal comma is dropped. This listener validates the text in the capture phase, before
// formgrader's own listener can clamp a typing error such as 25 to full marks.
document.addEventListener("change", (event) => {
  if (!event.target.matches(".score, .extra-credit")) return;
  const input = event.target;
  input.value = input.value.trim().replace(",", ".");
  const maxPoints = formgrader.grades.findWhere({name: input.id})?.get("max_score") ?? Infinity;
  const isValid = /^(\d+\.?\d*|\.\d+)?$/.test(input.value) && Number(input.value) <= maxPoints;
  if (isValid) return;
  event.stopPropagation();
  showSaveError(`Not saved: ${input.value} is not a score for this answer.`);
}, true);

$(document).ajaxError((_event, request) => showSaveError(request.status === 404
  ? "Not saved: this answer has changed since the page was opened. Reload to see it."
  : "Not saved: the server did not answer. Enter it again once it is back."));
$(document).ajaxSuccess(() => showSaveError(""));
