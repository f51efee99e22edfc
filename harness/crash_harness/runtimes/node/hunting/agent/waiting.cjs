// Waits for a promise, or for all pending work, without hanging on something that will never happen.
//
// An event loop that runs empty proves that nothing more will happen, and needs no clock. But a timer or a thread-safe
// function can keep the loop alive for ever, so a wait also ends once the process has been quiet for a while. A process
// that is still computing is not quiet, and the harness decides when that has taken too long.
"use strict";

const QUIET_MILLISECONDS = 100;
const SHORT_MILLISECONDS = 2;
const BUSY_SHARE = 0.05;

const { clearInterval, setImmediate, setInterval } = globalThis;
const Waited = Object.freeze({ SETTLED: "settled", IDLE: "idle", QUIET: "quiet" });

let endTheWait = null;
let isLingering = false;

process.on("beforeExit", () => endTheWait?.(Waited.IDLE));

function microsecondsOfWork() {
  const { user, system } = process.cpuUsage();
  return user + system;
}

function wait(promise, milliseconds, busyShare) {
  return new Promise((resolve) => {
    let worked = microsecondsOfWork();
    const timer = setInterval(() => {
      const before = worked;
      worked = microsecondsOfWork();
      if (worked - before < milliseconds * 1000 * busyShare) {
        end(Waited.QUIET);
      }
    }, milliseconds).unref();

    function end(how) {
      clearInterval(timer);
      resolve(how);
    }

    endTheWait = end;
    promise?.then(() => end(Waited.SETTLED));
    setImmediate(() => {}); // Node announces an empty loop again only if the loop has had work in between.
  });
}

// Returns {value} or {error}, or null if the promise does not settle.
async function outcomeOf(promise) {
  let outcome = null;
  const noted = Promise.resolve(promise).then(
    (value) => (outcome = { value }),
    (error) => (outcome = { error }),
  );
  await wait(noted, QUIET_MILLISECONDS, BUSY_SHARE);
  return outcome;
}

// Returns false if something keeps the loop alive. Later waits are then short, since it is likely to stay.
async function finishPendingWork() {
  const how = await (isLingering ? wait(null, SHORT_MILLISECONDS, 0.5) : wait(null, QUIET_MILLISECONDS, BUSY_SHARE));
  isLingering = how === Waited.QUIET;
  return !isLingering;
}

module.exports = { QUIET_MILLISECONDS, finishPendingWork, outcomeOf };
