// The list of a question's answers: a changed filter applies at once.

const form = document.getElementById("answer-filters");
form.addEventListener("change", () => form.requestSubmit());
