// Sockets that come back by themselves.

import { get } from "./api.js";

const FIRST_RETRY_MS = 200;
const LONGEST_RETRY_MS = 3000;
const HEARTBEAT_MS = 10_000;

/** @type {Set<() => void>} */
const breakers = new Set();

/**
 * @param {object} options
 * @param {() => string} options.address asked again for each try, so that it can say where to resume
 * @param {(frame: Frame) => void} options.onFrame
 * @param {(online: boolean) => void} [options.onStatus]
 * @param {AbortSignal} options.signal
 */
export async function keepOpen({ address, onFrame, onStatus = () => {}, signal }) {
  let delay = FIRST_RETRY_MS;
  while (!signal.aborted) {
    const socket = new WebSocket(`${location.origin.replace("http", "ws")}${address()}`);
    socket.onmessage = (message) => {
      delay = FIRST_RETRY_MS;
      onFrame(JSON.parse(message.data));
    };
    socket.onopen = () => onStatus(true);
    await untilBroken(socket, signal);
    if (signal.aborted) return;
    onStatus(false);
    get(["me"]).catch(() => {}); // a socket does not say why it was refused; this finds a token that has ended
    await new Promise((resume) => setTimeout(resume, delay * (0.75 + Math.random() / 2)));
    delay = Math.min(2 * delay, LONGEST_RETRY_MS);
  }
}

/** @param {WebSocket} socket @param {AbortSignal} signal @returns {Promise<void>} */
function untilBroken(socket, signal) {
  return new Promise((resolve) => {
    const breakOff = () => {
      socket.onmessage = socket.onopen = socket.onclose = null;
      socket.close();
      breakers.delete(breakOff);
      signal.removeEventListener("abort", breakOff);
      resolve();
    };
    socket.onclose = breakOff;
    breakers.add(breakOff);
    signal.addEventListener("abort", breakOff);
  });
}

function breakAll() {
  for (const breakOff of [...breakers]) breakOff();
}

// A page cannot see a socket's pings, so a link that has silently died would pass for a quiet run.
addEventListener("offline", breakAll);
setInterval(() => {
  if (breakers.size) fetch("/healthz", { signal: AbortSignal.timeout(HEARTBEAT_MS) }).catch(breakAll);
}, HEARTBEAT_MS);
