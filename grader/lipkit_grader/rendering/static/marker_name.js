// The marker's name, which is recorded with each mark. It is stored in a cookie because, unlike
// localStorage, a cookie is retained when the server restarts on another port.

import {getElement} from "./view.js";

const COOKIE_NAME = "lipkit_marker";
const COOKIE_LIFETIME_SECONDS = 365 * 24 * 3600;

export function getMarkerName() {
  const cookie = document.cookie.split("; ").find((text) => text.startsWith(`${COOKIE_NAME}=`));
  return decodeURIComponent(cookie?.slice(COOKIE_NAME.length + 1) ?? "");
}

export function renderMarkerName() {
  const name = getMarkerName();
  getElement("marker-name").textContent = name ? `Marking as ${name}` : "Give your name";
}

// Ask for the marker's name. Resolve to the stored name, which may be empty, when the dialog closes.
export function requestMarkerName() {
  const [dialog, input] = [getElement("name-dialog"), getElement("name-input")];
  input.value = getMarkerName();
  dialog.querySelector("form").onsubmit = () => {
    const value = encodeURIComponent(input.value.trim());
    document.cookie =
      `${COOKIE_NAME}=${value}; path=/; max-age=${COOKIE_LIFETIME_SECONDS}; samesite=strict`;
    renderMarkerName();
  };
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.onclose = () => {
      document.activeElement.blur();
      resolve(getMarkerName());
    };
  });
}
