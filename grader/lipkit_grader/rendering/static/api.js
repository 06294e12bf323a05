// Requests to the marking server's JSON API. The endpoints are API_ROUTES in web/api.py.

const pageData = document.body.dataset;
const REQUEST_TIMEOUT_MS = 60_000;
const PAGE_ID = String(Math.random());  // identifies this page as the owner of its lock

// The server rejected a change, because the answer, its mark or the rubric changed after it was loaded.
export class ConflictError extends Error {}

// POST `fields` to `endpoint`, and return the JSON response. On failure, throw an error whose
// message can be shown to the marker.
export async function sendRequest(endpoint, fields = {}) {
  const xsrfToken = document.cookie.match(/\b_xsrf=([^;]*)/)?.[1] ?? pageData.xsrfToken;
  const response = await fetch(`${pageData.apiUrl}/${endpoint}`, {
    method: "POST",
    headers: {"X-XSRFToken": xsrfToken},
    body: JSON.stringify({cellId: pageData.cellId, pageId: PAGE_ID, ...fields}),
    keepalive: endpoint === "leave",  // this request is sent while the page unloads
    signal: AbortSignal.timeout(REQUEST_TIMEOUT_MS),
  }).catch(() => {
    throw new Error("The server does not answer. What you entered is kept in this browser.");
  });
  if (response.ok) return response.json();
  if (response.status === 403) {
    throw new Error("You are logged out. What you entered is kept: reload the page to log in.");
  }
  const {message} = await response.json().catch(() => ({message: response.statusText}));
  throw response.status === 409 ? new ConflictError(message) : new Error(message);
}
