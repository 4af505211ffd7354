// Refreshing without a server. A page opened from a file cannot fetch other files, but it can run a
// script beside it, and a frame can post to it. So it polls a script that names the latest edition,
// and then loads itself in a hidden frame, which hands its contents over.

const LIVE_POLL_MILLISECONDS = 100;
const IDLE_POLL_MILLISECONDS = 1000;
// A watcher speaks every second, but a busy machine can hold it up.
const SILENCE_MILLISECONDS = 6000;
const RELAY_NAME = "oboa-relay";
const RELAY_PATIENCE_MILLISECONDS = 10000;

const isRelay = () => window.name === RELAY_NAME && parent !== window;

/** `current()` gives the model on show, and `onEdition` takes what `readEdition` gives in a newer page. */
async function followEditions(current, onEdition) {
  let [tried, last] = [null, await newsIn(current().beacon)];
  // Without a beacon from the start, this is a copy that has been passed on.
  if (!last) return;
  let [heard, isAlive] = [Date.now(), false];
  while (true) {
    const isQuick = current().live && last.state !== "stopped";
    await new Promise((resume) => setTimeout(resume, isQuick ? LIVE_POLL_MILLISECONDS : IDLE_POLL_MILLISECONDS));
    const news = await newsIn(current().beacon);
    if (news && news.beat !== last.beat) [last, heard, isAlive] = [news, Date.now(), true];
    if (news && news.edition !== current().edition && news.edition !== tried) {
      tried = news.edition;
      const edition = await relayed(tried);
      if (edition) await onEdition(edition);
      heard = Date.now();
    }
    const isSilent = Date.now() - heard > SILENCE_MILLISECONDS;
    showStatus(...statusOf(news, isAlive, isSilent, news?.edition === current().edition));
  }
}

/** Words for the header, and whether they are a warning. "Live" needs a watcher that has been heard. */
function statusOf(news, isAlive, isSilent, isCurrent) {
  if (!news) return ["Not live: this report is no longer in its folder", true];
  if (!isCurrent) return ["Out of date: reload this page", true];
  if (news.state === "done") return ["", false];
  const hasStopped = news.state === "stopped" || isSilent;
  if (hasStopped) return [isAlive ? "Not live: the watcher has stopped" : "", true];
  if (news.state === "failed") {
    const places = news.places.length ? ` at ${news.places.join(", ")}` : "";
    return [`Out of date: the last save failed${places}. The terminal says why`, true];
  }
  return [isAlive ? { running: "Running…", watching: "Live" }[news.state] : "", false];
}

function showStatus(words, isWarning) {
  const status = byId("freshness");
  if (status.textContent === words) return;
  status.textContent = words;
  status.classList.toggle("warning", isWarning);
}

/** Gives nothing if the script is gone. */
function newsIn(beacon) {
  return new Promise((resolve) => {
    const script = element("script", { src: `${beacon}?${Date.now()}` });
    window.hearNews = resolve;
    script.onload = script.onerror = () => {
      script.remove();
      resolve(null);
    };
    document.head.append(script);
  });
}

function relayed(edition) {
  return new Promise((resolve) => {
    const frame = element("iframe", {
      name: RELAY_NAME,
      hidden: true,
      src: `${location.pathname}?${edition}`,
    });
    const finish = (contents) => {
      frame.remove();
      resolve(contents);
    };
    window.onmessage = (event) => event.source === frame.contentWindow && finish(event.data);
    setTimeout(finish, RELAY_PATIENCE_MILLISECONDS);
    document.body.append(frame);
  });
}
